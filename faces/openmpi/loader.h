#pragma once

// Between the loader, which suits every Open MPI, and the components, which are built for one.

#include <stdint.h>

/// The start of every component, as it has been since Open MPI 2. install.c checks it against the real one.
struct component_head {
  int mca_version[3];
  char project[16];
  int project_version[3];
  char framework[32];
  int framework_version[3];
  char name[64];
  int version[3];
  int (*open)(void);
  int (*others[3])(void);
  int32_t flags;
  char reserved[28];
};

/// Offers Open MPI the components in `folder`, and returns null. Or else it returns why they cannot serve.
/// `library` is what MPI_Get_library_version gives.
typedef const char* install_function(const char* library, const char* folder);
