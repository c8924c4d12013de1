// The same check, with real kernels.
#include "device_check.cpp"
