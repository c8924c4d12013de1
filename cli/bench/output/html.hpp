#pragma once

#include <string>

#include "bench/results.hpp"

namespace cli {

/// A page of plots that needs no script and no other file.
std::string html_of(const Results& results);

}  // namespace cli
