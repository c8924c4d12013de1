#include "launch/mpi.hpp"

#include <dlfcn.h>
#include <link.h>

#include <charconv>
#include <cstdlib>
#include <string>
#include <vector>

namespace sennit::shmem {
namespace {

/// It looks in each loaded library, since Python loads its modules' libraries privately. Null if none has it.
template <typename Function>
Function* find_loaded(const char* symbol) {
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
    if (found != nullptr) return reinterpret_cast<Function*>(found);
  }
  return nullptr;
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

}  // namespace

bool has_mpi_started() {
  int started = 0;
  if (auto* const query = find_loaded<int(int*)>("PMPI_Initialized")) query(&started);
  return started != 0;
}

int open_mpi_version() {
  auto* const query = find_loaded<int(char*, int*)>("PMPI_Get_library_version");
  if (query == nullptr) {
    const char* const launchers = std::getenv("OMPI_VERSION");
    return launchers != nullptr ? leading_number(launchers) : 0;
  }
  // MPI_MAX_LIBRARY_VERSION_STRING is at most 8,192 in the MPIs that exist.
  std::string text(1 << 16, '\0');
  int length = 0;
  query(text.data(), &length);
  constexpr std::string_view brand = "Open MPI v";
  return text.starts_with(brand) ? leading_number(std::string_view(text).substr(brand.size())) : 0;
}

}  // namespace sennit::shmem
