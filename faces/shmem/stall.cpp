#include "stall.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <set>

#include "sennit/log.hpp"
#include "sennit/settings.hpp"

namespace sennit::shmem {
namespace {

/// The value has been checked, so the start of each unit is enough. One with no number means never.
Duration to_duration(std::string text) {
  std::erase_if(text, [](unsigned char letter) {
    return std::isspace(letter) != 0 || letter == '"' || letter == '\'';
  });
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  // The last two are the micro sign and the Greek mu.
  constexpr std::array<std::pair<std::string_view, Duration>, 10> units{{{"n", 1ns},
                                                                         {"u", 1us},
                                                                         {"mic", 1us},
                                                                         {"ms", 1ms},
                                                                         {"mil", 1ms},
                                                                         {"m", 1min},
                                                                         {"h", 1h},
                                                                         {"d", 24h},
                                                                         {"\xc2", 1us},
                                                                         {"\xce", 1us}}};
  std::chrono::duration<double> total{};
  for (std::size_t at = 0; (at = text.find_first_of(".0123456789", at)) != std::string::npos;) {
    double number = 0;
    const std::string_view rest = std::from_chars(&text[at], text.data() + text.size(), number).ptr;
    const auto* const unit =
        std::ranges::find_if(units, [&](const auto& each) { return rest.starts_with(each.first); });
    total += number * (unit != units.end() ? unit->second : 1s);
    at = std::max(at + 1, text.size() - rest.size());
  }
  return total > 0s && total < forever ? std::chrono::duration_cast<Duration>(total) : forever;
}

}  // namespace

Result<Duration> read_stall_warning() {
  const std::vector<SettingState> settings = list_settings();
  const SettingState& setting = *std::ranges::find(settings, stall_setting, &SettingState::name);
  if (!setting.fault.empty()) return Status(Errc::invalid_argument, setting.fault);
  return to_duration(setting.value);
}

void report_stall(int pe, Duration waited, const std::string& awaited) {
  static std::mutex mutex;
  // It is never destroyed, since a PE also waits while its process exits.
  static auto* const said = new std::set<std::string>;
  if (const std::lock_guard lock(mutex); !said->insert(awaited).second) return;
  log(LogLevel::warn,
      fmt::format(
          "{} has waited {:g} s {}, and goes on waiting. To see more, run `sennit inspect {}` on this "
          "host, and the same for other PEs",
          pe >= 0 ? fmt::format("PE {}", pe) : "this PE", std::chrono::duration<double>(waited).count(),
          awaited, getpid()));
}

Status call_with_stall_report(int pe, const std::string& awaited, const std::function<Status()>& call) {
  const Result<Duration> threshold = read_stall_warning();
  Timer timer;
  // A bad value is refused elsewhere, and without the thread only the report is lost.
  if (threshold)
    (void)timer.start("sennit-stall", std::max<Duration>(*threshold, 1ms),
                      [&] { report_stall(pe, *threshold, awaited); });
  return call();
}

}  // namespace sennit::shmem
