#include "Fork.h"

#include <atomic>

#include <pthread.h>

namespace tilegemm {
namespace {

std::atomic<unsigned> runningCalls = 0;
bool forkedDuringCall = false;

[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { forkedDuringCall |= runningCalls != 0; });

} // namespace

RunningCall::RunningCall() { ++runningCalls; }

RunningCall::~RunningCall() { --runningCalls; }

bool wasForkedDuringCall() { return forkedDuringCall; }

} // namespace tilegemm
