// An entry is three lines (the format, the key, the image's checksum) and then the image.
#include "tilegemm/Runtime/KernelCache.h"

#include "CacheLimit.h"
#include "SharedLibrary.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Support/Version.h"

#include <iomanip>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "tilegemm-cache 1";
// In place of an image: the config spills, which a host without the compiler must also know.
constexpr std::string_view kRefusalMark = "refused: ";
constexpr int kDigestDigits = 16;
constexpr uint64_t kUsualLimit = uint64_t{1} << 30;

/// FNV-1a. It only has to notice damage: an entry holds its whole key, so names may collide.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (char byte : bytes)
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  return concat(std::hex, std::setfill('0'), std::setw(kDigestDigits), hash);
}

std::string header(const CacheKey &key, std::string_view image) {
  return concat(kFormat, "\n", key.line(), "\n", digest(image), "\n");
}

} // namespace

std::string CacheKey::line() const {
  return concat(compilerVersion(), " ", target->name, " ", op, " ", text);
}

fs::path KernelCache::defaultFolder() {
  if (fs::path chosen = environment("TILEGEMM_CACHE_DIR"); !chosen.empty())
    return chosen;
  if (fs::path caches = environment("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "tilegemm";
  if (fs::path home = environment("HOME"); !home.empty())
    return home / ".cache" / "tilegemm";
  return {};
}

Result<uint64_t> KernelCache::defaultLimit() {
  constexpr const char *kVariable = "TILEGEMM_CACHE_SIZE";
  const std::string text = environment(kVariable);
  return text.empty() ? kUsualLimit : parseByteSize(text, kVariable);
}

fs::path KernelCache::pathOf(const CacheKey &key) const {
  return folder / concat(key.target->name, "-", digest(key.line()), ".kernel");
}

std::optional<std::string> KernelCache::find(const CacheKey &key) const {
  if (folder.empty())
    return std::nullopt;
  auto entry = readFile(pathOf(key));
  size_t headerBytes = header(key, "").size();
  if (!entry || entry->size() < headerBytes)
    return std::nullopt;
  std::string image = entry->substr(headerBytes);
  if (!entry->starts_with(header(key, image)))
    return std::nullopt;
  markUsed(pathOf(key));
  return image;
}

Result<> KernelCache::store(const CacheKey &key, std::string_view image) const {
  if (folder.empty())
    return fail("there is no cache folder: set TILEGEMM_CACHE_DIR or HOME");
  const Result<uint64_t> most = limit ? Result<uint64_t>(*limit) : defaultLimit();
  TILEGEMM_TRY(most);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    return fail("cannot create ", folder.string(), ": ", error.message());
  const std::string entry = header(key, image).append(image);
  TILEGEMM_TRY(writeFile(pathOf(key), entry));
  if (isTimeToTrim(entry.size(), *most))
    trimCache(pathOf(key), *most);
  return {};
}

Compiled<ObtainedImage> findOrCompile(const CacheKey &key, const Compile &compile,
                                      const KernelCache &cache) {
  if (auto image = cache.find(key)) {
    if (image->starts_with(kRefusalMark))
      return tl::unexpected(CompileError({image->substr(kRefusalMark.size())}, /*isSpill=*/true));
    return ObtainedImage{.image = std::move(*image), .wasCached = true};
  }
  TILEGEMM_TRY(KernelCache::defaultLimit());
  auto image = compile();
  if (spills(image))
    (void)cache.store(key, concat(kRefusalMark, image.error().message));
  if (!image && image.error().kind == Error::Kind::Unavailable)
    return unavailable("the cache has no intact entry ", cache.pathOf(key).string(), ", so ",
                       image.error().message);
  if (!image)
    return tl::unexpected(image.error());
  ObtainedImage obtained{.image = std::move(*image)};
  if (auto stored = cache.store(key, obtained.image); !stored)
    obtained.storeError = stored.error();
  return obtained;
}

} // namespace tilegemm
