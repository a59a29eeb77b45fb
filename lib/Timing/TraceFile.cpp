// A trace on disk: a cache for one host, in its byte order.
#include "tilegemm/Timing/Trace.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace tilegemm::timing {
namespace {

constexpr std::string_view kHeader = "tilegemm trace 1";

class Writer {
public:
  explicit Writer(const std::string &path) : file(path, std::ios::binary) {}

  template <typename T>
  void value(const T &value) {
    file.write(reinterpret_cast<const char *>(&value), sizeof value);
  }
  template <typename List>
  void list(const List &list) {
    value(uint64_t{list.size()});
    file.write(reinterpret_cast<const char *>(list.data()),
               static_cast<std::streamsize>(list.size() * sizeof list[0]));
  }

  std::ofstream file;
};

class Reader {
public:
  Reader(const std::string &path, uint64_t bytes) : file(path, std::ios::binary), bytes(bytes) {}

  template <typename T>
  T value() {
    T value{};
    file.read(reinterpret_cast<char *>(&value), sizeof value);
    return value;
  }
  uint64_t count() {
    auto count = value<uint64_t>();
    if (count > bytes)
      file.setstate(std::ios::failbit);
    return file ? count : 0;
  }
  template <typename List>
  List list() {
    List list;
    list.resize(count());
    file.read(reinterpret_cast<char *>(list.data()),
              static_cast<std::streamsize>(list.size() * sizeof list[0]));
    return list;
  }

  std::ifstream file;
  uint64_t bytes;
};

} // namespace

Result<> saveTrace(const Trace &trace, const std::string &path) {
  if (!trace.queues.empty())
    return fail("a trace of uneven workgroups cannot be saved");
  Writer out(path);
  out.list(kHeader);
  out.list(trace.target->name);
  out.value(trace.grid);
  out.value(uint64_t{trace.instructions.size()});
  for (const Instruction &instruction : trace.instructions) {
    out.value(instruction.address);
    out.list(instruction.text);
  }
  for (const WorkgroupTrace *workgroup : {&trace.busy, &trace.idle}) {
    out.value(uint64_t{workgroup->size()});
    for (const WaveTrace &wave : *workgroup)
      out.list(wave);
  }
  if (!out.file.flush())
    return fail("cannot write the trace '", path, "'");
  return {};
}

Result<Trace> loadTrace(const std::string &path) {
  std::error_code error;
  Reader in(path, std::filesystem::file_size(path, error));
  if (error || in.list<std::string>() != kHeader)
    return fail("'", path, "' does not start with '", kHeader, "'");
  Result<const Target *> target = findTarget(in.list<std::string>());
  TILEGEMM_TRY(target);

  Trace trace{.target = *target, .grid = in.value<GridSummary>()};
  for (uint64_t left = in.count(); left; --left) {
    auto address = in.value<uint32_t>();
    trace.instructions.push_back(decodeInstruction(address, in.list<std::string>(), **target));
  }
  bool isWhole = hasMachine(**target) && trace.grid.residentPerUnit > 0;
  for (WorkgroupTrace *workgroup : {&trace.busy, &trace.idle})
    for (uint64_t left = in.count(); left; --left)
      for (const Step &step : workgroup->emplace_back(in.list<WaveTrace>()))
        isWhole &= step.instruction < trace.instructions.size();
  if (!in.file || !isWhole)
    return fail("the trace '", path, "' is damaged or cut short");
  return trace;
}

} // namespace tilegemm::timing
