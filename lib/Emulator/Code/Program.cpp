#include "Code/Program.h"

#include "Instructions/Decoder.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <memory>
#include <mutex>

namespace tilegemm::emu {
namespace {

constexpr u32 kNoInstruction = ~0U;

/// The longest instruction, and zeros after it.
using Words = std::array<u32, 6>;

/// AMD's assembler leaves some unused fields of TDM and WMMA instructions clear, and LLVM 22
/// decodes them only when they are set.
void setUnusedFields(Words &words) {
  constexpr u32 kTensorLoad = 0xD0310000, kTensorStore = 0xD0314000;
  constexpr u32 kScalePrefix = 0xCC35, kScale16Prefix = 0xCC3A, kWideWmma = 0xCC88;
  if (words[0] == kTensorLoad || words[0] == kTensorStore) {
    words[0] |= 0x00400001;
    words[1] |= 0x7C000000;
  }
  bool scaled = words[0] >> 16 == kScalePrefix || words[0] >> 16 == kScale16Prefix;
  if (scaled) // LLVM 24 puts the constant 0 in this unused source.
    words[1] = (words[1] & ~0x07FC0000U) | 0x04000000;
  if (u32 &wmma = words[scaled ? 2 : 0]; wmma >> 16 == kWideWmma)
    wmma |= 0x4000;
}

class Disassembler {
public:
  explicit Disassembler(const Chip &chip) {
    static std::once_flag once;
    std::call_once(once, [] {
      LLVMInitializeAMDGPUTargetInfo();
      LLVMInitializeAMDGPUTargetMC();
      LLVMInitializeAMDGPUDisassembler();
    });
    // CDNA5 can name either half of a register. LLVM 22 decodes that only when it is asked to.
    context.reset(LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(chip.name).c_str(),
                                              chip.isCdna4() ? "" : "+real-true16", nullptr, 0,
                                              nullptr, nullptr));
    if (!context)
      refuse(Status::NotSupported, "this build of LLVM cannot disassemble ", chip.name);
  }

  /// Sets the size and the text, and says whether the words are an instruction.
  bool read(Words &words, size_t available, Instruction &instruction) const {
    std::array<char, 512> text{};
    size_t size = LLVMDisasmInstruction(context.get(), reinterpret_cast<u8 *>(words.data()),
                                        available, instruction.address, text.data(), text.size());
    std::string_view trimmed = text.data();
    while (consumePrefix(trimmed, "\t") || consumeSuffix(trimmed, " ")) {
    }
    instruction.size = size ? size : 4;
    instruction.text = size ? std::string(trimmed) : join(".long ", Hex{words[0]});
    return size != 0;
  }

private:
  std::unique_ptr<void, decltype(&LLVMDisasmDispose)> context{nullptr, LLVMDisasmDispose};
};

} // namespace

Program::Program(const Chip &chip, std::span<const u8> code, u64 address)
    : start(address), indexOfWord(code.size() / 4, kNoInstruction) {
  Disassembler disassembler(chip);
  size_t offset = 0;
  auto add = [&]() -> Instruction & {
    Instruction &instruction = instructions.emplace_back();
    instruction.index = instructions.size() - 1;
    instruction.address = address + offset;
    return instruction;
  };
  while (offset + 4 <= code.size()) {
    Words words{};
    size_t available = std::min(sizeof(words), code.size() - offset);
    std::memcpy(words.data(), &code[offset], available);
    if (!chip.isCdna4())
      setUnusedFields(words);
    Instruction &instruction = add();
    if (disassembler.read(words, available, instruction))
      decode(chip, words[0], instruction);
    else
      makeFaulting(instruction, join("unknown instruction: these bits encode none on ", chip.name));
    indexOfWord[offset / 4] = instruction.index;
    offset += instruction.size;
  }
  Instruction &end = add();
  end.text = "end of code";
  makeFaulting(end, "the wave ran past the last instruction");
}

const Instruction *Program::find(u64 address) const {
  u64 word = (address - start) / 4;
  if (address % 4 || word >= indexOfWord.size() || indexOfWord[word] == kNoInstruction)
    return nullptr;
  return &instructions[indexOfWord[word]];
}

} // namespace tilegemm::emu
