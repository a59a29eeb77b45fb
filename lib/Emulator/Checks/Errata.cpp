#include "Checks/Errata.h"

#include "Machine/Wave.h"

namespace tilegemm::emu {
namespace {

constexpr u32 kMaxTensorCopies = 11;

/// TileGEMM once broke these rules, and the kernels that it made then must still run.
void report(Wave &wave, bool &reported, const std::string &text) {
  Launch &launch = wave.launch;
  const CodeObject &object = *launch.kernel.object;
  bool isEarlier = object.hasManifest && !object.keepsErrata;
  if (object.keepsErrata ? launch.request.options.disputed != Disputed::Warning
                         : launch.strict && !isEarlier)
    fault(text);
  reported = true;
  launch.warn(*wave.current,
              join(text,
                   isEarlier ? ". An earlier TileGEMM made this kernel; compile it again" : "",
                   "\n  at ", wave.describe()));
}

/// Every program ends in an instruction that matches none of these, so the walk stays inside it.
bool startsWithEntrySequence(const Instruction *next) {
  if (next->mnemonic.starts_with("s_setreg"))
    ++next;
  return next[0].mnemonic == "s_mov_b64" && next[1].mnemonic == "v_nop" &&
         next[2].mnemonic == "global_prefetch_b8";
}

} // namespace

/// AMD's own assembly kernels lack the sequence, so foreign kernels are not asked for it.
void Errata::checkEntry(Wave &wave, const Instruction &first) {
  const CodeObject &object = *wave.launch.kernel.object;
  if (!reportedEntry && !wave.launch.chip.isCdna4() && (object.hasManifest || object.keepsErrata) &&
      !startsWithEntrySequence(&first))
    report(wave, reportedEntry,
           "erratum: the kernel lacks the entry sequence (s_mov_b64, v_nop, global_prefetch_b8) "
           "that avoids a hazard at the start of a wave");
}

void Errata::checkTensorCopies(Wave &wave) {
  u32 inFlight = wave.issued[Queue::Tensor] - wave.completed[Queue::Tensor];
  if (!reportedTensorCopies && inFlight > kMaxTensorCopies)
    report(wave, reportedTensorCopies,
           join("erratum: ", inFlight, " tensor copies of one wave are in flight, and at most ",
                kMaxTensorCopies, " are allowed"));
}

void Errata::checkPackedFma(Wave &wave, const Instruction &instruction) {
  if (!reportedPackedFma && wave.launch.chip.isCdna4() && instruction.mnemonic == "v_pk_fma_f32" &&
      instruction.text.find("op_sel:[0,1,0]") != std::string::npos)
    report(wave, reportedPackedFma,
           "erratum: v_pk_fma_f32 with op_sel:[0,1,0] sometimes drops its low result");
}

} // namespace tilegemm::emu
