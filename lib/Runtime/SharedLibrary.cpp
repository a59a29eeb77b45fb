#include "SharedLibrary.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <link.h>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

constexpr int kOpenFlags = RTLD_NOW | RTLD_LOCAL;

/// The folder of the library or the program that holds this code.
fs::path findOwnFolder() {
  Dl_info info{};
  link_map *object = nullptr;
  dladdr1(reinterpret_cast<void *>(&findOwnFolder), &info, reinterpret_cast<void **>(&object),
          RTLD_DL_LINKMAP);
  bool isLibrary = object && object->l_name[0] != '\0';
  std::error_code ignored;
  return fs::weakly_canonical(isLibrary ? object->l_name : "/proc/self/exe", ignored).parent_path();
}

// Found at load time, as a relative path means something else once the process changes folder.
const fs::path ownFolder = findOwnFolder(); // NOLINT(bugprone-throwing-static-initialization)

} // namespace

std::string environment(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

Result<SharedLibrary> SharedLibrary::open(const char *overrideVariable,
                                          const std::vector<std::string> &candidates) {
  if (std::string path = environment(overrideVariable); !path.empty()) {
    if (void *handle = dlopen(path.c_str(), kOpenFlags))
      return SharedLibrary(handle, path);
    return unavailable(dlerror(), " (from ", overrideVariable, ")");
  }
  for (const std::string &path : candidates)
    if (void *handle = dlopen(path.c_str(), kOpenFlags | RTLD_NOLOAD))
      return SharedLibrary(handle, path);
  std::string firstError;
  for (const std::string &path : candidates) {
    if (void *handle = dlopen(path.c_str(), kOpenFlags))
      return SharedLibrary(handle, path);
    if (const char *error = dlerror(); firstError.empty())
      firstError = error;
  }
  return unavailable(firstError, " (", overrideVariable, " can name its path)");
}

Result<SharedLibrary> SharedLibrary::openOwn(const char *overrideVariable,
                                             const std::string &file) {
  fs::path parent = ownFolder.parent_path();
  for (const fs::path &folder : {ownFolder, parent / "lib", parent / "lib64"})
    if (std::error_code ignored; fs::exists(folder / file, ignored))
      return open(overrideVariable, {folder / file});
  return open(overrideVariable, {file});
}

void *SharedLibrary::address(const char *symbol) const { return dlsym(handle, symbol); }

} // namespace tilegemm
