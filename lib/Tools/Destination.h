// What an output path on a command line stands for.
#pragma once

#include <filesystem>
#include <optional>

namespace tilegemm {

struct Destination {
  /// `-` is standard output.
  explicit Destination(const std::filesystem::path &given);

  bool isStandardOutput() const;
  /// Whether writing to one would replace the other, or mix with it.
  bool clashesWith(const Destination &other) const;

  /// Whether writing here would change the file that is read as `input`, under any of its names.
  /// As an input, `-` is standard input.
  bool overwrites(const std::filesystem::path &input) const;

  std::filesystem::path path; ///< Absolute, with its links followed.
  /// A device, a pipe or an open descriptor. It is added to, where a file is replaced.
  bool isStream = false;
  std::optional<int> ownDescriptor; ///< For `/dev/stdout`, `/dev/fd/3` and the like.
};

} // namespace tilegemm
