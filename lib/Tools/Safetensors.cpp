#include "Safetensors.h"

#include "OutputFile.h"
#include "SafetensorsHeader.h"
#include "tilegemm/Runtime/Files.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000; // The format's own limit.
constexpr int64_t kMapAlignment = 16;
constexpr int kDataAlignment = 64;
constexpr int64_t kWrittenAtOnce = int64_t{1} << 20;

Result<> readAt(const OpenFile &file, char *to, int64_t offset, int64_t bytes) {
  while (bytes > 0) {
    ssize_t count = pread(file.descriptor, to, bytes, offset);
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      return fileFailure("read", file.name);
    if (count == 0)
      return fail("cannot read ", file.name, ": it ends early");
    to += count;
    offset += count;
    bytes -= count;
  }
  return {};
}

/// `to` holds zeros, so the holes of a sparse file need not be touched.
Result<> copySkippingHoles(const StoredTensor::Piece &piece, char *to) {
  ByteRange range{piece.offset, piece.offset + piece.bytes};
  for (auto [first, end] : dataInFile(piece.file->descriptor, range))
    TILEGEMM_TRY(readAt(*piece.file, to + (first - piece.offset), first, end - first));
  return {};
}

Result<> appendDense(OutputFile &file, const UsedBytes &used, const char *first, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kWrittenAtOnce) {
    int64_t count = std::min(kWrittenAtOnce, bytes - at);
    TILEGEMM_TRY(used.isZero(first + at, count) ? file.appendZeros(count)
                                                : file.append({first + at, first + at + count}));
  }
  return {};
}

Result<> appendRows(OutputFile &file, const UsedBytes &used, const HostTensor &tensor) {
  const Tensor &view = tensor.view;
  int rowAxis = view.rank - 2;
  int64_t rows = view.shape[rowAxis], stride = view.strides[rowAxis];
  for (int64_t group = 0; group < (rowAxis ? view.shape[0] : 1); ++group) {
    const char *first = tensor.data() + group * view.strides[0];
    if (used.isZero(first, rows * stride))
      TILEGEMM_TRY(file.appendZeros(rows * rowBytes(view)));
    else
      for (int64_t row = 0; row < rows; ++row)
        TILEGEMM_TRY(appendDense(file, used, first + row * stride, rowBytes(view)));
  }
  return {};
}

Result<std::shared_ptr<OpenFile>> openForReading(const fs::path &path, int64_t &size) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return fileFailure("read", path);
  auto file = std::make_shared<OpenFile>(path.string(), descriptor);
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    return fail("cannot read ", path.string(), ": it is not a regular file");
  size = status.st_size;
  return file;
}

/// Goes square by square, so that both sides stay in the cache.
void transposeMatrix(const char *from, char *to, int64_t rows, int64_t columns, int64_t bytes) {
  constexpr int64_t kSide = 64;
  for (int64_t first = 0; first < columns; first += kSide)
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = first; column < std::min(first + kSide, columns); ++column)
        for (int64_t byte = 0; byte < bytes; ++byte)
          to[(row * columns + column) * bytes + byte] = from[(column * rows + row) * bytes + byte];
}

Result<std::shared_ptr<HostMemory>> load(const StoredTensor &tensor) {
  const std::vector<StoredTensor::Piece> &pieces = tensor.pieces;
  if (pieces.size() == 1 && pieces[0].copies == 1 && pieces[0].offset % kMapAlignment == 0 &&
      !tensor.isTransposed && !tensor.isReciprocal)
    return HostMemory::map(pieces[0].file->descriptor, pieces[0].offset, pieces[0].bytes);
  auto memory = HostMemory::zeros(tensor.bytes());
  TILEGEMM_TRY(memory);
  TILEGEMM_TRY(tensor.readInto((*memory)->data()));
  return memory;
}

/// All that comes before the data.
std::string startOfFile(std::span<const std::pair<std::string, Tensor>> layout) {
  std::string header = safetensorsHeaderFor(layout);
  header.append(kDataAlignment - (kLengthBytes + header.size()) % kDataAlignment, ' ');
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char *>(&length), sizeof length) + header;
}

} // namespace

OpenFile::~OpenFile() { close(descriptor); }

void StoredTensor::transpose() {
  if (shape.size() != 3 || dtype == "F4" || order != TileGemmOrderPlain)
    return;
  std::swap(shape[1], shape[2]);
  isTransposed = !isTransposed;
}

Result<> StoredTensor::readInto(char *to) const {
  char *next = to;
  for (const Piece &piece : pieces) {
    TILEGEMM_TRY(copySkippingHoles(piece, next));
    for (int64_t copy = 1; copy < piece.copies; ++copy)
      std::copy_n(next, piece.bytes, next + copy * piece.bytes);
    next += piece.copies * piece.bytes;
  }
  if (isReciprocal)
    for (float &value : std::span(reinterpret_cast<float *>(to), bytes() / sizeof(float)))
      value = 1 / value;
  if (!isTransposed || next == to)
    return {};
  const int64_t matrixBytes = (next - to) / shape[0];
  for (char *matrix = to; matrix != next; matrix += matrixBytes) {
    const std::string stored(matrix, matrixBytes);
    transposeMatrix(stored.data(), matrix, shape[1], shape[2], matrixBytes / shape[1] / shape[2]);
  }
  return {};
}

int64_t StoredTensor::bytes() const {
  int64_t sum = 0;
  for (const Piece &piece : pieces)
    sum += piece.copies * piece.bytes;
  return sum;
}

Result<> StoredTensor::loadInto(HostTensor &tensor) const {
  auto memory = load(*this);
  TILEGEMM_TRY(memory);
  tensor.memory = *memory;
  tensor.view.data = tensor.memory->data();
  return {};
}

Result<SafetensorsFile> openSafetensors(const fs::path &path) {
  int64_t size = 0;
  auto file = openForReading(path, size);
  TILEGEMM_TRY(file);
  std::string name = path.string();
  if (size < kLengthBytes)
    return fail(name, " is truncated or not a safetensors file: it has only ", size, " bytes");
  uint64_t length = 0;
  TILEGEMM_TRY(readAt(**file, reinterpret_cast<char *>(&length), 0, kLengthBytes));
  if (std::string_view(reinterpret_cast<const char *>(&length), kLengthBytes) == "version ")
    return fail(name, " is not a safetensors file but a Git LFS pointer; run git lfs pull");
  if (length > kMaxHeaderBytes)
    return fail(name, " is not a safetensors file: its header would take ", length,
                " bytes; allowed: at most ", kMaxHeaderBytes);
  int64_t dataStart = kLengthBytes + static_cast<int64_t>(length);
  if (dataStart > size)
    return fail(name, " is truncated: its header ends at byte ", dataStart, ", but it has only ",
                size);
  std::string text(length, '\0');
  TILEGEMM_TRY(readAt(**file, text.data(), kLengthBytes, std::ssize(text)));
  return parseSafetensorsHeader(text, {*file, dataStart, size - dataStart});
}

bool looksLikeSafetensors(const fs::path &path) {
  if (path.extension() == ".safetensors")
    return true;
  int64_t size = 0;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored))
    return false;
  auto file = openForReading(path, size);
  std::array<char, kLengthBytes + 1> start{};
  // Text has no zero bytes, which a header's length always has.
  return file && readAt(**file, start.data(), 0, start.size()) && start[kLengthBytes - 1] == 0 &&
         start[kLengthBytes] == '{';
}

Result<> applyStatedOrder(const SafetensorsFile &file, const std::string &name, Tensor &view) {
  const auto stated = file.metadata.find(name + ".order");
  if (stated == file.metadata.end())
    return {};
  const auto order = parseName<TileGemmOrder>(stated->second, "the order of " + name);
  TILEGEMM_TRY(order);
  if (view.order != TileGemmOrderPlain && view.order != *order)
    return fail("the order of ", name, " is given as ", stated->second, ", but its shape says ",
                nameOf(static_cast<TileGemmOrder>(view.order)));
  view.order = *order;
  return {};
}

std::string safetensorsOfBytes(const std::map<std::string, std::string> &strings) {
  std::vector<std::pair<std::string, Tensor>> layout;
  std::string data;
  for (const auto &[name, bytes] : strings) {
    // Pairs of E2M1 are what is written as U8.
    layout.emplace_back(name, denseTensor(ElementType::E2M1, std::array{2 * std::ssize(bytes)}));
    data += bytes;
  }
  return startOfFile(layout) + data;
}

Result<> writeSafetensors(const fs::path &path, const HostTensors &tensors) {
  std::vector<std::pair<std::string, Tensor>> layout;
  for (const auto &[name, tensor] : tensors)
    setDenseStrides(layout.emplace_back(name, tensor.view).second);
  // The format allows no gaps, so only this order keeps every tensor's elements aligned.
  std::ranges::sort(layout, {}, [](const auto &entry) {
    return std::pair(-unitBytes(entry.second), entry.first);
  });
  OutputFile file(path);
  TILEGEMM_TRY(file.append(startOfFile(layout)));
  for (const auto &[name, dense] : layout) {
    const HostTensor &tensor = tensors.at(name);
    const UsedBytes used = tensor.memory->used();
    TILEGEMM_TRY(spanBytes(tensor.view) == spanBytes(dense)
                     ? appendDense(file, used, tensor.data(), spanBytes(dense))
                     : appendRows(file, used, tensor));
  }
  return file.commit();
}

} // namespace tilegemm
