// Feeds the model made-up launches whose times follow from the chip's published rates.
#include "tilegemm-c/Emulator.h"
#include "tilegemm/Timing/Estimate.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <map>

using namespace tilegemm;
using namespace tilegemm::timing;

namespace {

constexpr const char *kFp8 = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], a[0:3]";
constexpr const char *kLoad = "buffer_load_dwordx4 v[0:3], v4, s[0:3], 0 offen";

const Target &gfx950() { return **findTarget("gfx950"); }

struct Line {
  std::string text;
  TilegemmEmuRange range{};
  uint32_t ldsCycles = 0;
};
using Program = std::vector<Line>;
using ProgramOf = std::function<Program(uint64_t workgroup, uint32_t wave)>;

Program operator+(Program first, const Program &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Program repeat(int times, const Program &body) {
  Program program;
  while (times--)
    program.insert(program.end(), body.begin(), body.end());
  return program;
}

/// By default, one workgroup fills a compute unit.
Trace traceOf(uint64_t workgroups, uint32_t waves, const ProgramOf &programOf,
              Workgroups variety = Workgroups::Alike, uint32_t ldsBytes = 100000,
              const Target &target = gfx950()) {
  static std::map<std::string, uint32_t> addresses;
  static const ProgramOf *current;
  current = &programOf;
  TilegemmEmuLaunch launch{};
  launch.workgroups = workgroups;
  launch.waves = waves;
  launch.vectorRegisters = 128;
  launch.ldsBytes = ldsBytes;
  launch.run = [](const TilegemmEmuLaunch *self, uint64_t workgroup, uint64_t maxSteps,
                  void (*onStep)(void *, const TilegemmEmuStep *), void *user) {
    for (uint32_t wave = 0; wave < self->waves; ++wave) {
      Program program = (*current)(workgroup, wave);
      program.resize(maxSteps ? std::min<size_t>(maxSteps, program.size()) : program.size());
      for (const Line &line : program) {
        TilegemmEmuStep step{};
        step.wave = wave;
        step.pc = addresses.try_emplace(line.text, 4 * addresses.size()).first->second;
        step.text = line.text.c_str();
        step.ldsCycles = line.ldsCycles;
        step.rangeCount = line.range.bytes != 0;
        step.ranges = &line.range;
        onStep(user, &step);
      }
    }
    return 0;
  };
  return captureTrace(launch, target, variety).value();
}

Trace traceOf(uint64_t workgroups, uint32_t waves, const Program &program) {
  return traceOf(workgroups, waves, [&](uint64_t, uint32_t) { return program; });
}

/// No launch, fetch or dispatch cost, and the peak clock.
Machine idealMachine() {
  Machine machine = machineOf(gfx950());
  Rates &rates = machine.rates;
  rates.launchNs = rates.fetchNs = rates.dispatchNs = 0;
  rates.matrixSlowdown = rates.trafficSlowdown = 0;
  return machine;
}

double cyclesOf(const Trace &trace) {
  return estimateTime(trace, idealMachine()).microseconds * 1000 * gfx950().clockGHz;
}

TEST(Decode, MatrixCyclesAreThoseOfTheIsaGuides) {
  auto cycles = [](const char *target, const char *text) {
    return decodeInstruction(0, text, **findTarget(target)).matrixCycles;
  };
  EXPECT_EQ(cycles("gfx950", kFp8), 32);
  EXPECT_EQ(cycles("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4 a0 cbsz:4 blgp:4"), 16);
  EXPECT_EQ(cycles("gfx950", "v_mfma_scale_f32_32x32x64_f8f6f4 a0 blgp:4"), 64);
  EXPECT_EQ(cycles("gfx950", "\tv_mfma_f32_16x16x32_fp8_fp8 a0"), 16);
  EXPECT_EQ(cycles("gfx1250", "v_wmma_f32_16x16x128_fp8_fp8 v0"), 8);
  EXPECT_EQ(cycles("gfx1250", "v_wmma_scale16_f32_32x16x128_f4 v0"), 8);
}

TEST(Decode, WaitsNameTheirCounters) {
  using Allowed = std::array<int8_t, kCounters>;
  auto allowed = [](const char *target, const char *text) {
    return decodeInstruction(0, text, **findTarget(target)).allowed;
  };
  EXPECT_EQ(allowed("gfx950", "s_waitcnt vmcnt(12) lgkmcnt(5)"), (Allowed{12, -1, 5, -1, -1, -1}));
  EXPECT_EQ(allowed("gfx1250", "s_wait_tensorcnt 0x2"), (Allowed{-1, -1, -1, -1, 2, -1}));
  EXPECT_EQ(allowed("gfx1250", "s_wait_loadcnt_dscnt 0x310"), (Allowed{3, -1, 16, -1, -1, -1}));
}

TEST(ComputeUnit, WavesOfOneSimdShareItsMatrixPipe) {
  Program loop = repeat(100, {{kFp8}});
  EXPECT_NEAR(cyclesOf(traceOf(1, 4, loop)), 3200, 32);
  EXPECT_NEAR(cyclesOf(traceOf(1, 8, loop)), 6400, 32);
}

TEST(ComputeUnit, OnlyUnpackedArithmeticHidesBehindAMatrixInstruction) {
  auto beside = [](const char *text) {
    return cyclesOf(traceOf(1, 4, repeat(100, {{kFp8}, {text}, {text}})));
  };
  EXPECT_NEAR(beside("v_fma_f32 v0, v1, v2, v0"), 3200, 32);
  EXPECT_NEAR(beside("v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1]"), 4000, 32);
}

TEST(ComputeUnit, AWaveIssuesDuringItsOwnWmmaOnlyInThatMode) {
  const Target &chip = **findTarget("gfx1250");
  auto cyclesAfter = [&](const std::string &setting) {
    const Program step = Program{{"v_wmma_f32_16x16x128_fp8_fp8 v0"}} + repeat(4, {{"s_mov_b32"}});
    const Program all = Program{{"s_setreg_imm32_b32 " + setting}} + repeat(1000, step);
    auto programOf = [&](uint64_t, uint32_t) { return all; };
    const Trace trace = traceOf(1, 4, programOf, Workgroups::Alike, 0, chip);
    return estimateTime(trace, machineOf(chip)).profile.cycles;
  };
  EXPECT_NEAR(cyclesAfter("hwreg(HW_REG_WAVE_SCHED_MODE, 2, 1), 1"), 8000, 100);
  EXPECT_NEAR(cyclesAfter("hwreg(HW_REG_WAVE_SCHED_MODE), 6"), 8000, 100);
  EXPECT_NEAR(cyclesAfter("hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"), 12000, 100);
  EXPECT_NEAR(cyclesAfter("hwreg(HW_REG_WAVE_MODE, 2, 1), 1"), 12000, 100);
}

TEST(ComputeUnit, BankConflictsTakeLdsCycles) {
  Program reads = repeat(100, {{"ds_read_b128 v[0:3], v4", {}, 16}});
  EXPECT_NEAR(cyclesOf(traceOf(1, 4, Program{{kFp8}} + reads)), 4 * 100 * 16, 100);
}

TEST(ComputeUnit, BarrierWaitsForTheSlowestWave) {
  Program work = repeat(50, {{kFp8}}), barrier{{"s_barrier"}};
  Trace trace = traceOf(
      1, 2, [&](uint64_t, uint32_t wave) { return wave ? work + barrier : barrier + work; });
  EXPECT_NEAR(cyclesOf(trace), 3200, 64);
}

TEST(ComputeUnit, LoadsInFlightHideLatency) {
  auto withWait = [](const char *wait) {
    Program program;
    for (uint64_t step = 0; step < 64; ++step)
      program = program + Program{{kLoad, {step * 1024, 1024}}, {wait}, {kFp8}};
    return cyclesOf(traceOf(1, 1, program));
  };
  EXPECT_NEAR(withWait("s_waitcnt vmcnt(0)") / withWait("s_waitcnt vmcnt(3)"), 4, 0.2);
}

TEST(Grid, DistinctDataIsBoundByMemoryAndSharedDataIsNot) {
  constexpr uint64_t kBytes = 8192, kLoads = 200;
  auto reading = [&](uint64_t workgroupsPerRegion) {
    return traceOf(256, 1, [=](uint64_t workgroup, uint32_t) {
      Program program;
      for (uint64_t load = 0; load < kLoads; ++load)
        program.push_back(
            {kLoad, {(workgroup / workgroupsPerRegion * kLoads + load) * kBytes, kBytes}});
      program.insert(program.begin() + 1, {kFp8});
      return program;
    });
  };
  Trace distinct = reading(1), shared = reading(256);
  EXPECT_DOUBLE_EQ(shared.grid.distinctInDie, 1.0 / 32);
  EXPECT_DOUBLE_EQ(shared.grid.distinctInChip, 1.0 / 256);
  double bytesPerNs = 256 * kLoads * kBytes / cyclesOf(distinct) * gfx950().clockGHz;
  EXPECT_NEAR(bytesPerNs / idealMachine().rates.memoryBytesPerNs, 1, 0.05);
  EXPECT_LT(cyclesOf(shared), 0.8 * cyclesOf(distinct));
}

TEST(Grid, OneWorkgroupTooManyCostsARound) {
  Program loop = repeat(100, {{kFp8}});
  EXPECT_NEAR(cyclesOf(traceOf(256, 4, loop)), 3200, 32);
  EXPECT_NEAR(cyclesOf(traceOf(257, 4, loop)), 6400, 64);
  EXPECT_NEAR(cyclesOf(traceOf(2560, 4, loop)), 32000, 320);
}

TEST(Grid, AFreeSlotIsRefilledWhileItsNeighbourWorks) {
  const Program work = repeat(100, {{kFp8}}) + repeat(800, {{"s_mov_b32 s0, 0"}});
  auto programOf = [&](uint64_t, uint32_t) { return work; };
  auto cyclesOfRounds = [&](int rounds) {
    return cyclesOf(traceOf(rounds * 512, 4, programOf, Workgroups::Alike, 80000));
  };
  // Each multiplies for 3200 cycles, and then leaves the matrix unit to the other for as long.
  EXPECT_NEAR(cyclesOfRounds(1), 9600, 100);
  EXPECT_NEAR(cyclesOfRounds(20), 20 * 6400 + 3200, 2000);
}

TEST(Grid, IdleWorkgroupsAreCheapOnlyIfDiesShareThem) {
  auto idleIf = [](const std::function<bool(uint64_t)> &isIdle) {
    return cyclesOf(traceOf(272, 1, [&](uint64_t workgroup, uint32_t) {
      return repeat(isIdle(workgroup) ? 0 : 100, {{kFp8}}) + Program{{"s_endpgm"}};
    }));
  };
  EXPECT_NEAR(idleIf([](uint64_t index) { return index >= 256; }), 3200, 64);
  EXPECT_NEAR(idleIf([](uint64_t index) { return index % 8 == 0 && index < 128; }), 6400, 64);
}

// As under m_indices, with tiles of fewer rows than share a label.
TEST(Grid, CountsBusyWorkgroupsThatAlternateWithIdleOnes) {
  for (int64_t workgroups : {4096, 65536}) {
    Trace trace = traceOf(workgroups, 1, [](uint64_t workgroup, uint32_t) {
      return repeat(workgroup / 8 % 4 == 1 ? 2 : 0, {{kFp8}}) + Program{{"s_endpgm"}};
    });
    EXPECT_NEAR(4.0 * static_cast<double>(trace.grid.busy) / static_cast<double>(workgroups), 1,
                0.01);
  }
}

TEST(Grid, TheLastArrivalIsTheOneTraced) {
  int arrivals = 0;
  Trace trace = traceOf(4, 1, [&](uint64_t, uint32_t) {
    Program program{{kFp8}, {"global_atomic_add v0, v1, v2, s[0:1] sc0"}};
    return program + repeat(++arrivals == 4 ? 10 : 0, {{kLoad}});
  });
  EXPECT_EQ(trace.busy[0].size(), 12U);
}

TEST(Grid, ABusyChipRunsSlowerThanOneBusyUnit) {
  auto clock = [](uint64_t workgroups) {
    return estimateTime(traceOf(workgroups, 4, repeat(500, {{kFp8}})), machineOf(gfx950()))
        .clockGHz;
  };
  EXPECT_NEAR(clock(1), gfx950().clockGHz, 0.02);
  EXPECT_LT(clock(256), 0.95 * gfx950().clockGHz);
}

TEST(Uneven, WorkgroupsThatAreAlikeTakeAsLongAsInRounds) {
  const ProgramOf loop = [](uint64_t, uint32_t) { return repeat(100, {{kFp8}}); };
  for (uint64_t workgroups : {1, 256, 257, 2560})
    EXPECT_NEAR(cyclesOf(traceOf(workgroups, 4, loop, Workgroups::Uneven)) /
                    cyclesOf(traceOf(workgroups, 4, loop)),
                1, 0.01)
        << workgroups;
}

TEST(Uneven, OneRoundWaitsForTheLongestAndManyTakeTheMean) {
  const ProgramOf mixed = [](uint64_t workgroup, uint32_t) {
    return repeat(workgroup / 8 % 2 ? 150 : 50, {{kFp8}});
  };
  EXPECT_NEAR(cyclesOf(traceOf(256, 4, mixed, Workgroups::Uneven)), 4800, 64);
  EXPECT_NEAR(cyclesOf(traceOf(25600, 4, mixed, Workgroups::Uneven)) / 320000, 1, 0.1);
}

TEST(Uneven, AKernelWithNoMatrixInstructionIsBoundByMemory) {
  constexpr uint64_t kBytes = 8192, kLoads = 8, kWorkgroups = 8192;
  auto reading = [&](uint64_t regions) {
    auto program = [=](uint64_t workgroup, uint32_t) {
      Program loads;
      for (uint64_t load = 0; load < kLoads; ++load)
        loads.push_back({kLoad, {(workgroup % regions * kLoads + load) * kBytes, kBytes}});
      return loads;
    };
    return cyclesOf(traceOf(kWorkgroups, 1, program, Workgroups::Uneven, 0));
  };
  const double bytesPerNs =
      kWorkgroups * kLoads * kBytes / reading(kWorkgroups) * gfx950().clockGHz;
  EXPECT_NEAR(bytesPerNs / idealMachine().rates.memoryBytesPerNs, 1, 0.05);
  EXPECT_LT(reading(1), 0.8 * reading(kWorkgroups));
}

// As in the route kernel.
TEST(Uneven, ShortWorkgroupsRunBesideTheLongOnesThatLead) {
  auto withShortOnes = [](uint64_t count) {
    auto program = [](uint64_t workgroup, uint32_t) {
      return repeat(workgroup < 256 ? 1000 : 100, {{"s_add_u32 s0, s0, 1"}});
    };
    return cyclesOf(traceOf(256 + count, 1, program, Workgroups::Uneven, 70000));
  };
  EXPECT_NEAR(withShortOnes(2048), 4000, 64);
  EXPECT_NEAR(withShortOnes(7680), 8000, 64);
}

TEST(Sequence, HasAGapBetweenEachTwoLaunches) {
  const Machine &machine = machineOf(gfx950());
  EXPECT_DOUBLE_EQ(sequenceMicroseconds(std::array{5.0}, machine), 5);
  EXPECT_DOUBLE_EQ(sequenceMicroseconds(std::array{5.0, 1.0, 2.0}, machine),
                   8 + 2 * machine.launchGapNs / 1000);
}

TEST(TraceFile, RoundTripsAndRefusesATruncatedFile) {
  std::string path = testing::TempDir() + "tilegemm-" + std::to_string(getpid()) + ".trace";
  Trace trace = traceOf(300, 4, repeat(9, {{kLoad, {0, 1024}}, {"s_waitcnt vmcnt(0)"}, {kFp8}}));
  ASSERT_TRUE(saveTrace(trace, path));
  EXPECT_EQ(cyclesOf(loadTrace(path).value()), cyclesOf(trace));
  for (auto size = std::filesystem::file_size(path); size > 50; size -= 50) {
    std::filesystem::resize_file(path, size - 1);
    EXPECT_FALSE(loadTrace(path)) << size;
  }
  std::filesystem::remove(path);
}

} // namespace
