# What `sennit bench` measures with. The programs in bench/ use it too, so that peers run the same patterns.
add_library(sennit_measure STATIC cache_line.cpp control.cpp pages.cpp payload.cpp pinning.cpp timing.cpp)
target_include_directories(sennit_measure PUBLIC ..)
target_compile_features(sennit_measure PUBLIC cxx_std_20)
target_link_libraries(sennit_measure PUBLIC sennit_warnings)
