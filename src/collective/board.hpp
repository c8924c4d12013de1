#pragma once

#include <atomic>

#include "collective/executor.hpp"

namespace sennit::detail {

/// Barriers and short all-reduces within one host, through memory that all the members map. Each writes its
/// flag and its values to one cache line, and reads the others'. That takes one crossing, and no matching.
///
/// Rank 0 allocates the memory once the group has done a few such collectives by messages, which it goes on
/// doing unless every member can map it. The results are the same either way.
class Board final : private Continuation, private Engine::Polled {
 public:
  /// `owner` is resumed when advance() is worth calling again. `count` is that of the endpoint's boards.
  Board(Engine& engine, Continuation& owner, std::uint64_t id, std::size_t& count,
        const std::vector<Peer>& members, const Topology& topology)
      : engine_(engine), owner_(owner), id_(id), count_(count), members_(members), topology_(topology) {}
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board() { release(); }

  [[nodiscard]] bool suits(const Collective& what) const;
  /// Comes before each collective that suits it, and is called again until it returns true. Throws
  /// std::bad_alloc.
  bool prepare(Executor& executor);
  /// Comes after each.
  void note_use() { ++uses_; }
  [[nodiscard]] bool ready() const { return slots_ != nullptr; }

  /// Writes this member's part, unless it has. Returns whether the result is there, for which it waits a
  /// moment.
  bool advance(const Collective& what, const Schedule& schedule, std::uint32_t signature);

  [[nodiscard]] Breakage failure() const { return failure_; }
  void release() noexcept;

 private:
  // Each member reads a line of every other's.
  static constexpr std::size_t most_members = 64;
  static constexpr std::size_t most_bytes = 56;

  // A CPU fetches lines in pairs.
  struct alignas(128) Slot {
    std::atomic<std::uint32_t> round;
    std::uint32_t signature;
    std::array<std::byte, most_bytes> values;
  };
  enum class Stage : std::uint8_t { unused, telling, voting, decided };

  bool on_end(const Completion& done) noexcept override;
  void resume() noexcept override {}
  void poll() noexcept override;
  Time tick(Time now) noexcept override;
  /// A member can be one round ahead of another, so the rounds take turns between two slots.
  [[nodiscard]] Slot& slot_of(std::size_t rank) const { return slots_[2 * rank + round_ % 2]; }
  void offer();
  bool have_all_come();
  void combine_all(MutableBytes result, const Schedule& schedule) const;
  void stop_watching();

  Engine& engine_;
  Continuation& owner_;
  std::uint64_t id_;
  std::size_t& count_;
  const std::vector<Peer>& members_;
  const Topology& topology_;

  Slot* slots_ = nullptr;
  std::uint32_t round_ = 0;
  std::uint32_t signature_ = 0;
  bool waiting_ = false;
  std::size_t missing_ = 0;  // The first member whose part has not been seen.
  Time waiting_since_ = never;
  bool watching_ = false;
  Breakage failure_;

  std::size_t uses_ = 0;
  Stage stage_ = Stage::unused;
  Schedule setup_;
  std::array<std::uint64_t, 2> offer_{};  // Whether there is a board, and its key.
  std::uint8_t vote_ = 0;
  Mapped mapped_;
  bool allocated_ = false;
};

}  // namespace sennit::detail
