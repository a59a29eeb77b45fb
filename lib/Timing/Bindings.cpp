// The calls that the scripts in bench/ make through ctypes. They are not a public interface.
#include "tilegemm/Timing/Estimate.h"

using namespace tilegemm;
using namespace tilegemm::timing;

namespace {

struct Session {
  const Target *target = nullptr;
  Result<Trace> trace = fail("no kernel was launched");
  Workgroups variety = Workgroups::Alike;
  std::string text;
};

const char *errorOf(Session &session, const auto &result) {
  return result ? nullptr : (session.text = result.error().message).c_str();
}

} // namespace

extern "C" {

/// Null for a target that has no model.
void *tilegemmTimingCreate(const char *target) {
  Result<const Target *> found = findTarget(target);
  return found && hasMachine(**found) ? new Session{*found} : nullptr;
}

void tilegemmTimingDestroy(Session *session) { delete session; }

/// For tilegemmEmuSetTracer.
void tilegemmTimingTracer(Session *session, const TilegemmEmuLaunch *launch) {
  session->trace = captureTrace(*launch, *session->target, session->variety);
}

void tilegemmTimingExpectUneven(Session *session) { session->variety = Workgroups::Uneven; }

/// These three return why the session has no trace or could not save it, or null.
const char *tilegemmTimingError(Session *session) { return errorOf(*session, session->trace); }

const char *tilegemmTimingLoad(Session *session, const char *path) {
  return errorOf(*session, session->trace = loadTrace(path));
}

const char *tilegemmTimingSave(Session *session, const char *path) {
  return errorOf(*session, session->trace.and_then(
                               [&](const Trace &trace) { return saveTrace(trace, path); }));
}

/// Null past the last rate.
const char *tilegemmTimingRateName(size_t index) {
  return index < rateFields().size() ? rateFields()[index].name : nullptr;
}

double tilegemmTimingRate(Session *session, size_t index) {
  return machineOf(*session->target).rates.*rateFields()[index].member;
}

/// The session must have a trace. `rates` is null, or has a value for each name.
const char *tilegemmTimingEstimate(Session *session, int64_t clearedBytes, const double *rates) {
  const Trace &trace = *session->trace;
  Machine machine = machineOf(*trace.target);
  if (rates)
    for (const RateField &field : rateFields())
      machine.rates.*field.member = *rates++;
  session->text = toJson(estimateTime(trace, machine, clearedBytes), trace);
  return session->text.c_str();
}
}
