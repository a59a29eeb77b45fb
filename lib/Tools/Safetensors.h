// Reads and writes safetensors files. Opening one reads only its header.
#pragma once

#include "HostMemory.h"

#include <filesystem>
#include <map>
#include <vector>

namespace tilegemm {

/// Closes its descriptor when the last tensor that lies in it is gone.
struct OpenFile {
  OpenFile(std::string name, int descriptor) : name(std::move(name)), descriptor(descriptor) {}
  OpenFile(const OpenFile &) = delete;
  OpenFile &operator=(const OpenFile &) = delete;
  ~OpenFile();

  std::string name;
  int descriptor;
};

/// A dense tensor whose bytes lie in one or more files.
struct StoredTensor {
  struct Piece {
    std::shared_ptr<OpenFile> file;
    int64_t offset = 0;
    int64_t bytes = 0;
    int64_t copies = 1; ///< That follow each other in the tensor.
  };

  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<Piece> pieces;
  TileGemmOrder order = TileGemmOrderPlain; ///< Another if the stored shape told of it.
  bool isTransposed = false; ///< The pieces have the last two axes the other way round.
  bool isReciprocal = false; ///< Its values are one over the pieces' F32 values.

  int64_t bytes() const;

  /// Swaps the last two axes of a stack of matrices. Any other tensor stays as it is.
  void transpose();

  /// `to` holds `bytes()` zeros.
  Result<> readInto(char *to) const;

  /// Maps the bytes where they lie together at a multiple of 16, and otherwise copies them.
  Result<> loadInto(HostTensor &tensor) const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

struct SafetensorsFile {
  StoredTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// Refuses what the safetensors library refuses, except a dtype that is newer than this code.
Result<SafetensorsFile> openSafetensors(const std::filesystem::path &path);

/// Whether the file starts as a safetensors file does, even if it is cut short.
bool looksLikeSafetensors(const std::filesystem::path &path);

/// The type that a safetensors dtype names. U8 names none: its meaning depends on the tensor.
std::optional<ElementType> typeOfDtype(std::string_view dtype);

/// The dtypes that hold these types, for a message.
std::string dtypesOf(std::span<const ElementType> types);

/// The tensor without its data. U8 holds pairs of E2M1 if `bytesArePairs`, and otherwise E8M0.
Result<Tensor> viewOf(const std::string &name, const StoredTensor &stored, bool bytesArePairs);

/// Gives `view` the order that the file's metadata states for the tensor `name`, if it states one.
Result<> applyStatedOrder(const SafetensorsFile &file, const std::string &name, Tensor &view);

/// A whole file, in which each string is a tensor of U8.
std::string safetensorsOfBytes(const std::map<std::string, std::string> &strings);

/// Rows may have gaps between them. E2M1 is written as U8, which every library can read.
Result<> writeSafetensors(const std::filesystem::path &path, const HostTensors &tensors);

/// The file that holds each tensor, from a sharded checkpoint's index.
Result<std::map<std::string, std::string>> readShardIndex(const std::filesystem::path &path);

} // namespace tilegemm
