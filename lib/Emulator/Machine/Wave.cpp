#include "Machine/Wave.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace tilegemm::emu {

Wave::Wave(Workgroup &group, unsigned id)
    : Registers(group.launch.chip.lanes, group.launch.kernel.vgprs, group.launch.kernel.agprs),
      group(group), launch(group.launch), id(id), known(launch.request.waves()),
      scratch(size_t{launch.kernel.scratchBytes} * lanes), undefinedScratch(scratch.size()),
      hazards(registerEnd) {}

void Wave::start() {
  state = State::Running;
  current = next = launch.kernel.entry;
  executed = 0;
  mode = launch.kernel.mode;
  skipsVectors = false;
  issued = completed = {};
  std::ranges::fill(known, Progress());
  visibility = {};
  spin = {};
  roundsPassed = {};
  std::ranges::fill(scratch, kJunkByte);
  std::ranges::fill(undefinedScratch, launch.checks ? 0xFF : 0);
  resetRegisters(launch.checks);
  hazards.reset();
  loadUserSgprs();
  loadIds();
}

void Wave::loadUserSgprs() {
  const Kernel &kernel = launch.kernel;
  unsigned index = 0;
  auto put = [&](u64 value, unsigned words) {
    writeScalar(Operand::scalar(index, words), {value});
    index += words;
  };
  for (UserSgpr item : kernel.userSgprs) {
    if (item == UserSgpr::ScratchBuffer)
      put(0, 2);
    if (item == UserSgpr::ScratchSize)
      put(kernel.scratchBytes, 1);
    else if (item == UserSgpr::KernargPointer)
      put(launch.kernargAddress(), 2);
    else
      put(item == UserSgpr::DispatchPointer ? launch.packetAddress() : 0, 2);
  }
  for (size_t word = 0; word < kernel.preloadWords; ++word) {
    u32 value = 0;
    std::memcpy(&value, &launch.constants[kernel.preloadOffset + 4 * word], sizeof(value));
    put(value, 1);
  }
}

void Wave::loadIds() {
  const LaunchRequest &request = launch.request;
  const Kernel &kernel = launch.kernel;
  auto put = [&](unsigned index, u32 value) { writeScalar(Operand::scalar(index), {value}); };
  if (launch.chip.isCdna4()) {
    unsigned index = kernel.userSgprCount;
    for (size_t axis = 0; axis < 3; ++axis)
      if (kernel.wantsWorkgroupId[axis])
        put(index++, group.position[axis]);
  } else {
    Dim3 cluster{};
    u32 membership = (volume(request.cluster) - 1) << 24;
    for (size_t axis = 0; axis < 3; ++axis) {
      u32 size = request.cluster[axis];
      cluster[axis] = group.position[axis] / size;
      membership |= (group.position[axis] % size | (size - 1) << 12) << (4 * axis);
    }
    put(kTtmp + 9, cluster[0]);
    put(kTtmp + 8, id << 25);
    if (kernel.wantsWorkgroupId[1] || kernel.wantsWorkgroupId[2])
      put(kTtmp + 7, cluster[1] | (kernel.wantsWorkgroupId[2] ? cluster[2] << 16 : 0));
    if (group.cluster.isReal())
      put(kTtmp + 6, membership);
  }

  u32 *threadIds = overwriteVector(kFirstVector);
  for (unsigned lane = 0; lane < lanes; ++lane) {
    Dim3 thread = unflatten(id * lanes + lane, request.block);
    threadIds[lane] = thread[0] | thread[1] << 10 | thread[2] << 20;
  }
  u64 threads = volume(request.block) - u64{id} * lanes;
  writeScalar(Operand::scalar(kExec, 2), {lowBits(std::min<u64>(threads, lanes))});
}

void Wave::run(u64 budget) {
  try {
    for (u64 end = executed + budget; executed < end && state == State::Running; ++executed)
      step();
    if (executed > launch.request.options.limit)
      fault("endless loop: the wave has run more than ", launch.request.options.limit,
            " instructions (the emulator's option `limit`)");
  } catch (const Failure &failure) {
    refuse(failure.status, failure.what(), "\n  at ", describe());
  }
}

void Wave::step() {
  const Instruction &instruction = *next++;
  current = &instruction;
  if (const Class kind = instruction.kind;
      skipsVectors &&
      (kind == Class::Valu || kind == Class::Matrix || kind == Class::Vmem || kind == Class::Lds))
    return;
  checkRegisterRange(instruction);
  if (instruction.queue != Queue::None)
    issue(instruction.queue);
  if (launch.checks) {
    errata.check(*this, instruction, executed == 0);
    hazards.check(*this, instruction);
  }
  instruction.execute(*this);
  ++group.statistics.runs[instruction.index];
  if (group.cluster.observer)
    group.cluster.observer->finishStep(*this);
}

void Wave::checkRegisterRange(const Instruction &instruction) const {
  for (const RegisterUse &use : instruction.uses) {
    unsigned end = resolve(use) + use.count;
    if (end > (use.accumulator ? kFirstAccumulator + agprs : kFirstVector + vgprs))
      fault("register out of range: ", registerName(end - 1, use.accumulator),
            " is used, and the kernel's descriptor allocates ", use.accumulator ? agprs : vgprs);
  }
}

void Wave::issue(Queue queue) {
  ++issued[queue];
  if (queue != Queue::Scalar)
    wait(queue, queue == Queue::Lds ? launch.chip.maxLdsCount : launch.chip.maxVectorMemoryCount);
}

void Wave::wait(Queue queue, u32 allowed) {
  if (issued[queue] - completed[queue] <= allowed || (queue == Queue::Scalar && allowed != 0))
    return;
  completed[queue] = issued[queue] - allowed;
  visibility.settle(completed);
}

void Wave::waitForAll() {
  completed = issued;
  visibility.settle(completed);
}

void Wave::jump(u64 address) {
  const Instruction *target = launch.program.find(address);
  if (!target)
    fault("a jump to ", Hex{address}, ", where no instruction starts");
  next = target;
  if (target <= current && spin.repeats(*this))
    state = State::Yielded;
}

u64 Wave::serial() const { return group.serial * kMaxWaves + id; }

std::string Wave::describe() const {
  return join(current->describe(), ", ", describeWave(launch, serial()));
}

void Wave::reportDispute(const std::string &text) {
  if (launch.strict)
    fault(text);
  warnedAbout = current;
  launch.warn(*current, join(text, "\n  at ", describe()));
}

std::string describeWave(const Launch &launch, u64 serial) {
  return join("workgroup ", unflatten(serial / kMaxWaves, launch.request.grid), ", wave ",
              serial % kMaxWaves);
}

} // namespace tilegemm::emu
