import os

import lit.formats
from lit.TestingConfig import SubstituteCaptures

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

config.substitutions += [
    ("%python", config.python),
    ("%root", os.path.dirname(config.test_source_root)),
    ("%build", config.build_dir),
]

# `%before(PASS, TARGET, CONFIG)` gives the flags of the passes that come before PASS.
passes = [
    "gemm-outline-kernels",
    "convert-gemm-to-tile",
    "tile-attach-target=target=%{target}",
    "tile-place-scales",
    "tile-cut-products",
    "tile-stage-operands",
    "tile-pipeline",
    "tile-join-copies",
    "tile-insert-waits",
    "tile-lower-work",
    "tile-allocate-shared",
    "gemm-attach-manifest",
    "tile-distribute",
    "tile-tidy",
    "tile-interleave",
]
for index, name in enumerate(passes):
    flags = " ".join(f"--{earlier}" for earlier in passes[:index]).replace("%{target}", r"\1")
    select = r"--gemm-select-config='target=\1 config=\2'"
    pattern = rf"%before\({name}, *(\w+), *(\w+)\)"
    config.substitutions.append((pattern, SubstituteCaptures(f"{select} {flags}")))
config.substitutions += [
    ("%grouped", os.path.join(config.test_source_root, "..", "examples", "grouped_matmul.mlir")),
    ("%inputs", os.path.join(config.test_source_root, "Inputs")),
]
