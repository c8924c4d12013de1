#pragma once

#include <dlfcn.h>

#include <string>

namespace sennit::detail {

/// A library that only some machines have. It is never unloaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) { handle_ = check(dlopen(name, RTLD_NOW | RTLD_LOCAL)); }

  template <typename Function>
  void find(Function*& function, const char* name, const char* version = nullptr) {
    if (handle_ == nullptr) return;
    function = reinterpret_cast<Function*>(
        check(version != nullptr ? dlvsym(handle_, name, version) : dlsym(handle_, name)));
  }
  /// Blank if the library and all that was asked of it have been found.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  void* check(void* found) {
    if (const char* why = found == nullptr ? dlerror() : nullptr) failure_ = why;
    return found;
  }

  void* handle_ = nullptr;
  std::string failure_;
};

}  // namespace sennit::detail
