#pragma once

#include <string>

#include "bench/results.hpp"

namespace cli {

/// An SVG element with a line for each column. The series must have a point.
std::string plot_of(const Series& series);

}  // namespace cli
