#include "bench/output/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace cli {
namespace {

using Column = std::vector<std::string>;

Column axis_column(const Series& series) {
  Column cells{"", "", printable(series.axis)};
  for (const Point& point : series.points) cells.push_back(series.label(point.at));
  return cells;
}

Column figure_column(const Series& series, std::size_t index) {
  Column cells{printable(series.name), printable(series.columns[index]), printable(series.unit)};
  for (const Point& point : series.points) cells.push_back(format_figure(point.values[index]));
  return cells;
}

std::string side_by_side(const std::vector<Column>& columns) {
  Column lines(columns.front().size());
  for (const Column& cells : columns) {
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t row = 0; row < lines.size(); ++row)
      lines[row] += fmt::format("  {:>{}}", cells[row], width);
  }
  return fmt::format("\n{}\n", fmt::join(lines, "\n"));
}

}  // namespace

std::string summary_of(const Results& results) {
  return printable(fmt::format("Sennit {} over {}, {} {}, {}, {} s a point", results.sennit, results.link,
                               results.hosts.size() > 1 ? "from" : "on", fmt::join(results.hosts, " to "),
                               results.date, results.seconds));
}

std::string table_of(const Results& results) {
  std::vector<std::vector<Column>> tables;
  for (const Series& series : results.series) {
    const Column axis = axis_column(series);
    if (tables.empty() || tables.back().front() != axis) tables.push_back({axis});
    for (std::size_t index = 0; index < series.columns.size(); ++index) {
      tables.back().push_back(figure_column(series, index));
    }
  }
  std::string text = summary_of(results) + '\n';
  for (const std::string& note : results.notes) text += fmt::format("Note: {}\n", printable(note));
  for (const auto& table : tables) text += side_by_side(table);
  return text;
}

}  // namespace cli
