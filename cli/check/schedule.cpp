#include "check/schedule.hpp"

#include <algorithm>
#include <set>

namespace cli {
namespace {

void add_network_routes(const Survey& one, const Survey& other, std::vector<Route>& routes) {
  const Route between{"", "", {one.ranks[0], other.ranks[&one == &other ? 1 : 0]}, {one.name, other.name}};
  const auto add = [&](const char* link, const std::string& port, double gigabits) {
    if (!one.links.contains(link) || !other.links.contains(link)) return;
    routes.push_back({link, port, between.ranks, between.hosts, gigabits});
  };
  const auto fastest = [](const Survey& host) {
    return host.ports.empty() ? 0 : std::ranges::max(host.ports, {}, &Nic::gigabits).gigabits;
  };
  for (const char* link : {"rc", "ud"}) add(link, "", std::min(fastest(one), fastest(other)));
  for (const char* link : {"ofi", "tcp"}) add(link, "", 0);
  for (const Nic& port : one.ports) {
    const auto namesake = std::ranges::find(other.ports, port.name, &Nic::name);
    if (namesake != other.ports.end() && one.ports.size() + other.ports.size() > 2)
      add("rc", port.name, std::min(port.gigabits, namesake->gigabits));
  }
}

}  // namespace

std::string Route::ends() const {
  return hosts[0] == hosts[1] ? "within " + hosts[0] : hosts[0] + " to " + hosts[1];
}

void to_json(Json& json, const Route& route) {
  json = {{"link", route.link},
          {"port", route.port},
          {"ranks", route.ranks},
          {"hosts", route.hosts},
          {"gigabits", route.gigabits}};
}

void from_json(const Json& json, Route& route) {
  route = {json.at("link"), json.at("port"), json.at("ranks"), json.at("hosts"), json.at("gigabits")};
}

std::vector<std::vector<Route>> schedule(const std::vector<Survey>& hosts) {
  std::vector<Route> routes;
  for (const Survey& host : hosts) {
    if (host.ranks.size() > 1 && host.links.contains("shm"))
      routes.push_back({"shm", "", {host.ranks[0], host.ranks[1]}, {host.name, host.name}});
  }
  // One host is tried with itself. Two are tried once each way.
  for (std::size_t i = 0; i < hosts.size(); ++i)
    add_network_routes(hosts[i], hosts[(i + 1) % hosts.size()], routes);

  std::vector<std::vector<Route>> rounds;
  std::vector<std::set<std::string>> busy;
  for (const Route& route : routes) {
    const auto is_free = [&](const auto& taken) {
      return !taken.contains(route.hosts[0]) && !taken.contains(route.hosts[1]);
    };
    const auto round = static_cast<std::size_t>(std::ranges::find_if(busy, is_free) - busy.begin());
    busy.resize(std::max(busy.size(), round + 1));
    rounds.resize(busy.size());
    busy[round].insert(route.hosts.begin(), route.hosts.end());
    rounds[round].push_back(route);
  }
  return rounds;
}

}  // namespace cli
