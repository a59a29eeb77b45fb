#include "tilegemm/Runtime/CompilerLibrary.h"

#include "SharedLibrary.h"

#include <memory>

namespace tilegemm {
namespace {

struct CompilerApi {
  decltype(&tilegemmCompileProblem) compileProblem = nullptr;
  decltype(&tilegemmCompileSource) compileSource = nullptr;
  decltype(&tilegemmCompileOp) compileOp = nullptr; ///< Older compilers lack it.
  decltype(&tilegemmCompilationError) error = nullptr;
  decltype(&tilegemmCompilationSpills) spills = nullptr; ///< Older compilers lack it.
  decltype(&tilegemmCompilationData) data = nullptr;
  decltype(&tilegemmCompilationSize) size = nullptr;
  decltype(&tilegemmCompilationDestroy) destroy = nullptr;

  Compiled<std::string> take(TileGemmCompilation *compilation) const {
    std::unique_ptr<TileGemmCompilation, decltype(destroy)> owner(compilation, destroy);
    if (const char *message = error(compilation)) {
      std::string_view text = message;
      text = text.substr(0, text.find_last_not_of('\n') + 1);
      return tl::unexpected(CompileError({std::string(text)}, spills && spills(compilation)));
    }
    return std::string(data(compilation), size(compilation));
  }
};

Result<CompilerApi> loadCompiler() {
  auto library = SharedLibrary::openOwn("TILEGEMM_COMPILER_LIBRARY", "libtilegemm_compiler.so");
  if (!library)
    return unavailable("the compiler is needed, but cannot be loaded: ", library.error().message);
  CompilerApi api;
  TILEGEMM_TRY(library->require("tilegemmCompileProblem", api.compileProblem));
  TILEGEMM_TRY(library->require("tilegemmCompileSource", api.compileSource));
  TILEGEMM_TRY(library->require("tilegemmCompilationError", api.error));
  TILEGEMM_TRY(library->require("tilegemmCompilationData", api.data));
  TILEGEMM_TRY(library->require("tilegemmCompilationSize", api.size));
  TILEGEMM_TRY(library->require("tilegemmCompilationDestroy", api.destroy));
  library->find("tilegemmCompileOp", api.compileOp);
  library->find("tilegemmCompilationSpills", api.spills);
  return api;
}

const Result<CompilerApi> &compiler() {
  static const Result<CompilerApi> api = loadCompiler();
  return api;
}

const char *orNull(const std::string &text) { return text.empty() ? nullptr : text.c_str(); }

} // namespace

Compiled<std::string> compileProblem(const std::string &json, const Target &target,
                                     const std::string &config, TileGemmEmit emit) {
  TILEGEMM_TRY(compiler());
  return compiler()->take(compiler()->compileProblem(json.c_str(), std::string(target.name).c_str(),
                                                     config.c_str(), emit));
}

Compiled<std::string> compileOp(const std::string &op, const std::string &json,
                                const Target &target, TileGemmEmit emit) {
  TILEGEMM_TRY(compiler());
  if (!compiler()->compileOp)
    return unavailable("the compiler is too old for the op ", op);
  return compiler()->take(
      compiler()->compileOp(op.c_str(), json.c_str(), std::string(target.name).c_str(), emit));
}

Result<std::string> compileSource(std::string_view source, const std::string &name,
                                  const Target &target, const std::string &config,
                                  const std::string &workSplit, TileGemmEmit emit) {
  TILEGEMM_TRY(compiler());
  return compiler()->take(compiler()->compileSource(source.data(), source.size(), name.c_str(),
                                                    std::string(target.name).c_str(),
                                                    orNull(config), orNull(workSplit), emit));
}

} // namespace tilegemm
