// `sennit info`.

#include <fmt/format.h>

#include <sennit/sennit.hpp>

#include "preflight.hpp"
#include "snapshot_json.hpp"
#include "subcommands.hpp"
#include "support/failure.hpp"

namespace cli {
namespace {

constexpr const char* kInfoFooter = R"(A job key is never shown.

Examples:
  sennit info
  SENNIT_LINKS=tcp sennit info --json

Exit codes: 0 success, 1 no endpoint can be opened, 2 a bad option or setting.)";

constexpr std::array<std::pair<const char*, std::size_t>, 6> kLimits{{
    {"max_inject_size", sennit::max_inject_size},
    {"max_segments", sennit::max_segments},
    {"max_atomic_size", sennit::max_atomic_size},
    {"max_outstanding_sends", sennit::max_outstanding_sends},
    {"max_posted_receives", sennit::max_posted_receives},
    {"max_open_calls", sennit::max_open_calls},
}};

std::string_view origin_of(const sennit::SettingState& setting) {
  return setting.origin == sennit::SettingState::Origin::built_in ? "default" : "environment";
}

void print_info_as_json(const std::vector<sennit::LinkState>& links, const sennit::Status& opened) {
  Json limits;
  for (const auto& [name, value] : kLimits) limits[name] = value;
  Json settings;
  for (const sennit::SettingState& it : sennit::list_settings()) {
    settings.push_back({{"name", it.name},
                        {"value", it.value},
                        {"origin", origin_of(it)},
                        {"default", it.default_value},
                        {"takes", it.takes},
                        {"help", it.help},
                        {"fault", it.fault}});
  }
  print_json({{"links", json_of(links)},
              {"limits", limits},
              {"settings", settings},
              {"mistyped", sennit::mistyped_settings()},
              {"error", opened ? Json() : Json(opened.message())}});
}

void print_info(const std::vector<sennit::LinkState>& links, bool explained) {
  print_line(fmt::format("Sennit {}", sennit::version()));
  if (!links.empty()) print_text("\nLinks, best first\n");
  for (const auto& link : links)
    print_line(fmt::format("  {:5} {:4} {}", link.name, link.usable ? "yes" : "no", link.detail));
  print_text("\nLimits\n");
  for (const auto& [name, value] : kLimits) print_line(fmt::format("  {:27} {}", name, value));
  print_text("\nSettings\n");
  for (const sennit::SettingState& it : sennit::list_settings()) {
    print_line(fmt::format("  {:27} {:18} {}{}", it.name, it.value, origin_of(it),
                           it.fault.empty() ? "" : ", refused"));
    if (explained) print_text(fmt::format("      {}\n      It takes {}.\n", it.help, it.takes));
  }
  warn_of_mistyped_settings();
}

void show_info(bool as_json, bool explained) {
  const auto endpoint = sennit::Endpoint::open({.log = [](sennit::LogLevel, std::string_view) {}});
  const auto links = endpoint ? endpoint->snapshot()->links : std::vector<sennit::LinkState>();
  as_json ? print_info_as_json(links, endpoint.status()) : print_info(links, explained);
  if (!endpoint)
    throw Failure(endpoint.status() == sennit::Errc::invalid_argument ? Exit::bad_input : Exit::failed,
                  std::string(endpoint.status().message()));
}

}  // namespace

void add_info(CLI::App& app) {
  CLI::App& info = *app.add_subcommand("info", "List the links, limits and settings");
  info.footer(kInfoFooter);
  const CLI::Option* explain = info.add_flag("--explain")->description("Say what each setting means");
  const CLI::Option* json = info.add_flag("--json")->description("Print JSON");
  info.callback([=] { show_info(!json->empty(), !explain->empty()); });
}

}  // namespace cli
