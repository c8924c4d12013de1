// A component of the `hook` framework, which Open MPI opens before it chooses any transport. It uses none of
// Open MPI's headers, so any version can load it, and it loads Sennit's other components only into the one
// for which they were built.

#include "loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sennit/sennit.h"

static int open_loader(void);

__attribute__((visibility("default"))) struct {
  struct component_head head;
  char hooks[256];  // It has none.
} mca_hook_sennit_component = {.head = {.mca_version = {2, 1, 0},
                                        .project = "ompi",
                                        .framework = "hook",
                                        .framework_version = {1, 0, 0},
                                        .name = "sennit",
                                        .open = open_loader}};

static bool is_set_to(const char* name, const char* value) {
  const char* present = getenv(name);
  return present != NULL && strcmp(present, value) == 0;
}

static bool is_ours(const char* name, const char* from_sennit_run) {
  return getenv(name) == NULL || is_set_to(name, from_sennit_run);
}

/// Returns why not, or null. `version` gets Open MPI's.
static const char* load_components(char version[static 32]) {
  // A program such as Python loads libmpi for itself alone.
  void* mpi = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
  int (*ask)(char*, int*) = NULL;
  *(void**)&ask = dlsym(mpi != NULL ? mpi : RTLD_DEFAULT, "PMPI_Get_library_version");
  char library[1024] = "";
  int length = 0;
  if (ask != NULL) ask(library, &length);
  if (mpi != NULL) dlclose(mpi);

  Dl_info self;
  if (sscanf(library, "Open MPI v%31[0-9.]", version) != 1 || dladdr(&mca_hook_sennit_component, &self) == 0)
    return "its version is not known";
  char folder[PATH_MAX];
  char file[PATH_MAX + 32];
  snprintf(folder, sizeof folder, "%.*s/%s", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
           self.dli_fname, version);
  snprintf(file, sizeof file, "%s/mca_pml_sennit.so", folder);
  if (access(file, F_OK) != 0) return "Sennit's components were not built for it";
  void* components = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (components == NULL) return dlerror();
  install_function* install = NULL;
  *(void**)&install = dlsym(components, "sennit_openmpi_install");
  return install != NULL ? install(library, folder) : "Sennit is not installed whole";
}

static int open_loader(void) {
  enum { not_available = -16 };  // Open MPI then drops this component, without a word.
  // A transport that the user has chosen stays.
  if (!is_ours("OMPI_MCA_pml", "^ucx") && !is_set_to("OMPI_MCA_pml", "sennit")) return not_available;
  char version[32] = "";
  const char* obstacle = load_components(version);
  if (obstacle == NULL) {
    setenv("OMPI_MCA_pml", "sennit", 1);
    if (is_ours("OMPI_MCA_osc", "^ucx")) {
      setenv("OMPI_MCA_osc", "sm,sennit", 1);
      // The btls would only slow each poll.
      if (is_ours("OMPI_MCA_btl", "self,ofi")) setenv("OMPI_MCA_btl", "self", 1);
    }
  } else if (is_ours("PMIX_RANK", "0") && getenv("OMPI_MCA_hook_sennit_quiet") == NULL) {
    char line[1024];
    snprintf(
        line, sizeof line,
        "Open MPI %s will use Sennit's libfabric provider, which is slower than its components, because %s. "
        "docs/install.md says how to build them",
        version, obstacle);
    sennit_log(SENNIT_LOG_WARN, line);
  }
  return not_available;
}
