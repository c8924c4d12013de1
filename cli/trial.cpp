#include "trial.hpp"

#include <fmt/format.h>

#include <random>

#include "support/text.hpp"

namespace cli {
namespace {

constexpr sennit::HandlerId kEcho{1};
constexpr std::size_t kLargeSize = 1 << 20;
constexpr const char* kLostContact =
    "see that the other side still runs and the network is steady, or raise --timeout";

std::vector<std::byte> trial_bytes(std::size_t size) {
  std::vector<std::byte> bytes(size);
  std::minstd_rand random(static_cast<unsigned>(size));
  for (std::byte& each : bytes) each = static_cast<std::byte>(random() >> 8);
  return bytes;
}

sennit::Duration time_taken_by(const auto& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::steady_clock::now() - start;
}

}  // namespace

std::string format_time(sennit::Duration time) {
  const double micros = std::chrono::duration<double, std::micro>(time).count();
  if (micros >= 1e6) return format_figure(micros / 1e6) + " s";
  return micros >= 1e3 ? format_figure(micros / 1e3) + " ms" : format_figure(micros) + " us";
}

Logged::Logged(sennit::EndpointOptions options)
    : endpoint_(sennit::Endpoint::open(keeping_log(std::move(options))).value()) {}

sennit::EndpointOptions Logged::keeping_log(sennit::EndpointOptions options) {
  options.settings["SENNIT_LOG"] = "info";
  options.log = [this, also = std::move(options.log)](sennit::LogLevel level, std::string_view line) {
    constexpr std::size_t kMostLines = 1000;  // Strangers can make a listener log.
    if (also) also(level, line);
    const std::lock_guard lock(mutex_);
    if (lines_.size() < kMostLines) lines_.emplace_back(level, line);
  };
  return options;
}

std::string Logged::reason_in(std::string_view text) {
  const std::lock_guard lock(mutex_);
  std::string reason;
  for (const auto& [level, line] : lines_) {
    if (const std::size_t at = line.find(text);
        at != std::string::npos && line.find(": ", at) != std::string::npos)
      reason = line.substr(line.find(": ", at) + 2);
  }
  return reason;
}

std::string Logged::cause_of(sennit::Errc status) {
  constexpr std::array kFailures{"cannot", "dropping peer", "no link reaches"};
  const std::lock_guard lock(mutex_);
  std::string cause(describe(status));
  for (const auto& [level, line] : lines_) {
    if (std::ranges::any_of(kFailures, [&text = line](const char* start) { return text.starts_with(start); }))
      cause = line;
  }
  return cause;
}

bool Logged::warned_of(std::string_view text) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(lines_, [text](const auto& line) {
    return line.first <= sennit::LogLevel::warn && line.second.find(text) != std::string::npos;
  });
}

sennit::Completion Logged::finish() {
  std::array<sennit::Completion, 1> done;
  while (endpoint_.wait(done).empty()) {
  }
  return done[0];
}

Echo::Echo(sennit::EndpointOptions options)
    : readable(trial_bytes(kLargeSize)), endpoint(std::move(options)) {
  const auto repeat = [this](sennit::ActiveMessage& call) { (void)endpoint->reply(call.ticket, call.bytes); };
  endpoint->set_handler(kEcho, repeat).check();
  card_ = {{"address", endpoint->address().to_string()},
           {"region", endpoint->expose(readable, {.writable = false}).value()}};
}

Trial::Trial(sennit::EndpointOptions options, const Json& card, sennit::Duration timeout)
    : endpoint_(std::move(options)),
      peer_(
          endpoint_->add_peer(sennit::Address::parse(card.at("address").get<std::string>()).value()).value()),
      key_(card.at("region")),
      timeout_(timeout) {}

void Trial::expect(const std::vector<std::byte>& arrived, const std::string& cure_for_silence) {
  const sennit::Errc status = endpoint_.finish().status;
  if (status == sennit::Errc::timed_out)
    throw Trouble(
        fmt::format("{} did not come back within {}", format_size(arrived.size()), format_time(timeout_)),
        cure_for_silence);
  if (status != sennit::Errc::ok) throw Trouble(endpoint_.cause_of(status), kLostContact);
  if (arrived != trial_bytes(arrived.size()))
    throw Trouble("the bytes that arrived are not those that were sent",
                  "have the NICs and the memory of both hosts checked");
}

void Trial::echo(std::size_t size, const std::string& cure_for_silence) {
  const std::vector<std::byte> message = trial_bytes(size);
  std::vector<std::byte> reply(size);
  const sennit::Status accepted = endpoint_->call(peer_, kEcho, message, reply, {.timeout = timeout_});
  if (!accepted)
    throw Trouble(std::string(accepted.message()), "give both sides a link in common in SENNIT_LINKS");
  expect(reply, cure_for_silence);
}

std::string Trial::connect() {
  echo(1, kLostContact);
  return std::string(endpoint_->link_to(peer_));
}

std::string Trial::choice() {
  const std::string astray = endpoint_.reason_in("falls back to tcp");
  return astray.empty() ? endpoint_.reason_in(" uses ") : astray;
}

std::string Trial::small_messages() {
  std::array<sennit::Duration, 21> times{};
  for (sennit::Duration& time : times) time = time_taken_by([&] { echo(8, kLostContact); });
  std::ranges::sort(times);
  return fmt::format("8 B came back intact {} times, typically in {}", times.size(),
                     format_time(times[times.size() / 2]));
}

std::string Trial::large_message() {
  echo(kLargeSize, fmt::format("small messages pass, so something on the path probably drops large packets: "
                               "{}, or set SENNIT_RDMA_MTU for RDMA",
                               kLowerMtu));
  return fmt::format("{} came back intact", format_size(kLargeSize));
}

std::string Trial::remote_read() {
  std::vector<std::byte> bytes(kLargeSize);
  endpoint_->get(peer_, {key_, 0}, bytes, {.timeout = timeout_}).check();
  expect(bytes, kLostContact);
  return fmt::format("{} was read intact", format_size(kLargeSize));
}

}  // namespace cli
