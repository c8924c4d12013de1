// The frame for the fragments of docs/gpu.md. It is compiled and never run, which would take a GPU.

#include <shmemx.h>

#include "gpu/calls-from-kernels"

void launch(size_t heap_size, size_t size, int neighbour) {
#include "gpu/calls-from-kernels-2"
}
