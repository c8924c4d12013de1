#include "check/survey.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netdb.h>

#include <filesystem>
#include <sennit/sennit.hpp>

#include "apart.hpp"
#include "doctor/checks.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

namespace fs = std::filesystem;

double number_in(const fs::path& file) {
  return std::max(std::strtod(first_line_of(file).c_str(), nullptr), 0.0);
}

std::map<std::string, Nic> find_interfaces() {
  ifaddrs* list = nullptr;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(getifaddrs(&list) == 0 ? list : nullptr,
                                                           freeifaddrs);
  std::map<std::string, Nic> found;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    std::array<char, NI_MAXHOST> ip{};
    if (each->ifa_addr != nullptr && getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), ip.data(), ip.size(),
                                                 nullptr, 0, NI_NUMERICHOST) == 0)
      found[ip.data()] = {each->ifa_name,
                          number_in(fs::path("/sys/class/net") / each->ifa_name / "speed") / 1000};
  }
  return found;
}

std::vector<Nic> find_ports(const std::string& detail) {
  std::vector<Nic> found;
  std::error_code absent;
  for (const fs::path& device : fs::directory_iterator("/sys/class/infiniband", absent)) {
    for (const fs::path& port : fs::directory_iterator(device / "ports", absent)) {
      const std::string name = fmt::format("{}:{}", device.filename().string(), port.filename().string());
      if (detail.find(name) != std::string::npos) found.push_back({name, number_in(port / "rate")});
    }
  }
  std::ranges::sort(found, {}, &Nic::name);
  return found;
}

Json usable_links() {
  Json links = Json::object();
  const sennit::Endpoint endpoint = sennit::Endpoint::open().value();
  const sennit::Snapshot snapshot = endpoint.snapshot().value();
  for (const sennit::LinkState& link : snapshot.links) {
    if (link.usable && link.name != "self") links[link.name] = link.detail;
  }
  return links;
}

}  // namespace

void to_json(Json& json, const Survey& survey) {
  json = {{"name", survey.name},        {"ranks", survey.ranks},           {"links", survey.links},
          {"ports", survey.ports},      {"interfaces", survey.interfaces}, {"settings", survey.settings},
          {"findings", survey.findings}};
}

void from_json(const Json& json, Survey& survey) {
  survey = {json.at("name"),       json.at("ranks"),    json.at("links"),   json.at("ports"),
            json.at("interfaces"), json.at("settings"), json.at("findings")};
}

void to_json(Json& json, const Nic& nic) { json = {{"name", nic.name}, {"gigabits", nic.gigabits}}; }

void from_json(const Json& json, Nic& nic) { nic = {json.at("name"), json.at("gigabits")}; }

Survey survey_host(sennit::Duration timeout) {
  Survey it;
  it.name = host_name();
  it.interfaces = find_interfaces();
  for (const auto check : {check_system, check_settings, check_descriptors, check_rdma})
    std::ranges::copy(check(), std::back_inserter(it.findings));
  try {
    it.links =
        Apart(timeout, [](const Apart::Say& say) { say(usable_links()); }).hear("run `sennit doctor` there");
  } catch (const Trouble& trouble) {
    it.findings.push_back(
        {Verdict::fail, fmt::format("no endpoint opens: {}", trouble.what()), trouble.cure});
  }
  if (it.links.contains("rc")) it.ports = find_ports(it.links["rc"]);
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view setting = *each;
    const std::string_view name = setting.substr(0, setting.find('='));
    const bool is_secret = name.find("KEY") != std::string_view::npos && name != "SENNIT_RDMA_PKEY";
    if ((name.starts_with("SENNIT_") || name.starts_with("FI_")) && setting.size() > name.size() + 1)
      it.settings.emplace(name, is_secret ? "(not shown)" : setting.substr(name.size() + 1));
  }
  return it;
}

}  // namespace cli
