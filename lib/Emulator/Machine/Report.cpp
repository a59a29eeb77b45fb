#include "Machine/Launch.h"

#include <llvm/Support/JSON.h>

namespace tilegemm::emu {

std::string writeReport(Launch &launch, const Statistics &statistics, double seconds) {
  using llvm::json::Array;
  using llvm::json::Object;

  std::map<std::string, u64> byClass, byMnemonic;
  for (u8 kind = 0; kind <= static_cast<u8>(Class::Other); ++kind)
    byClass[std::string(className(static_cast<Class>(kind)))] = 0;
  u64 total = 0, flops = 0, conflicts = 0;
  Array byAddress;
  for (const Instruction &instruction : launch.program.instructions) {
    u64 runs = statistics.runs[instruction.index];
    if (runs == 0)
      continue;
    std::string kind(className(instruction.kind));
    total += runs;
    flops += runs * instruction.flops;
    conflicts += statistics.conflictCycles[instruction.index];
    byClass[kind] += runs;
    byMnemonic[instruction.mnemonic] += runs;
    byAddress.push_back(Object{{"address", instruction.address},
                               {"text", instruction.text},
                               {"class", kind},
                               {"count", runs},
                               {"conflict_cycles", statistics.conflictCycles[instruction.index]}});
  }

  auto toObject = [](const std::map<std::string, u64> &counts) {
    Object object;
    for (const auto &[name, count] : counts)
      object[name] = count;
    return object;
  };
  const LaunchRequest &request = launch.request;
  const Kernel &kernel = launch.kernel;
  Occupancy occupancy = request.occupancy();
  u64 active = statistics.activeWorkgroups;
  double mean = active ? static_cast<double>(byClass["matrix"]) / static_cast<double>(active) : 0;
  llvm::json::Value report = Object{
      {"version", 1},
      {"kernel", kernel.name},
      {"target", std::string(launch.chip.name)},
      {"seed", request.options.seed},
      {"checks", launch.checks},
      {"seconds", seconds},
      {"grid", Array(request.grid)},
      {"block", Array(request.block)},
      {"cluster", Array(request.cluster)},
      {"registers",
       Object{{"vgprs", kernel.vgprs}, {"agprs", kernel.agprs}, {"sgprs", kernel.sgprs}}},
      {"lds_bytes", request.ldsBytes()},
      {"scratch_bytes", kernel.scratchBytes},
      {"occupancy", Object{{"waves_per_simd", occupancy.wavesPerSimd},
                           {"workgroups_per_cu", occupancy.workgroupsPerUnit},
                           {"limited_by", std::string(occupancy.limitedBy)}}},
      {"instructions", Object{{"total", total},
                              {"by_class", toObject(byClass)},
                              {"by_mnemonic", toObject(byMnemonic)}}},
      {"lds", Object{{"instructions", byClass["lds"]},
                     {"cycles", statistics.ldsCycles},
                     {"conflict_cycles", conflicts}}},
      {"global",
       Object{{"bytes_read", statistics.bytesRead}, {"bytes_written", statistics.bytesWritten}}},
      {"matrix", Object{{"flops", flops},
                        {"active_workgroups", active},
                        {"per_workgroup", Object{{"min", active ? statistics.fewestMatrix : 0},
                                                 {"max", statistics.mostMatrix},
                                                 {"mean", mean}}}}},
      {"by_address", std::move(byAddress)},
      {"warnings", Array(launch.warnings())}};
  std::string text;
  llvm::raw_string_ostream(text) << report;
  return text;
}

} // namespace tilegemm::emu
