#include "bench/output/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/output/markup.hpp"

namespace cli {
namespace {

constexpr double kWidth = 520, kHeight = 300;
constexpr double kLeft = 64, kRight = 500, kTop = 34, kBottom = 254;
constexpr double kInset = 18;
constexpr double kLabelWidth = 54;
// Told apart with any common kind of colour blindness.
constexpr std::array kColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7"};

/// The vertical axis: linear from zero, or by powers of ten where that would flatten the low figures.
class Scale {
 public:
  explicit Scale(const Series& series) {
    constexpr double kSmallest = 1e-9;
    double low = HUGE_VAL;
    double high = kSmallest;
    for (const Point& point : series.points) {
      low = std::min(low, std::ranges::min(point.values));
      high = std::max(high, std::ranges::max(point.values));
    }
    // A bandwidth is read for its peak, and its lowest figures say only that the messages were small.
    logarithmic_ = low > kSmallest && high > 30 * low && series.unit != "GB/s";
    double step = std::pow(10, std::floor(std::log10(logarithmic_ ? low : high)));
    if (!logarithmic_) step *= high / step <= 1.5 ? 0.2 : high / step <= 3 ? 0.5 : high / step <= 6 ? 1 : 2;
    ticks_ = {logarithmic_ ? step : 0};
    while (ticks_.back() < high) ticks_.push_back(logarithmic_ ? ticks_.back() * 10 : ticks_.back() + step);
  }

  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }
  [[nodiscard]] double y_of(double value) const {
    const double share = logarithmic_
                             ? std::log(value / ticks_.front()) / std::log(ticks_.back() / ticks_.front())
                             : value / ticks_.back();
    return std::lerp(kBottom, kTop, share);
  }

 private:
  bool logarithmic_;
  std::vector<double> ticks_;
};

double x_of(const Series& series, const Point& point) {
  const auto place = [](const Point& of) { return std::log(std::max(static_cast<double>(of.at), 0.5)); };
  const double first = place(series.points.front());
  const double span = place(series.points.back()) - first;
  return std::lerp(kLeft + kInset, kRight - kInset, span > 0 ? (place(point) - first) / span : 0.5);
}

std::string svg_text(double x, double y, std::string_view anchor, std::string_view text,
                     std::string_view colour = "#444") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", x, y, anchor,
                     colour, escaped(text));
}

std::string axes_of(const Series& series, const Scale& scale) {
  std::string svg = svg_text(kLeft - 6, kTop - 16, "end", series.unit) +
                    svg_text((kLeft + kRight) / 2, kHeight - 8, "middle", series.axis);
  for (const double tick : scale.ticks()) {
    const double y = scale.y_of(tick);
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>", kLeft, y, kRight);
    svg += svg_text(kLeft - 6, y + 4, "end", fmt::format("{:g}", tick));
  }
  double free_from = 0;
  for (const Point& point : series.points) {
    const double x = x_of(series, point);
    if (x < free_from) continue;
    free_from = x + kLabelWidth;
    svg += fmt::format("<path d='M{:.1f} {}v5' stroke='#888'/>", x, kBottom);
    svg += svg_text(x, kBottom + 18, "middle", series.label(point.at));
  }
  return svg;
}

std::string line_of(const Series& series, const Scale& scale, std::size_t column) {
  const char* colour = kColours[column % kColours.size()];
  std::string corners;
  std::string dots;
  for (const Point& point : series.points) {
    const double x = x_of(series, point);
    const double y = scale.y_of(point.values[column]);
    corners += fmt::format("{:.1f},{:.1f} ", x, y);
    dots += fmt::format(
        "<circle cx='{:.1f}' cy='{:.1f}' r='3.5' fill='{}'><title>{}: {} {}</title></circle>\n", x, y, colour,
        series.label(point.at), format_figure(point.values[column]), escaped(series.unit));
  }
  const double legend_x = kRight - 70 * static_cast<double>(series.columns.size() - 1 - column);
  return fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n", corners, colour) +
         dots + svg_text(legend_x, kTop - 16, "end", "● " + series.columns[column], colour);
}

}  // namespace

std::string plot_of(const Series& series) {
  const Scale scale(series);
  std::string svg = fmt::format(
      "<svg viewBox='0 0 {} {}' role='img' aria-label='{}' font-family='sans-serif' font-size='12'>\n",
      kWidth, kHeight, escaped(series.name));
  svg += axes_of(series, scale);
  for (std::size_t column = 0; column < series.columns.size(); ++column)
    svg += line_of(series, scale, column);
  return svg + "</svg>\n";
}

}  // namespace cli
