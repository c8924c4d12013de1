# Compiler settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# A dependency outside the loader's path, as a module or Spack gives, must still be found once Sennit is installed.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

add_library(sennit_warnings INTERFACE)
# In C++, only Clang takes -Wconversion to cover changes of sign. This makes the two compilers agree.
target_compile_options(sennit_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-sign-conversion>
  $<$<BOOL:${SENNIT_WERROR}>:-Werror>)

if(SENNIT_SANITIZE)
  # The vptr check opens a pipe, so it raises false alarms in the tests that run out of descriptors.
  add_compile_options(-fsanitize=${SENNIT_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # ThreadSanitizer does not model fences. The ones here order memory between processes, which it cannot see.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  # The sanitizers' instrumentation gives this warning false alarms. The other builds keep it.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SENNIT_SANITIZE})
endif()

# A parent project that chose neither a build type nor an -O would otherwise get no optimization at all.
set(sennit_implies_release OFF)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
  set(sennit_implies_release ON)
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()

# The small-message path crosses several files, and is fast only when they are optimized as one.
include(CheckIPOSupported)
check_ipo_supported(RESULT SENNIT_HAS_IPO LANGUAGES CXX)
function(sennit_optimize_as_one target)
  if(SENNIT_HAS_IPO AND NOT SENNIT_SANITIZE)
    set_target_properties(${target} PROPERTIES
      INTERPROCEDURAL_OPTIMIZATION_RELEASE ON INTERPROCEDURAL_OPTIMIZATION_RELWITHDEBINFO ON)
    if(sennit_implies_release)
      set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    endif()
  endif()
  # Vectorized struct copies read wide what was just written narrow, which stalls the CPU.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fno-plt -fno-tree-slp-vectorize)
  # Newer GCCs guess the targets of virtual calls, and so would flatten every link into each hot function.
  # That takes GCC 16 many minutes and gigabytes. Where 16.2 thinks that it knows the target, it can be wrong:
  # it has given a ControlChannel's bytes to another Reader's function.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(${target} PRIVATE -fno-devirtualize -fno-devirtualize-speculatively)
    target_link_options(${target} PRIVATE -fno-devirtualize -fno-devirtualize-speculatively)
  endif()
endfunction()
