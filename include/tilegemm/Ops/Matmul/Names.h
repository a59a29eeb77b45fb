// The spellings of the matmul's enumerators.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm {

template <>
struct Names<GroupKind> {
  static constexpr std::array all{"dense",     "group_offsets", "m_indices", "masked_m",
                                  "k_offsets", "group_table",   "batch"};
};
template <>
struct Names<Layout> {
  static constexpr std::array all{"nt", "nn", "tn"};
};
template <>
struct Names<ScheduleKind> {
  static constexpr std::array all{"simple", "lookahead", "interleave", "pingpong",
                                  "roles",  "fastaccum", "warpmma"};
};
template <>
struct Names<WorkSplit> {
  static constexpr std::array all{"tiles", "split-k", "stream-k", "stream-k-atomic", "walk"};
};

} // namespace tilegemm
