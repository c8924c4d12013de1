// Checks that this is the Open MPI for which the components were built, and offers them to it.

#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "loader.h"
#include "open_mpi.h"

// After open_mpi.h.
#include <ompi/mca/pml/base/base.h>
#include <opal/mca/base/mca_base_component_repository.h>

_Static_assert(sizeof(struct component_head) == sizeof(mca_base_component_t) &&
                   offsetof(struct component_head, name) ==
                       offsetof(mca_base_component_t, mca_component_name) &&
                   offsetof(struct component_head, open) ==
                       offsetof(mca_base_component_t, mca_open_component),
               "the loader's idea of a component must be Open MPI's");

#define HAS_OUR_SIZE(type) (OBJ_CLASS(type)->cls_sizeof == sizeof(type))

EXPORTED install_function sennit_openmpi_install;

const char* sennit_openmpi_install(const char* library, const char* folder) {
  // The layout of Open MPI's structs depends on how it was configured, as well as on its version.
  if (strstr(library, "package: " OPAL_PACKAGE_STRING ",") == NULL || !HAS_OUR_SIZE(ompi_communicator_t) ||
      !HAS_OUR_SIZE(ompi_request_t) || !HAS_OUR_SIZE(ompi_datatype_t) || !HAS_OUR_SIZE(ompi_proc_t) ||
      !HAS_OUR_SIZE(opal_convertor_t))
    return "Sennit's components were built for another build of that version";
  if (mca_base_framework_is_registered(&ompi_pml_base_framework))
    return "MPI_T was started before MPI, and has fixed the list of components";
  const char* osc = getenv("OMPI_MCA_osc");
  if (PEER_SLOT == OMPI_PROC_ENDPOINT_TAG_BML && osc != NULL && strcmp(osc, "^ucx") != 0 &&
      strstr(osc, "sennit") == NULL)
    return "the osc that was chosen may use a btl, which in this build it cannot beside the components";
#if defined(OPAL_ROCM_SUPPORT) && OPAL_ROCM_SUPPORT
  if (access("/dev/kfd", F_OK) == 0)
    return "it takes AMD's GPU buffers on this host, which the components do not";
#endif
#if defined(OPAL_ENABLE_FT_MPI) && OPAL_ENABLE_FT_MPI
  if (ompi_ftmpi_enabled) return "its fault tolerance is on, which the components do not have";
#endif
  return mca_base_component_repository_add(folder) == OPAL_SUCCESS ? NULL
                                                                   : "it cannot read the components' folder";
}
