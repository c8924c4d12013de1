#include "bench/output/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/failure.hpp"

namespace cli {

// These member names are the file format. Add only members that a reader can do without.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Point, at, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Series, name, description, axis, unit, columns, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Results, sennit, date, hosts, link, seconds, notes, series)

namespace {

constexpr const char* kFormat = "sennit-bench";
constexpr int kFormatVersion = 1;

bool well_formed(const Series& series) {
  const auto fits = [&](const Point& point) {
    return point.at <= std::uint64_t{1} << 53 && point.values.size() == series.columns.size() &&
           std::ranges::all_of(point.values, [](double value) { return value >= 0 && value < 1e18; });
  };
  return !series.columns.empty() && !series.points.empty() && std::ranges::all_of(series.points, fits) &&
         std::ranges::adjacent_find(series.points, std::greater_equal(), &Point::at) == series.points.end();
}

}  // namespace

std::string json_of(const Results& results) {
  nlohmann::json json = results;
  json["format"] = kFormat;
  json["version"] = kFormatVersion;
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

Results load_results(const std::filesystem::path& path) {
  const auto refusal = [&](std::string_view why) {
    return Failure(Exit::bad_input, fmt::format("{} {}", path.string(), why));
  };
  std::ifstream file(path);
  file.peek();
  if (file.fail()) throw refusal(fmt::format("cannot be read: {}", std::strerror(errno)));
  try {
    const nlohmann::json json = nlohmann::json::parse(file);
    if (!json.contains("format") || json["format"] != kFormat)
      throw refusal("is not from `sennit bench --json`");
    const auto version = json.at("version").get<double>();
    if (version > kFormatVersion) {
      throw refusal(fmt::format("has format version {}, and this release reads up to {}. Use a newer Sennit",
                                version, kFormatVersion));
    }
    if (version != kFormatVersion) throw refusal("is damaged: there is no such format version");
    auto results = json.get<Results>();
    for (const Series& series : results.series) {
      if (well_formed(series)) continue;
      throw refusal(fmt::format("is damaged: '{}' has figures that are missing, out of range or out of order",
                                series.name));
    }
    return results;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw refusal(fmt::format("is damaged, or is not JSON in UTF-8:{}", what.substr(what.find(']') + 1)));
  }
}

}  // namespace cli
