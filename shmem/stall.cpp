#include "stall.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <set>

#include "sennit/log.hpp"
#include "sennit/settings.hpp"

namespace sennit::shmem {
namespace {

/// The endpoint has checked the value, so the number and the start of its unit are enough.
Duration to_duration(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::erase_if(text, [](unsigned char letter) {
    return std::isalnum(letter) == 0 && std::strchr(".-", letter) == nullptr;
  });
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  constexpr std::array<std::pair<std::string_view, Duration>, 8> units{
      {{"n", 1ns}, {"u", 1us}, {"mic", 1us}, {"ms", 1ms}, {"mil", 1ms}, {"m", 1min}, {"h", 1h}, {"d", 24h}}};
  const auto* const unit = std::ranges::find_if(
      units, [name = std::string_view(rest)](const auto& each) { return name.starts_with(each.first); });
  const auto time = number * (unit != units.end() ? unit->second : 1s);
  return error == std::errc() && time < forever ? std::chrono::duration_cast<Duration>(time) : forever;
}

}  // namespace

Duration read_stall_warning() {
  for (const SettingState& setting : list_settings()) {
    if (setting.name == "SENNIT_STALL_WARNING" && setting.fault.empty()) return to_duration(setting.value);
  }
  // A bad value is refused when the endpoint opens.
  return forever;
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
  const Duration threshold = read_stall_warning();
  Timer timer;
  // Without the thread only the report is lost.
  (void)timer.start("sennit-stall", std::max<Duration>(threshold, 1ms),
                    [&] { report_stall(pe, threshold, awaited); });
  return call();
}

}  // namespace sennit::shmem
