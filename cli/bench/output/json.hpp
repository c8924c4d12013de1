#pragma once

#include <filesystem>
#include <string>

#include "bench/results.hpp"

namespace cli {

std::string json_of(const Results& results);

/// Reads what json_of() gave, in this or any earlier release. Else throws a Failure that says why not.
Results load_results(const std::filesystem::path& path);

}  // namespace cli
