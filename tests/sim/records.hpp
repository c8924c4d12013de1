#pragma once

// What the simulated programs have done, as the audit needs to know it.

#include <sanitizer/asan_interface.h>

#include <deque>
#include <set>

#include "engine/engine.hpp"
#include "sim/heap.hpp"
#include "sim/sim_link.hpp"

namespace sennit::sim {

inline constexpr std::size_t longest_message = 14'000;

/// What the operation with this number carries.
Bytes content(std::uint64_t number, std::size_t size);

/// A buffer that the engine is given. Once it is taken back, a read gives wrong bytes and a write shows.
class OwnedBytes {
 public:
  OwnedBytes() = default;
  explicit OwnedBytes(Bytes initial) : bytes_(initial.begin(), initial.end()) {}
  explicit OwnedBytes(std::size_t size) : bytes_(size) {}

  MutableBytes bytes() { return bytes_; }
  void take_back() {
    if (std::exchange(taken_back_, true)) return;
    std::ranges::fill(bytes_, poison);
    ASAN_POISON_MEMORY_REGION(bytes_.data(), bytes_.size());
  }
  [[nodiscard]] bool touched_since() const {
    ASAN_UNPOISON_MEMORY_REGION(bytes_.data(), bytes_.size());
    return taken_back_ && !bytes_.empty() &&
           (bytes_[0] != poison || std::memcmp(bytes_.data(), bytes_.data() + 1, bytes_.size() - 1) != 0);
  }

 private:
  static constexpr std::byte poison{0xdd};
  std::vector<std::byte> bytes_;
  bool taken_back_ = false;
};

struct Process;

/// A region that one initiator has to itself, so that what it must hold is known.
struct Zone {
  static constexpr std::size_t counter = 0;
  static constexpr std::size_t signal = 8;
  static constexpr std::size_t data = 16;
  static constexpr std::size_t size = data + longest_message;

  void revoke() {
    if (!at_revocation) at_revocation.emplace(memory.bytes().begin(), memory.bytes().end());
    memory.take_back();
  }

  Process* owner = nullptr;
  Key key{};
  OwnedBytes memory{size};
  std::vector<std::byte> expected = std::vector<std::byte>(size);
  std::optional<std::vector<std::byte>> at_revocation{};
  bool known = true;                             ///< No write has failed.
  std::optional<std::uint64_t> fetched_other{};  ///< An operation whose value is right only if a write fails.
  int open_writes = 0;
  int open_long_gets = 0;
};

struct Op {
  static constexpr std::uint64_t any_group = 9;

  /// Wide for some messages.
  [[nodiscard]] std::uint64_t data() const { return group == 2 ? ~number : number; }

  std::uint64_t number = 0;
  Operation kind = Operation::send;
  Process* owner = nullptr;
  Process* other = nullptr;  ///< Null for any peer.
  std::size_t size = 0;
  Level level = Level::reusable;
  bool quiet = false;
  bool copy = false;
  bool counted = true;
  bool dependent = false;  ///< It fails if an earlier operation to that peer has.
  bool has_no_context = false;
  Time deadline = never;
  OwnedBytes source;
  OwnedBytes sink;
  Counter counter;
  bool accepted = false;
  bool cancelled = false;
  std::optional<Errc> outcome;
  Errc due = Errc::ok;  ///< The failure that it was made to have.
  std::uint64_t pipe_start = 0;

  // Messages, calls and notices.
  std::uint64_t group = 0;  ///< What a receive can select by. 0 is untagged.
  bool has_data = false;
  bool promised = false;  ///< A flush or a close has confirmed it.
  bool received = false;
  bool lost_in_transit = false;
  std::optional<std::pair<std::uint64_t, std::size_t>> place;  ///< Of its receive, among the receiver's.
  std::optional<std::size_t> reply_size;

  // Receives.
  bool many = false;
  bool ordered = true;
  std::uint64_t turn = 0;

  // One-sided operations.
  Zone* zone = nullptr;
  std::vector<std::byte> result;
};

struct Process final : Log {
  enum class State : std::uint8_t { running, closing, exiting, closed, killed };
  struct Claimed {
    Claim claim;
    std::uint64_t turn;
  };

  Process(std::size_t its, std::uint64_t seed, bool tells)
      : Log(LogLevel::debug), number(its), heap{Dice(seed)}, verbose(tells) {}

  /// Makes a call of the engine's, as Endpoint would.
  template <typename Call>
  auto call(Call body) -> decltype(body()) try {
    const Heap::Scope scope(&heap);
    return body();
  } catch (const std::bad_alloc&) {
    if constexpr (!std::is_void_v<decltype(body())>) return Errc::no_resources;
  }
  void write(LogLevel /*level*/, std::string_view line) override {
    const Heap::Scope own;
    if (verbose) fmt::print("    process {}: {}\n", number, line);
  }
  [[nodiscard]] bool running() const { return state == State::running; }

  std::size_t number;
  Heap heap;
  bool verbose;
  Contact contact;
  Notebook notebook;
  std::unique_ptr<Engine> engine;
  State state = State::running;
  bool has_begun_close = false;
  bool has_been_away = false;  ///< And has not polled since.
  bool has_cancelled = false;  ///< Or has set a deadline.
  Closer* closer = nullptr;
  Time close_deadline = never;
  Time stalled_until{};
  std::vector<Op*> open;
  std::map<std::size_t, Peer> peers;  ///< By process: what this one calls it.
  std::map<std::size_t, Zone*> zones;
  std::map<Peer, std::size_t> process_of;
  std::map<std::size_t, std::uint64_t> last_call_from;
  std::set<std::pair<Peer, Operation>> events;
  std::vector<Claimed> claims;
  std::array<Op*, 2> catch_all{};  ///< Receives for any untagged message, and for any tagged one.
  std::string complaint;           ///< A promise that a handler saw broken.
  std::vector<std::pair<Ticket, Op*>> tickets;
};

struct Records {
  explicit Records(std::uint64_t seed) : dice(seed) {}

  /// The process that `owner` calls `peer`.
  Process& behind(Process& owner, Peer peer);
  /// Whether neither process has lost the other.
  bool in_touch(const Process& one, const Process& other);

  Dice dice;
  Network network{dice};
  Limits limits;
  bool verbose = false;
  std::deque<Op> ops;  // The engines go first, as they point into these.
  std::deque<Zone> zones;
  std::deque<Process> processes;
};

}  // namespace sennit::sim
