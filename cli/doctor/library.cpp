#include "doctor/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "apart.hpp"
#include "run/variables.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

/// Only loading it tells where the loader would find it.
std::string found_by_loader(const std::string& name) {
  const auto load = [&](const Apart::Say& say) {
    const link_map* map = nullptr;
    void* handle = dlopen(name.c_str(), RTLD_LAZY);
    say(handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name
                                                                                            : "");
  };
  return Apart(std::chrono::seconds(10), load).hear("repair or remove " + name);
}

}  // namespace

Library::Library(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL)) {
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

void* Library::address_of(const char* name, const char* version) const {
  void* address = version != nullptr ? dlvsym(handle_, name, version) : dlsym(handle_, name);
  if (address == nullptr) throw std::runtime_error(dlerror());
  return address;
}

std::vector<std::string> locate_libraries(const std::vector<std::string>& names) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  const auto consider = [&](const fs::path& file) {
    std::error_code absent;
    const fs::path real = fs::canonical(file, absent);
    if (!absent && std::ranges::count(files, real.string()) == 0) files.push_back(real);
  };
  for (const std::string& name : names) {
    for (const fs::path bin : split(environment("PATH"), ':')) {
      // What is in the working directory is not to be run unasked.
      if (!bin.is_absolute()) continue;
      for (const char* directory : {"../lib", "../lib64"}) consider(bin / directory / name);
    }
    consider(found_by_loader(name));
  }
  return files;
}

}  // namespace cli
