#include "runtime/inspection/trace.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>

namespace sennit::detail {

Result<std::unique_ptr<Trace>> Trace::open(const std::string& directory, std::uint32_t name, Log& log,
                                           std::function<Snapshot()> look) {
  const std::string path = fmt::format("{}/sennit-{}-{:08x}.json", directory, getpid(), name);
  Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) {
    const bool mistyped = errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    const Status why = system_failure(fmt::format("create a trace in SENNIT_TRACE={:?}", directory));
    return Status(mistyped ? Errc::invalid_argument : why.code(), std::string(why.message()));
  }
  return std::make_unique<Trace>(std::move(file), name >> 1, log, std::move(look));
}

void Trace::tick(Time now) noexcept try {
  if (now < next_sample_ || !file_) return;
  sample();
  // With many peers, a sample takes long.
  next_sample_ = now + std::max<Duration>(1ms, 50 * (SystemClock().now() - now));
} catch (const std::bad_alloc&) {
  values_.clear();  // So that the next has them all.
}

void Trace::finish() noexcept {
  next_sample_ = {};
  tick(SystemClock().now());
  if (written_ > 0) write("\n]\n");
  file_ = {};
}

void Trace::sample() {
  constexpr std::uint64_t longest_file = 1 << 30;
  const Snapshot snapshot = look_();
  // By the calendar, so that the traces of several hosts line up.
  microseconds_ = std::chrono::system_clock::now().time_since_epoch() / 1us;
  events_.clear();
  if (written_ == 0)
    events_ =
        fmt::format(R"([{{"ph":"M","pid":{},"name":"process_name","args":{{"name":"sennit {} at {}"}}}})",
                    name_, getpid(), snapshot.location);
  count("posted receives", snapshot.receives.total);
  count("unmatched messages", snapshot.unmatched.total);
  count("unfinished sends", snapshot.sends.total);
  for (const PeerState& peer : snapshot.peers) {
    const std::string name =
        fmt::format("peer {} ({})", static_cast<std::uint32_t>(peer.peer), peer.location);
    for (const auto& [what, value] : {std::pair("messages sent", peer.messages_sent),
                                      {"messages received", peer.messages_received},
                                      {"bytes sent", peer.bytes_sent},
                                      {"bytes received", peer.bytes_received},
                                      {"put bytes", peer.put_bytes},
                                      {"get bytes", peer.get_bytes},
                                      {"atomic bytes", peer.atomic_bytes},
                                      {"stalls", peer.stalls}})
      count(fmt::format("{} {}", name, what), value);
    for (const RailState& rail : peer.rails) add_rail(fmt::format("{} rail {}", name, rail.route), rail);
  }
  write(events_);
  if (written_ < longest_file || !file_) return;
  log_.warn("the trace has reached 1 GiB, and ends here");
  write("\n]\n");
  file_ = {};
}

void Trace::add_rail(const std::string& name, const RailState& rail) {
  for (const auto& [what, value] : {std::pair("bytes sent", rail.bytes_sent),
                                    {"bytes received", rail.bytes_received},
                                    {"bytes repeated", rail.bytes_repeated},
                                    {"retries", rail.retries},
                                    {"up", rail.up ? 1 : 0}})
    count(fmt::format("{} {}", name, what), value);
  for (const auto& [what, value] : {std::pair("resumes", rail.resumes), {"stalls", rail.stalls}}) {
    const std::string track = fmt::format("{} {}", name, what);
    if (count(track, value))
      events_ += fmt::format(
          ",\n"
          R"({{"ph":"i","s":"p","pid":{},"ts":{},"name":"{}"}})",
          name_, microseconds_, track);
  }
}

bool Trace::count(const std::string& track, std::uint64_t value) {
  std::uint64_t& last = values_[track];
  if (last == value) return false;
  events_ += fmt::format(
      ",\n"
      R"({{"ph":"C","pid":{},"ts":{},"name":"{}","args":{{"value":{}}}}})",
      name_, microseconds_, track, value);
  last = value;
  return true;
}

void Trace::write(std::string_view text) {
  while (file_ && !text.empty()) {
    const ssize_t size = ::write(file_.get(), text.data(), text.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) {
      log_.warn("the trace ends here, as it cannot be written ({})", std::strerror(errno));
      file_ = {};
      return;
    }
    written_ += static_cast<std::uint64_t>(size);
    text.remove_prefix(static_cast<std::size_t>(size));
  }
}

}  // namespace sennit::detail
