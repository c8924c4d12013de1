#pragma once

#include <dlfcn.h>

#include <string>

namespace sennit::shmem {

/// One that only some jobs need. It is never unloaded.
class Library {
 public:
  explicit Library(const char* name, int scope = RTLD_LOCAL) : handle_(dlopen(name, RTLD_NOW | scope)) {
    if (handle_ == nullptr) failure = dlerror();
  }

  template <typename Function>
  Library& find(Function*& function, const char* name) {
    if (handle_ != nullptr && (function = reinterpret_cast<Function*>(dlsym(handle_, name))) == nullptr)
      failure = dlerror();
    return *this;
  }

  std::string failure;  ///< Blank if all has been found.

 private:
  void* handle_;
};

}  // namespace sennit::shmem
