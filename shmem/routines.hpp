#pragma once

// All that the generated routines call.

#include <pshmem.h>

#include <cstring>

#include "collectives.hpp"
#include "heap.hpp"
#include "life.hpp"
#include "locks.hpp"
#include "reductions.hpp"
#include "teams.hpp"
#include "waits.hpp"
