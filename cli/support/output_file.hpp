#pragma once

#include <filesystem>
#include <string_view>

namespace cli {

/// A file that is written whole or not at all. The path "-" is standard output.
class OutputFile {
 public:
  /// Throws a Failure if the path cannot be written, so that no work is wasted. It changes nothing.
  explicit OutputFile(const std::filesystem::path& path);

  void write(std::string_view text) const;

 private:
  [[nodiscard]] bool in_place() const;
  [[noreturn]] void refuse(std::string_view reason) const;

  std::filesystem::path path_;
};

}  // namespace cli
