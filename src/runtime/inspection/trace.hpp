#pragma once

#include <functional>
#include <map>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/os/fd.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail {

/// Writes an endpoint's counters over time, in the JSON array form of the Trace Event Format, which Perfetto
/// opens. That form needs no closing bracket, so the trace of a process that is killed opens too.
class Trace {
 public:
  /// Makes a file in `directory`. `look` throws std::bad_alloc.
  static Result<std::unique_ptr<Trace>> open(const std::string& directory, std::uint32_t name, Log& log,
                                             std::function<Snapshot()> look);
  Trace(Fd file, std::uint32_t name, Log& log, std::function<Snapshot()> look)
      : file_(std::move(file)), name_(name), log_(log), look_(std::move(look)) {}

  /// Takes a sample if one is due.
  void tick(Time now) noexcept;
  /// Takes the last.
  void finish() noexcept;

 private:
  void sample();
  void add_rail(const std::string& name, const RailState& rail);
  /// Returns whether the value has changed.
  bool count(const std::string& track, std::uint64_t value);
  void write(std::string_view text);

  Fd file_;
  std::uint32_t name_;  // It stands for the process, since pids repeat between hosts.
  Log& log_;
  std::function<Snapshot()> look_;
  std::map<std::string, std::uint64_t> values_;
  std::string events_;
  std::int64_t microseconds_ = 0;
  std::uint64_t written_ = 0;
  Time next_sample_{};
};

}  // namespace sennit::detail
