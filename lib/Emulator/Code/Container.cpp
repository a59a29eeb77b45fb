#include "Code/Container.h"

#include <llvm/Object/OffloadBundle.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MemoryBuffer.h>

#include <unistd.h>
#include <utility>

namespace tilegemm::emu {
namespace {

using llvm::object::CompressedOffloadBundle;

constexpr llvm::StringLiteral kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__", kCompressedMagic = "CCOB";
constexpr u64 kLongestCompressedHeader = 32;

template <typename... Parts>
[[noreturn]] void damaged(const Parts &...parts) {
  refuse(Status::InvalidImage, "the offload bundle is truncated or damaged: ", parts...);
}

struct Bytes {
  bool has(u64 offset, u64 length) const {
    if (offset > kMaxImageBytes || length > kMaxImageBytes)
      return false;
    return size ? offset + length <= *size : length == 0 || isReadable(start + offset, length);
  }
  llvm::StringRef at(u64 offset, u64 length) const {
    if (!has(offset, length))
      damaged("it refers to ", length, " bytes at offset ", Hex{offset}, ", past its end");
    return {reinterpret_cast<const char *>(start) + offset, length};
  }
  bool startsWith(llvm::StringRef magic) const {
    return has(0, magic.size()) && at(0, magic.size()) == magic;
  }

  const u8 *start;
  std::optional<u64> size;
};

/// Behind the magic comes a count, and then each entry's offset, size and name. A name such as
/// `hipv4-amdgcn-amd-amdhsa--gfx950:xnack-` ends in the chip and its features.
std::vector<u8> findEntry(const Chip &chip, Bytes bundle) {
  u64 next = kBundleMagic.size();
  auto readWord = [&] {
    return llvm::support::endian::read64le(bundle.at(std::exchange(next, next + 8), 8).data());
  };
  std::string present;
  for (u64 left = readWord(); left > 0; --left) {
    u64 offset = readWord(), size = readWord(), length = readWord();
    llvm::StringRef name = bundle.at(std::exchange(next, next + length), length).split(':').first;
    if (length == 0)
      damaged("an entry has no name");
    if (!name.contains("amdgcn-amd-amdhsa"))
      continue;
    llvm::StringRef processor = name.rsplit('-').second;
    if (processor == llvm::StringRef(chip.name)) {
      llvm::StringRef object = bundle.at(offset, size);
      return {object.bytes_begin(), object.bytes_end()};
    }
    present += join(present.empty() ? "" : ", ", processor.str());
  }
  refuse(Status::NoBinaryForGpu, "the offload bundle has code for ",
         present.empty() ? "no AMD chip" : present, ", but the emulated chip is ", chip.name);
}

std::unique_ptr<llvm::MemoryBuffer> decompress(Bytes bundle) {
  auto header = CompressedOffloadBundle::CompressedBundleHeader::tryParse(
      bundle.at(0, kLongestCompressedHeader));
  if (!header)
    damaged(llvm::toString(header.takeError()));
  u64 size = header->FileSize.value_or(bundle.size.value_or(0));
  if (size < kLongestCompressedHeader || header->UncompressedFileSize > kMaxImageBytes)
    damaged("it states ", size, " bytes, which unpack to ", header->UncompressedFileSize);
  auto plain = CompressedOffloadBundle::decompress(
      *llvm::MemoryBuffer::getMemBuffer(bundle.at(0, size), "", /*RequiresNullTerminator=*/false));
  if (!plain)
    damaged(llvm::toString(plain.takeError()));
  return std::move(*plain);
}

} // namespace

bool isReadable(const u8 *start, u64 size) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0)
    return true;
  auto canRead = [&](u64 offset) {
    char byte = 0;
    return write(ends[1], start + offset, 1) == 1 && read(ends[0], &byte, 1) == 1;
  };
  bool readable = canRead(size - 1);
  for (u64 offset = 0; readable && offset < size; offset += 4096)
    readable = canRead(offset);
  close(ends[0]);
  close(ends[1]);
  return readable;
}

std::optional<std::vector<u8>> unbundle(const Chip &chip, const u8 *start,
                                        std::optional<u64> size) {
  Bytes bytes{start, size};
  if (bytes.startsWith(kBundleMagic))
    return findEntry(chip, bytes);
  if (!bytes.startsWith(kCompressedMagic))
    return std::nullopt;
  std::unique_ptr<llvm::MemoryBuffer> plain = decompress(bytes);
  bytes = {plain->getBuffer().bytes_begin(), plain->getBufferSize()};
  if (!bytes.startsWith(kBundleMagic))
    damaged("what it unpacks to is no bundle");
  return findEntry(chip, bytes);
}

} // namespace tilegemm::emu
