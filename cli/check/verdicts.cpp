#include "check/verdicts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "check/steps.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

constexpr const char* kBulk = "registered";
constexpr const char* kSlowCure =
    "see that nothing else runs there, and look at the port's error counters, its cable and its PCIe width";

struct TcpRail {
  Nic nic;  ///< The leader's.
  double gigabytes;
};

std::vector<TcpRail> tcp_rails(const std::vector<Survey>& hosts, const Outcome& outcome) {
  std::vector<TcpRail> rails;
  if (outcome.route.link != "tcp" || !outcome.ends[1]["figures"].contains(kBulk)) return rails;
  const auto& interfaces = std::ranges::find(hosts, outcome.route.hosts[0], &Survey::name)->interfaces;
  for (const auto& [ip, rate] : outcome.ends[1]["figures"][kBulk]["rails"].items())
    rails.push_back({interfaces.contains(ip) ? interfaces.at(ip) : Nic{ip}, rate});
  return rails;
}

double nominal_gigabytes(const std::vector<Survey>& hosts, const Outcome& outcome) {
  double gigabits = outcome.route.gigabits;
  for (const TcpRail& rail : tcp_rails(hosts, outcome)) gigabits += rail.nic.gigabits;
  return gigabits / 8;
}

/// The better of the two in the middle, so that one of two can stand out.
double typical(std::vector<double> values, bool more_is_better) {
  std::ranges::sort(values);
  return values[(values.size() - (more_is_better ? 0 : 1)) / 2];
}

bool are_alike(const Route& one, const Route& other) {
  return one.link == other.link && one.port.empty() == other.port.empty() && one.gigabits == other.gigabits;
}

/// Blank unless it is slow beside the routes that are like it, or beside its port's rate.
std::string why_slow(const std::vector<Outcome>& outcomes, const Outcome& it) {
  for (const auto& [step, unit, more_is_better] :
       {std::tuple(kBulk, "GB/s", true), std::tuple("latency", "ns", false)}) {
    std::vector<double> values;
    for (const Outcome& other : outcomes) {
      if (are_alike(it.route, other.route) && other.figure(step)) values.push_back(*other.figure(step));
    }
    const std::optional<double> own = it.figure(step);
    if (!own) continue;
    const double usual = typical(values, more_is_better);
    // Each switch on the way adds to the latency.
    if (more_is_better ? *own < usual / 2 : *own > 3 * usual)
      return fmt::format("{} is {} {}, where {} is usual", step, format_figure(*own), unit,
                         format_figure(usual));
  }
  const double nominal = it.route.link == "rc" ? it.route.gigabits / 8 : 0;
  if (const double own = it.figure(kBulk).value_or(nominal); own < nominal / 2)
    return fmt::format("{} is {} GB/s, on a port of {} GB/s", kBulk, format_figure(own),
                       format_figure(nominal));
  return "";
}

void judge_failure(const Outcome& it, Report& report) {
  std::vector<std::string> causes;
  for (std::size_t end = 0; end < it.ends.size(); ++end) {
    if (it.ends[end].contains("failure"))
      causes.push_back(
          fmt::format("at {}, {}", it.route.hosts[end], it.ends[end]["failure"].get<std::string>()));
  }
  // Hosts may name their ports alike and wire them otherwise, and an endpoint then takes another.
  report.add(
      it.route.link,
      {it.route.port.empty() ? Verdict::fail : Verdict::warn,
       fmt::format("{}, {}, has failed: {}", it.route.name(), it.route.ends(), fmt::join(causes, "; ")),
       "run `sennit ping` between the two, with that SENNIT_LINKS. The report has both ends' logs"});
}

void judge_rails(const std::vector<Survey>& hosts, const Outcome& it, Report& report) {
  const std::vector<TcpRail> rails = tcp_rails(hosts, it);
  for (const TcpRail& rail : rails) {
    const auto faster = std::ranges::find_if(rails, [&](const TcpRail& other) {
      return other.nic.gigabits == rail.nic.gigabits && other.gigabytes > 4 * rail.gigabytes;
    });
    if (faster == rails.end()) continue;
    report.add("tcp", {Verdict::warn,
                       fmt::format("the rail on {}, {}, is slow: it carried {} GB/s, and {} carried {}",
                                   rail.nic.name, it.route.ends(), format_figure(rail.gigabytes),
                                   faster->nic.name, format_figure(faster->gigabytes)),
                       kSlowCure});
  }
}

/// What several hosts say is said once.
void judge_hosts(const std::vector<Survey>& hosts, Report& report) {
  std::map<std::tuple<Verdict, std::string, std::string>, std::vector<std::string>> who_says;
  std::set<std::string> links;
  for (const Survey& host : hosts) {
    for (const auto& [link, detail] : host.links) links.insert(link);
  }
  for (const Survey& host : hosts) {
    for (const Finding& each : host.findings) {
      if (each.verdict >= Verdict::warn) who_says[{each.verdict, each.fact, each.cure}].push_back(host.name);
    }
    for (const std::string& link : links) {
      if (!host.links.contains(link))
        who_says[{Verdict::warn, link + " cannot be used, though it can elsewhere",
                  "run `sennit doctor` there"}]
            .push_back(host.name);
    }
  }
  for (const auto& [finding, names] : who_says) {
    const auto& [verdict, fact, cure] = finding;
    report.add(
        "hosts",
        {verdict,
         fmt::format("{}: {}", names.size() == hosts.size() ? "all" : fmt::to_string(fmt::join(names, ", ")),
                     fact),
         cure});
  }
}

}  // namespace

std::optional<double> Outcome::figure(const std::string& step) const {
  const Json& figures = ends[0].at("figures");
  return figures.contains(step) ? std::optional(figures[step]["value"].get<double>()) : std::nullopt;
}

std::string speed_table(const std::vector<Survey>& hosts, const std::vector<Outcome>& outcomes) {
  std::vector<std::vector<std::string>> rows{{"link", "hosts", "nominal"}, {"", "", "GB/s"}};
  for (const Step& step : speed_steps()) {
    rows[0].emplace_back(step.name);
    rows[1].emplace_back(step.unit);
  }
  for (const Outcome& it : outcomes) {
    const double nominal = nominal_gigabytes(hosts, it);
    auto& row = rows.emplace_back(
        std::vector{it.route.name(), it.route.ends(), nominal > 0 ? format_figure(nominal) : "-"});
    for (const Step& step : speed_steps())
      row.push_back(it.figure(step.name) ? format_figure(*it.figure(step.name)) : "-");
  }
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows)
    std::ranges::transform(row, widths, widths.begin(),
                           [](auto& cell, std::size_t width) { return std::max(cell.size(), width); });
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += i < 2 ? fmt::format("{:{}}  ", printable(row[i]), widths[i])
                    : fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

void judge(const std::vector<Survey>& hosts, const std::vector<Outcome>& outcomes, Report& report) {
  judge_hosts(hosts, report);
  std::map<std::string, int> kept;
  std::map<std::pair<std::string, std::string>, int> slow;  // By route and host.
  for (const Outcome& it : outcomes) {
    const Route& route = it.route;
    if (it.ends[0].contains("failure") || it.ends[1].contains("failure")) {
      judge_failure(it, report);
    } else if (route.port.empty()) {
      ++kept[route.link];
    }
    judge_rails(hosts, it, report);
    const std::string why = why_slow(outcomes, it);
    if (why.empty()) continue;
    report.add(route.link, {Verdict::warn,
                            fmt::format("{}, {}, is slow: {}", route.name(), route.ends(), why), kSlowCure});
    for (const std::string& host : std::set(route.hosts.begin(), route.hosts.end())) {
      if (++slow[{route.name(), host}] == 2 && hosts.size() > 2)
        report.add(
            route.link,
            {Verdict::warn, fmt::format("{} is slow with both its neighbours over {}", host, route.name()),
             kSlowCure});
    }
  }
  for (const auto& [link, count] : kept)
    report.add(link, {.fact = fmt::format("every promise was kept, on {} {}", count,
                                          count == 1 ? "pair" : "pairs")});
  if (outcomes.empty())
    report.add("hosts", {Verdict::fail, "no two ranks have a link in common", "see SENNIT_LINKS"});
}

}  // namespace cli
