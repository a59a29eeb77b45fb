// The tools' output: files that appear whole or not at all, and streams.
#pragma once

#include "Destination.h"
#include "tilegemm/Support/Result.h"

namespace tilegemm {

/// Writes beside the file and renames on `commit`, so a failure leaves an existing file as it was.
/// A stream is written at once, after what it already holds.
class OutputFile {
public:
  explicit OutputFile(const std::filesystem::path &path) : name(path), destination(path) {}
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Fails now if writing is bound to fail later. Creates nothing.
  static Result<> verifyWritable(const std::filesystem::path &path);

  /// In a file, long runs of zeros become holes.
  Result<> append(std::string_view bytes);
  Result<> appendZeros(int64_t count);
  Result<> commit();

private:
  Result<> open();
  Result<> openTemporary();
  tl::unexpected<Error> failure() const;

  std::filesystem::path name; ///< As the user gave it.
  Destination destination;
  std::filesystem::path temporary; ///< Empty while the file has no name of its own.
  int descriptor = -1;
  int64_t size = 0;
};

Result<> writeOutput(const std::filesystem::path &path, std::string_view bytes);

/// Prints text for people. It goes to standard error if one of `outputs` takes standard output.
Result<> printBeside(std::initializer_list<std::string> outputs, std::string_view text);

} // namespace tilegemm
