#pragma once

// Other people's libraries, as a user's program would find them.

#include <string>
#include <vector>

namespace cli {

/// A library that stays loaded, and so is for a process that is Apart.
class Library {
 public:
  /// Throws std::runtime_error.
  explicit Library(const std::string& file);

  /// Throws std::runtime_error.
  template <typename Function>
  Function* find(const char* name, const char* version = nullptr) const {
    return reinterpret_cast<Function*>(address_of(name, version));
  }

 private:
  void* address_of(const char* name, const char* version) const;

  void* handle_;
};

/// The files with those names beside a directory in PATH, or in the loader's search path, each once.
std::vector<std::string> locate_libraries(const std::vector<std::string>& names);

}  // namespace cli
