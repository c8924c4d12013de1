#pragma once

#include <list>

#include "collective/groups.hpp"
#include "context.hpp"
#include "failures.hpp"
#include "memory/allocator.hpp"
#include "sennit/sennit.hpp"
#include "setup/ending.hpp"
#include "stall.hpp"

namespace sennit::shmem {

class Launcher;

/// Symmetric memory: an offset in it names the same object on every PE.
struct Segment {
  [[nodiscard]] std::size_t offset_of(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(memory.data());
  }
  [[nodiscard]] bool holds(const void* address, std::size_t size) const {
    return offset_of(address) < memory.size() && size <= memory.size() - offset_of(address);
  }

  MutableBytes memory{};
  Key key{};
  bool on_gpu = false;
  bool writable = true;
};

inline constexpr Key heap_key{0};
inline constexpr Key device_key{1};
inline constexpr std::uint64_t first_data_key = 2;

struct Pe {
  Peer peer = any_peer;
  std::uint64_t lead = 0;     ///< Where its heap starts in its region, so as to be aligned.
  std::byte* heap = nullptr;  ///< If it is mapped here.
  Mapped mapping{};
};

/// What the host keeps for calls from a device.
struct DeviceService {
  virtual ~DeviceService() = default;
  /// Ends the device's calls, and finishes those that have been made.
  virtual void stop() = 0;
  /// Waits for the calls that kernels have made. A PE's failure is left for them, and for the host's own
  /// calls, to report.
  virtual Outcome drain() = 0;
  virtual void on_acknowledged() = 0;
};

/// All that lives from shmem_init() to shmem_finalize().
struct Job {
  explicit Job(Endpoint opened) : endpoint(std::move(opened)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { failures.stop(); }

  Pe& pe(int number) { return pes[static_cast<std::size_t>(number)]; }
  /// Null unless all of the bytes are in one.
  [[nodiscard]] const Segment* segment_of(const void* address, std::size_t length) const;
  /// A success unless that PE is known to have failed, or its mapped heap says so.
  Outcome check(int number) {
    const Pe& it = pe(number);
    if (it.heap != nullptr && !it.mapping.is_open()) [[unlikely]]
      return note_shut(number);
    return failures.any() ? failures.of(number) : Outcome();
  }

  /// Serves peers, and learns of failures.
  void progress();
  /// Gives the endpoint an operation of `batch`'s. A refusal has no effect on the batch.
  template <typename Call>
  Outcome post(Batch& batch, int to, Call call) {
    for (Stall stall = new_wait();;) {
      const Errc status = try_post(batch, call);
      if (status != Errc::busy) return judge(status, to);
      stall.check([&] { return "for room to send to PE " + std::to_string(to); });
      // It cannot wait for relief by itself, which would take other threads' completions.
      if (!collect()) rest(100us);
    }
  }
  template <typename Call>
  Errc try_post(Batch& batch, Call call) {
    ++batch.posted;
    const Errc status = call().code();
    if (status != Errc::ok) ++batch.ended.succeeded;
    return status;
  }
  Outcome judge(Errc status, int of) {
    return is_departure(status) ? failures.note(of, status) : outcome_of(status, of);
  }
  /// Waits for all of a batch to end. Returns its first failure since the last time.
  Outcome settle(Batch& batch);
  /// The same, but abandons the batch if `obstacle` gives a failure first, and returns that.
  /// `describe` is for report_stall().
  template <typename Obstacle, typename Describe>
  Outcome settle_unless(Batch& batch, Obstacle obstacle, Describe describe) {
    for (Stall stall = new_wait(); !batch.has_ended() && !endpoint.wait(batch.ended, batch.posted, 10ms);) {
      progress();
      stall.check(describe);
      if (const Outcome clear = obstacle(); !clear && !batch.has_ended()) {
        abandon(batch);
        return clear;
      }
    }
    return settle(batch);
  }
  /// Ends what is left of a batch, and waits until nothing names it.
  void abandon(Batch& batch);
  /// "PE 2" or "PEs 1, 3": those with which the collective of that tag, or else one-sided operations, are
  /// unfinished.
  [[nodiscard]] std::string name_awaited(Tag tag) const;
  [[nodiscard]] Stall new_wait() const { return {me, stall_warning}; }
  /// Makes progress, asleep if there is nothing to do.
  void rest(Duration span) { (void)endpoint.wait(Counter(), 1, span); }

  int me = 0;
  int size = 1;
  int thread_level = SHMEM_THREAD_SINGLE;
  std::atomic<int> starts{1};  ///< Those that no shmem_finalize() has matched.
  bool takes_gpu_buffers = false;
  Duration stall_warning = forever;
  Segment heap;
  std::vector<Pe> pes;
  std::vector<Segment> data;  ///< The program's global variables.
  Segment device_heap;
  std::vector<int> pe_of_peer;
  Team world;
  Team shared;
  Context context{SHMEM_TEAM_WORLD, world};
  Allocator allocator;
  ActiveGroups active_groups;
  std::optional<Group> survivors;  ///< As the latest agreement has left them.
  std::uint64_t agreements = 0;
  Launcher* launcher = nullptr;
  Failures failures{*this};
  Ending ending{*this};

  std::mutex handles;  ///< For these two.
  std::list<Team> teams;
  std::list<Context> contexts;

  Endpoint endpoint;  // After what its handlers use.
  std::unique_ptr<DeviceService> device;

 private:
  Outcome note_shut(int number);
  bool collect();

  std::mutex collecting_;
  std::array<Completion, 16> scratch_;
};

/// OpenSHMEM has one for a process.
inline Job* running = nullptr;
/// In a child made by fork(), its parent's. Nothing in it may be used but the numbers.
inline const Job* inherited = nullptr;

[[noreturn, gnu::cold]] void fail_for_lack_of_a_job();

inline Job& job() {
  if (running == nullptr) [[unlikely]]
    fail_for_lack_of_a_job();
  return *running;
}

/// For the queries that a forked child may make too.
inline const Job& own_or_parents_job() { return inherited != nullptr ? *inherited : job(); }

}  // namespace sennit::shmem
