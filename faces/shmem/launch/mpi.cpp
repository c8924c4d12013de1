#include "launch/mpi.hpp"

#include <dlfcn.h>
#include <link.h>

#include <charconv>
#include <string>
#include <vector>

namespace sennit::shmem {

void* find_loaded(const char* symbol) {
  std::vector<std::string> names;
  const auto visit = [](dl_phdr_info* object, std::size_t, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(visit, &names);
  for (const std::string& name : names) {
    void* const library = dlopen(name.empty() ? nullptr : name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    void* const found = dlsym(library, symbol);
    dlclose(library);
    if (found != nullptr) return found;
  }
  return nullptr;
}

bool has_mpi_started() {
  int started = 0;
  if (auto* const query = reinterpret_cast<int (*)(int*)>(find_loaded("PMPI_Initialized"))) query(&started);
  return started != 0;
}

int open_mpi_version() {
  auto* const query = reinterpret_cast<int (*)(char*, int*)>(find_loaded("PMPI_Get_library_version"));
  if (query == nullptr) return 0;
  // MPI_MAX_LIBRARY_VERSION_STRING is at most 8,192 in the MPIs that exist.
  std::string text(1 << 16, '\0');
  int length = 0;
  query(text.data(), &length);
  constexpr std::string_view brand = "Open MPI v";
  int version = 0;
  if (text.starts_with(brand)) std::from_chars(&text[brand.size()], &text.back(), version);
  return version;
}

}  // namespace sennit::shmem
