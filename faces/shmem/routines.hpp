#pragma once

// All that the generated routines call.

#include <pshmem.h>

#include <cstring>

#include "collective/collectives.hpp"
#include "collective/reductions.hpp"
#include "collective/teams.hpp"
#include "memory/heap.hpp"
#include "memory/locks.hpp"
#include "memory/waits.hpp"
#include "setup/fork.hpp"
#include "setup/life.hpp"
