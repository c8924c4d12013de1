#pragma once

#include <string>

#include "bench/results.hpp"

namespace cli {

/// One line on where, when and over which link the results were measured.
std::string summary_of(const Results& results);

/// The results as plain text. Neighbouring series that share their points share a table.
std::string table_of(const Results& results);

}  // namespace cli
