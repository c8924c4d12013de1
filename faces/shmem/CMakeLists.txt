# The build tree has the headers in one place, as an installation does.
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
foreach(header shmem.h shmemx.h mpp/shmem.h mpp/shmemx.h
               shmemx_collective.hpp shmemx_copy.hpp shmemx_device.hpp shmemx_issue.hpp shmemx_nic.hpp
               shmemx_platform.hpp shmemx_ring.hpp shmemx_stream.hpp)
  configure_file(include/${header} ${headers}/${header} COPYONLY)
endforeach()
# Now and not in the build, so that tools that only configure find them too.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS generator/generate.py generator/table.py)
execute_process(
  COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/generator/generate.py ${CMAKE_CURRENT_BINARY_DIR}
  COMMAND_ERROR_IS_FATAL ANY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT SENNIT_WITH_PMIX)
  list(FILTER sources EXCLUDE REGEX /launch/pmix.cpp$)
endif()
add_library(sennit_shmem_core OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/routines.cpp)
# Its 1,800 functions only pass their arguments on, and take long to optimize.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/routines.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-Wno-unused-parameter;-Wno-pedantic;-fno-sanitize=all;$<$<CONFIG:Release>:-O2>")
target_include_directories(sennit_shmem_core PUBLIC ${headers} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
if(SENNIT_WITH_PMIX)
  target_include_directories(sennit_shmem_core SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
else()
  target_compile_definitions(sennit_shmem_core PRIVATE SENNIT_WITHOUT_PMIX)
endif()
target_compile_options(sennit_shmem_core PRIVATE -fno-semantic-interposition -fno-plt)
target_link_libraries(sennit_shmem_core PRIVATE fmt::fmt-header-only sennit_warnings)

add_library(sennit-shmem SHARED)
add_library(sennit::shmem ALIAS sennit-shmem)
target_link_libraries(sennit-shmem PRIVATE sennit_shmem_core sennit Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(sennit-shmem INTERFACE $<BUILD_INTERFACE:${headers}>)
target_link_options(sennit-shmem PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(sennit-shmem PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${sennit_soversion} INSTALL_RPATH $ORIGIN EXPORT_NAME shmem
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(write_wrappers directory TO_LIBRARY TO_HEADERS)
  foreach(name sennit-oshcc sennit-oshc++)
    configure_file(sennit-oshcc.in ${directory}/${name} @ONLY)
  endforeach()
endfunction()
write_wrappers(${PROJECT_BINARY_DIR}/bin ../lib ../faces/shmem/include)
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR}/sennit/shmem)
write_wrappers(${CMAKE_CURRENT_BINARY_DIR}/installed ${to_library} ${to_headers})

install(TARGETS sennit-shmem EXPORT sennit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sennit/shmem)
install(DIRECTORY ${headers}/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sennit/shmem)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/installed/sennit-oshcc ${CMAKE_CURRENT_BINARY_DIR}/installed/sennit-oshc++ TYPE BIN)
