#include "Code/Instruction.h"

namespace tilegemm::emu {

std::string registerName(unsigned index, bool hasAccumulators) {
  if (hasAccumulators && index >= kFirstAccumulator)
    return join("a", index - kFirstAccumulator);
  if (index >= kFirstVector)
    return join("v", index - kFirstVector);
  if (index >= kScc)
    return "scc";
  if (index >= kExec)
    return "exec";
  if (index >= kM0)
    return "m0";
  if (index >= kTtmp)
    return join("ttmp", index - kTtmp);
  return index >= kVcc ? "vcc" : join("s", index);
}

std::string_view className(Class kind) {
  static constexpr std::string_view kNames[] = {"matrix", "valu",    "salu",   "smem",
                                                "lds",    "vmem",    "tensor", "branch",
                                                "wait",   "barrier", "other"};
  return kNames[static_cast<size_t>(kind)];
}

std::string Instruction::describe() const {
  return join("`", text, "` at ", Hex{address}, source.empty() ? "" : join(" (", source, ")"));
}

} // namespace tilegemm::emu
