// One wave: its registers, its place in the program and its memory accesses in flight.
//
// A memory access moves its data at once, but stays incomplete until a wait covers it. Whatever
// depends on an incomplete access is a fault, so no result depends on when the data moved.
#pragma once

#include "Checks/Errata.h"
#include "Checks/RegisterHazards.h"
#include "Checks/SpinDetector.h"
#include "Machine/Barrier.h"
#include "Machine/Launch.h"
#include "Machine/Registers.h"

namespace tilegemm::emu {

class Workgroup;

class Wave : public Registers {
public:
  enum class State : u8 { Running, Yielded, AtBarrier, Ended };

  Wave(Workgroup &group, unsigned id);

  Workgroup &group;
  Launch &launch;
  const unsigned id;

  State state = State::Ended;
  const Instruction *next = nullptr;
  u64 executed = 0;
  u32 mode = 0;
  bool skipsVectors = false; ///< From s_setvskip.

  QueueCounts issued;
  QueueCounts completed;
  /// What barriers have told this wave of each wave of its workgroup.
  std::vector<Progress> known;
  Visibility visibility;
  SpinDetector spin;

  /// The barrier that the wave is at, and the last round of each kind that it has passed.
  Barrier *barrier = nullptr;
  std::array<u32, 2> roundsPassed{};

  /// Each lane's scratch bytes, and a mask of undefined bits for each.
  std::vector<u8> scratch;
  std::vector<u8> undefinedScratch;

  void start();
  /// Runs until the wave stops running, for at most `budget` instructions.
  void run(u64 budget);

  void jump(u64 address);
  /// Completes all but the newest `allowed` accesses of a queue.
  void wait(Queue queue, u32 allowed);
  void waitForAll();

  const QueueCounts &completedBy(unsigned wave) const {
    return wave == id ? completed : known[wave].completed;
  }
  u32 ldsIssuedBy(unsigned wave) const {
    return wave == id ? issued[Queue::Lds] : known[wave].ldsIssued;
  }
  /// Identifies the wave in the launch.
  u64 serial() const;
  std::string describe() const;

  /// Reports an action on whose outcome the sources on the hardware disagree, or that only one
  /// source forbids: a fault for a strict launch, else a warning.
  template <typename... Parts>
  void dispute(const Parts &...parts) {
    if (launch.checks && (launch.strict || warnedAbout != current))
      reportDispute(join(parts...));
  }

private:
  void step();
  void issue(Queue queue);
  void checkRegisterRange(const Instruction &instruction) const;
  void loadUserSgprs();
  void loadIds();
  void reportDispute(const std::string &text);

  RegisterHazards hazards;
  Errata errata;
  const Instruction *warnedAbout = nullptr;
};

/// "workgroup (x, y, z), wave n" for a Wave::serial.
std::string describeWave(const Launch &launch, u64 serial);

} // namespace tilegemm::emu
