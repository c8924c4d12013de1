# The package, laid out in python/ of the build tree as a wheel has it, so that PYTHONPATH finds it there.
set(package ${PROJECT_BINARY_DIR}/python/sennit)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(sennit-python NB_DOMAIN sennit NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(sennit-python PRIVATE sennit sennit_warnings fmt::fmt-header-only)
set_target_properties(sennit-python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  INSTALL_RPATH $ORIGIN/prefix/${CMAKE_INSTALL_LIBDIR})
# A RUNPATH would hide the interpreter's RPATH. Under conda, that would load the system's older libstdc++, and break
# the packages that are imported later.
target_link_options(sennit-python PRIVATE LINKER:--disable-new-dtags)
target_compile_options(sennit-python PRIVATE $<$<CONFIG:Release>:-O2>)

if(SKBUILD)
  install(TARGETS sennit-python LIBRARY DESTINATION ${SKBUILD_PLATLIB_DIR}/sennit)
  return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sennit CONFIGURE_DEPENDS sennit/*)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sennit/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR} ${package}/prefix SYMBOLIC)

# PyTorch and Dask find their backends by these, which only pip would otherwise write.
file(READ ${PROJECT_SOURCE_DIR}/pyproject.toml project)
string(REGEX MATCHALL "entry-points\\.\"[^\n]*\n[^\n]*\n" entry_points "${project}")
string(REGEX REPLACE "entry-points\\." "[" entry_points "${entry_points}")
string(REGEX REPLACE "[\";]" "" entry_points "${entry_points}")
file(WRITE ${package}-${PROJECT_VERSION}.dist-info/entry_points.txt "${entry_points}")
file(WRITE ${package}-${PROJECT_VERSION}.dist-info/METADATA "Name: sennit\nVersion: ${PROJECT_VERSION}\n")
