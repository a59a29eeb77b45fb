import os

import lit.formats

config.name = "TileGEMM"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.build_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.build_dir, "bin"), *config.llvm_tool_dirs, os.environ["PATH"]]
)
config.environment["TILEGEMM_BUILD_DIR"] = config.build_dir
config.environment["TILEGEMM_CACHE_DIR"] = os.path.join(config.test_exec_root, "results", "cache")

# mlir-runner's libraries for printing lie beside LLVM's own.
libraries = [os.path.join(config.build_dir, "lib", "libtilegemm_runner.so")] + [
    os.path.join(config.llvm_library_dir, f"libmlir_{name}_utils.so")
    for name in ("runner", "c_runner")
]

config.substitutions += [
    ("%run", f"mlir-runner --entry-point-result=void --shared-libs={','.join(libraries)}"),
    ("%python", config.python),
    ("%root", os.path.dirname(config.test_source_root)),
    ("%build", config.build_dir),
]
