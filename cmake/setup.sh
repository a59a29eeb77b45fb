# shellcheck shell=bash
# Finds or installs the toolchain and the Python tools. Sourced by ./dev, which sets $root and $venv.

toolchain=$root/.toolchain
conda_packages=(mlir=22.1 llvmdev=22.1 lld=22.1 clang=22.1 clangxx=22.1 clang-tools=22.1 cmake ninja
  ccache gtest gmock cpp-expected nlohmann_json cli11 zlib zstd libxml2-devel python=3.12)

say() { printf '==> %s\n' "$*"; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
have() { command -v "$1" >/dev/null; }

holds_mlir_22() {
  [[ -f $1/lib/cmake/mlir/MLIRConfig.cmake ]] &&
    grep -qs '^set(LLVM_VERSION_MAJOR 22)' "$1/lib/cmake/llvm/LLVMConfig.cmake"
}

# Sets $llvm, $cc, $cxx and $python, each empty if nothing fits.
find_toolchain() {
  local candidate
  llvm="" cc="" cxx="" python=""
  for candidate in "${TILEGEMM_LLVM_ROOT:-}" "$toolchain" /usr/lib/llvm-22 "${CONDA_PREFIX:-}" \
    "$(llvm-config --prefix 2>/dev/null || true)"; do
    if [[ -n $candidate ]] && holds_mlir_22 "$candidate"; then
      llvm=$candidate
      PATH=$llvm/bin:$llvm/libexec/llvm:$PATH
      break
    fi
  done
  # Clang is preferred: its precompiled headers make the build several times faster.
  if [[ -n ${CXX:-} ]]; then
    cc=${CC:-cc} cxx=$CXX
  elif [[ -n $llvm && -x $llvm/bin/clang++ ]]; then
    cc=$llvm/bin/clang cxx=$llvm/bin/clang++
  elif [[ -n $llvm && $llvm != /usr/lib/llvm-22 ]] && have c++; then
    cc=cc cxx=c++
  fi
  for candidate in python3 python3.{14,13,12,11} /usr/bin/python3; do
    if "$candidate" -c 'import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 11)
os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
      python=$candidate
      break
    fi
  done
}

have_header() {
  [[ -n $cxx ]] && printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "$cxx" -I"$llvm/include" -E -x c++ - &>/dev/null
}

# Sets $missing to the Debian names of what is not there.
find_missing() {
  find_toolchain
  missing=()
  [[ -n $llvm && -x $llvm/bin/mlir-tblgen ]] || missing+=(libmlir-22-dev mlir-22-tools llvm-22-dev)
  [[ -n $llvm && -f $llvm/lib/cmake/lld/LLDConfig.cmake ]] && have ld.lld ||
    missing+=(lld-22 liblld-22-dev)
  [[ -n $llvm ]] && have FileCheck || missing+=(llvm-22-tools)
  [[ -n $cxx ]] || missing+=(clang-22 g++)
  [[ -n $python ]] || missing+=(python3 python3-venv python3-dev)
  have cmake || missing+=(cmake)
  have ninja || missing+=(ninja-build)
  have_header gtest/gtest.h || missing+=(libgtest-dev)
  have_header gmock/gmock.h || missing+=(libgmock-dev)
  have_header tl/expected.hpp || missing+=(libexpected-dev)
  have_header nlohmann/json.hpp || missing+=(nlohmann-json3-dev)
  have_header CLI/CLI.hpp || missing+=(libcli11-dev)
  if [[ ${1:-} == with-linters ]]; then
    [[ $(clang-format --version 2>/dev/null) == *"version 22"* ]] || missing+=(clang-format-22)
    [[ $(clang-tidy --version 2>/dev/null) == *"version 22"* ]] || missing+=(clang-tidy-22)
    have git || missing+=(git)
  fi
}

install_with_apt() {
  have apt-get || return 1
  local as_root=()
  if ((EUID != 0)); then
    have sudo || return 1
    as_root=(sudo)
    [[ -t 0 ]] || as_root+=(--non-interactive)
  fi
  say "Installing with apt: ${missing[*]}"
  # One unreachable source fails the update but need not stop the install.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq "${missing[@]}" ccache
}

install_with_conda() {
  local client
  for client in micromamba mamba conda; do
    if have "$client"; then
      say "Installing conda-forge's toolchain into $toolchain"
      "$client" create -y -p "$toolchain" --override-channels -c conda-forge "${conda_packages[@]}"
      return
    fi
  done
  return 1
}

set_up_toolchain() {
  if [[ -n ${TILEGEMM_LLVM_ROOT:-} ]] && ! holds_mlir_22 "$TILEGEMM_LLVM_ROOT"; then
    die "TILEGEMM_LLVM_ROOT is '$TILEGEMM_LLVM_ROOT', which has no lib/cmake/mlir of version 22"
  fi
  local install
  find_missing "$@"
  for install in install_with_apt install_with_conda; do
    ((${#missing[@]})) || return 0
    if "$install"; then find_missing "$@"; fi
  done
  ((${#missing[@]} == 0)) || die "could not install the toolchain. Do one of these, then try again:
  - Debian 12 or later:  sudo apt-get install ${missing[*]}
  - Any Linux:           micromamba create -p $toolchain -c conda-forge ${conda_packages[*]}
  - Set TILEGEMM_LLVM_ROOT to an LLVM, MLIR and LLD 22 that has its shared libraries and FileCheck,
    and install CMake, Ninja, Python 3.11, GoogleTest, tl::expected, nlohmann_json and CLI11."
}

# Installs one requirements file, unless the same pins were installed before.
set_up_python() {
  local stamp=$venv/.installed-$1
  cat requirements*.txt | cmp -s - "$stamp" && return
  say "Installing $1 into $venv"
  [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check -r "$1"
  cat requirements*.txt >"$stamp"
}
