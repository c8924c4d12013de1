#pragma once

// What a run found. Results describe themselves, so that a report needs no knowledge of the cases.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "support/text.hpp"

namespace cli {

struct Point {
  std::uint64_t at = 0;        ///< The place on the axis.
  std::vector<double> values;  ///< One for each column.
};

/// One case, measured along an axis.
struct Series {
  std::string name;
  std::string description;
  std::string axis;  ///< "size" is in bytes. Any other is a count.
  std::string unit;
  std::vector<std::string> columns;
  std::vector<Point> points;  ///< In ascending order.

  [[nodiscard]] std::string label(std::uint64_t at) const {
    return axis == "size" ? format_size(at) : std::to_string(at);
  }
};

struct Results {
  std::string sennit;  ///< The version that measured.
  std::string date;
  std::vector<std::string> hosts;
  std::string link;
  double seconds = 0;  ///< For each point.
  std::vector<std::string> notes;
  std::vector<Series> series;
};

}  // namespace cli
