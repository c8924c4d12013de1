// conda-forge's MPICH calls sched_yield after every poll, whatever its settings. That costs more than a small
// message on any transport, so between two ranks with a core each it is replaced with nothing.

#include <sched.h>

extern "C" [[gnu::visibility("default")]] int sched_yield() noexcept { return 0; }
