#include "Safetensors.h"

#include "tilegemm/Runtime/Files.h"

#include <nlohmann/json.hpp>

#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000; // The format's own limit.
constexpr int64_t kMapAlignment = 16;
constexpr int kDataAlignment = 64;

/// By `ElementType`.
constexpr std::array kDtypes{"F8_E4M3", "F8_E5M2", "F4",  "F8_E8M0", "BF16",
                             "F16",     "F32",     "I32", "I64"};

Result<> readAt(const OpenFile &file, char *to, int64_t offset, int64_t bytes) {
  while (bytes > 0) {
    ssize_t count = pread(file.descriptor, to, bytes, offset);
    if (count < 0 && errno == EINTR)
      continue;
    if (count <= 0) {
      std::string reason = count ? std::generic_category().message(errno) : "it ends early";
      return fail("cannot read ", file.name, ": ", reason);
    }
    to += count;
    offset += count;
    bytes -= count;
  }
  return {};
}

/// `to` holds zeros, so the holes of a sparse file need not be touched.
Result<> copySkippingHoles(const StoredTensor::Piece &piece, char *to) {
  int64_t end = piece.offset + piece.bytes;
  for (int64_t position = piece.offset; position < end;) {
    int64_t first = lseek(piece.file->descriptor, position, SEEK_DATA);
    if (first >= end || (first < 0 && errno == ENXIO))
      break;
    first = std::max(first, position);
    int64_t hole = lseek(piece.file->descriptor, first, SEEK_HOLE);
    position = hole > first ? std::min(hole, end) : end;
    TILEGEMM_TRY(readAt(*piece.file, to + (first - piece.offset), first, position - first));
  }
  return {};
}

std::optional<std::vector<int64_t>> readSizes(const Json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array())
    return std::nullopt;
  std::vector<int64_t> sizes;
  for (const Json &size : *list) {
    if (!size.is_number_unsigned() || size.get<int64_t>() < 0)
      return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

/// A checkpoint may also hold dtypes that we never read. Their sizes are not checked.
bool fillsItsBytes(const StoredTensor &tensor) {
  std::optional<ElementType> type = typeOfDtype(tensor.dtype);
  if (!type && tensor.dtype != "U8")
    return true;
  if (std::ranges::count(tensor.shape, 0))
    return tensor.pieces[0].bytes == 0;
  int64_t bits = type ? bitWidth(*type) : 8;
  for (int64_t extent : tensor.shape)
    if (__builtin_mul_overflow(bits, extent, &bits))
      return false;
  return bits % 8 == 0 && bits / 8 == tensor.pieces[0].bytes;
}

Result<StoredTensor> readEntry(const std::string &name, const Json &entry,
                               const std::shared_ptr<OpenFile> &file, int64_t dataStart,
                               int64_t dataBytes) {
  auto shape = readSizes(entry, "shape"), span = readSizes(entry, "data_offsets");
  auto dtype = entry.find("dtype");
  if (!shape || !span || span->size() != 2 || (*span)[0] > (*span)[1] || dtype == entry.end() ||
      !dtype->is_string())
    return fail(file->name, ": the tensor ", name, " lacks a valid dtype, shape or data_offsets");
  auto [first, last] = std::pair((*span)[0], (*span)[1]);
  if (last > dataBytes)
    return fail(file->name, " is truncated: the tensor ", name, " ends at byte ", last,
                " of the data, but there are only ", dataBytes);
  StoredTensor tensor{dtype->get<std::string>(), *shape, {{file, dataStart + first, last - first}}};
  if (!fillsItsBytes(tensor))
    return fail(file->name, ": the tensor ", name, " is ", tensor.dtype, " ", formatShape(*shape),
                ", which does not match its ", last - first, " bytes");
  return tensor;
}

Result<> verifyNoOverlap(const std::string &fileName, const StoredTensors &tensors) {
  std::multimap<int64_t, const StoredTensors::value_type *> byOffset;
  for (const auto &entry : tensors)
    if (entry.second.pieces[0].bytes > 0)
      byOffset.emplace(entry.second.pieces[0].offset, &entry);
  int64_t end = 0;
  std::string_view previous;
  for (auto [offset, entry] : byOffset) {
    if (offset < end)
      return fail(fileName, ": the tensors ", previous, " and ", entry->first, " overlap");
    end = offset + entry->second.pieces[0].bytes;
    previous = entry->first;
  }
  return {};
}

Result<std::shared_ptr<OpenFile>> openForReading(const fs::path &path, int64_t &size) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    std::string reason = std::generic_category().message(errno);
    return fail("cannot read ", path.string(), ": ", reason);
  }
  auto file = std::make_shared<OpenFile>(path.string(), descriptor);
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    return fail("cannot read ", path.string(), ": it is not a regular file");
  size = status.st_size;
  return file;
}

} // namespace

OpenFile::~OpenFile() { close(descriptor); }

Result<std::shared_ptr<HostMemory>> StoredTensor::load() const {
  if (pieces.size() == 1 && pieces[0].offset % kMapAlignment == 0)
    return HostMemory::map(pieces[0].file->descriptor, pieces[0].offset, pieces[0].bytes);
  int64_t bytes = 0;
  for (const Piece &piece : pieces)
    bytes += piece.bytes;
  auto memory = HostMemory::zeros(bytes);
  TILEGEMM_TRY(memory);
  char *to = (*memory)->data();
  for (const Piece &piece : pieces) {
    TILEGEMM_TRY(copySkippingHoles(piece, to));
    to += piece.bytes;
  }
  return memory;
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
  if (length > kMaxHeaderBytes)
    return fail(name, " is not a safetensors file: its header would take ", length,
                " bytes; allowed: at most ", kMaxHeaderBytes);
  int64_t dataStart = kLengthBytes + static_cast<int64_t>(length);
  if (dataStart > size)
    return fail(name, " is truncated: its header ends at byte ", dataStart, ", but it has only ",
                size);
  std::string text(length, '\0');
  TILEGEMM_TRY(readAt(**file, text.data(), kLengthBytes, std::ssize(text)));
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return fail(name, " is not a safetensors file: its header is not a JSON object");

  SafetensorsFile result;
  for (const auto &item : header.items()) {
    if (item.key() == "__metadata__") {
      for (const auto &pair : item.value().items())
        if (pair.value().is_string())
          result.metadata[pair.key()] = pair.value().get<std::string>();
      continue;
    }
    auto tensor = readEntry(item.key(), item.value(), *file, dataStart, size - dataStart);
    TILEGEMM_TRY(tensor);
    result.tensors.emplace(item.key(), std::move(*tensor));
  }
  TILEGEMM_TRY(verifyNoOverlap(name, result.tensors));
  return result;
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

std::optional<ElementType> typeOfDtype(std::string_view dtype) {
  for (size_t index = 0; index < kDtypes.size(); ++index)
    if (dtype == kDtypes[index])
      return static_cast<ElementType>(index);
  return std::nullopt;
}

Result<> writeSafetensors(const fs::path &path, const std::string &name, const Tensor &tensor) {
  Tensor dense = tensor;
  setDenseStrides(dense);
  std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.rank);
  std::string header = Json{{name,
                             {{"dtype", kDtypes[tensor.type]},
                              {"shape", shape},
                              {"data_offsets", {0, spanBytes(dense)}}}}}
                           .dump();
  header.append(kDataAlignment - (kLengthBytes + header.size()) % kDataAlignment, ' ');
  uint64_t length = header.size();

  OutputFile file(path);
  TILEGEMM_TRY(file.append({reinterpret_cast<const char *>(&length), sizeof length}));
  TILEGEMM_TRY(file.append(header));
  const char *data = static_cast<const char *>(tensor.data);
  if (spanBytes(tensor) == spanBytes(dense)) {
    TILEGEMM_TRY(file.append({data, static_cast<size_t>(spanBytes(dense))}));
    return file.commit();
  }
  int rowAxis = tensor.rank - 2;
  for (int64_t group = 0; group < (rowAxis ? tensor.shape[0] : 1); ++group)
    for (int64_t row = 0; row < tensor.shape[rowAxis]; ++row)
      TILEGEMM_TRY(file.append({data + group * tensor.strides[0] + row * tensor.strides[rowAxis],
                                static_cast<size_t>(rowBytes(tensor))}));
  return file.commit();
}

Result<std::map<std::string, std::string>> readShardIndex(const fs::path &path) {
  auto text = readFile(path);
  TILEGEMM_TRY(text);
  Json index = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
  auto shards = index.find("weight_map");
  if (shards == index.end() || !shards->is_object())
    return fail(path.string(), " is not a checkpoint's index: it has no weight_map");
  std::map<std::string, std::string> files;
  for (const auto &item : shards->items())
    if (item.value().is_string())
      files[item.key()] = item.value().get<std::string>();
  return files;
}

} // namespace tilegemm
