#pragma once

// Open MPI 5.0 does not install this header, which its others include.

#include <sched.h>

static inline void opal_thread_yield(void) { sched_yield(); }
