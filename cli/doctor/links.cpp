// Each link, tried between two processes.

#include <fmt/format.h>

#include "apart.hpp"
#include "doctor/checks.hpp"
#include "ping/knock.hpp"
#include "trial.hpp"

namespace cli {
namespace {

constexpr const char* kLeaveItOut = "mend that, or leave the link out of SENNIT_LINKS";

/// What an endpoint with the user's settings has.
Json survey_endpoint() try {
  Logged endpoint({});
  const sennit::Snapshot snapshot = endpoint->snapshot().value();
  Json links = Json::array();
  for (const sennit::LinkState& link : snapshot.links) {
    const bool broken = !link.usable && endpoint.warned_of(link.detail);
    links.push_back(
        {{"name", link.name}, {"usable", link.usable}, {"broken", broken}, {"detail", link.detail}});
  }
  return {{"location", snapshot.location}, {"links", links}};
} catch (const sennit::Error& error) {
  throw Trouble(fmt::format("none can be opened: {}", error.what()),
                "change what that names. `sennit info --explain` says what each setting takes");
}

Finding judge_address(const std::string& location) {
  const std::string ip = offered_ip(location);
  const std::string cure =
      "give an interface an ordinary address (`ip address add`), and do not leave it out of "
      "SENNIT_INTERFACES";
  if (ip.empty() || ip.starts_with("127.") || ip == "::1")
    return {Verdict::note, "other hosts are offered no address, so a job cannot span hosts", cure};
  if (ip.starts_with("fe80:") || ip.starts_with("169.254."))
    return {
        Verdict::warn,
        fmt::format("the best address, {}, is link-local: only hosts on the same segment can reach it", ip),
        cure};
  return {.fact =
              fmt::format("other hosts are told to dial {} first. `sennit ping` tests that they can", ip)};
}

Findings try_link(const std::string& name, const std::string& detail, sennit::Duration timeout) {
  const std::string cure =
      name == "tcp" ? "bring up loopback (`ip link set lo up`), and let the firewall pass its traffic"
                    : kLeaveItOut;
  Apart passive(timeout, [&](const Apart::Say& say) {
    const Echo echo({.settings = {{"SENNIT_LINKS", name}}, .background_progress = true});
    say(echo.card());
    pause();
  });
  const Json card = passive.hear(cure);
  return find_apart(4 * timeout, cure, [&]() -> Findings {
    try {
      // SENNIT_PORTS may have room for only one process.
      Trial trial({.settings = {{"SENNIT_LINKS", name}, {"SENNIT_PORTS", "any"}}}, card, timeout);
      if (trial.connect() != name)
        return {{Verdict::fail, "it opens, but carries nothing" + trial.choice(), cure}};
      trial.small_messages();
      trial.large_message();
      trial.remote_read();
    } catch (const Trouble& trouble) {
      return {{Verdict::fail, trouble.what(), cure}};
    }
    return {{.fact = fmt::format("messages and a remote read passed between two processes ({})", detail)}};
  });
}

}  // namespace

void check_links(sennit::Duration timeout, Report& report) {
  Json survey;
  report.add_outcome("endpoint", [&]() -> Findings {
    survey = Apart(timeout, [](const Apart::Say& say) { say(survey_endpoint()); }).hear(kLeaveItOut);
    return {};
  });
  if (survey.is_null()) return;
  report.add("interfaces", judge_address(survey.at("location")));
  for (const Json& link : survey.at("links")) {
    const std::string name = link.at("name");
    if (name == "self") continue;
    report.add_outcome("link " + name, [&]() -> Findings {
      if (link.at("usable")) return try_link(name, link.at("detail"), timeout);
      if (link.at("broken")) return {{Verdict::warn, link.at("detail"), kLeaveItOut}};
      return {{Verdict::note, "not in use: " + link.at("detail").get<std::string>()}};
    });
  }
}

}  // namespace cli
