#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/list.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

/// How the user wants to hear of an operation's end.
struct Reporting {
  void* context = nullptr;
  Counter* counter = nullptr;
  bool quiet = false;
  bool internal = false;  ///< The user hears nothing. The context, unless it is null, is a Continuation.
};

/// Work above the engine that goes on when its operations have ended.
class Continuation : public ListNode<Continuation> {
 public:
  /// It may only take note, since the engine is in the middle of something. Returns whether resume() is due.
  virtual bool on_end(const Completion& done) noexcept = 0;
  /// Runs in progress(), and may post operations.
  virtual void resume() noexcept = 0;

 protected:
  ~Continuation() = default;

 private:
  friend class CompletionQueue;
  bool due_ = false;
};

/// An operation reserves its slot before it is accepted, so the queue cannot overrun and ending an
/// operation cannot fail.
class CompletionQueue {
 public:
  /// Sees the end of each operation that has a counter, before the user can.
  class Finisher {
   public:
    /// May change the completion. Returns the counter to count it on.
    virtual Counter* finish(Counter* counter, Completion& done) = 0;

   protected:
    ~Finisher() = default;
  };
  void set_finisher(Finisher& finisher) { finisher_ = &finisher; }

  [[nodiscard]] bool has_room() const { return reserved_ != capacity_; }
  /// Throws std::bad_alloc.
  void make_room(std::size_t slots = 1) {
    if (capacity_ - reserved_ < slots) [[unlikely]]
      grow();
  }
  /// After make_room().
  void reserve() { ++reserved_; }
  void unreserve() { --reserved_; }

  void count(Counter* counter, Errc status) {
    if (counter == nullptr || !counting_) return;
    news_ = true;
    (status == Errc::ok ? counter->succeeded : counter->failed).fetch_add(1, std::memory_order_release);
  }
  /// Whether a counter has moved or a completion has been queued since this was last asked.
  bool take_news() { return std::exchange(news_, false); }
  /// The user's counters may be gone.
  void stop_counting() { counting_ = false; }

  /// Ends an operation that has reserved a slot. `describe` fills in the rest of the completion.
  template <typename Describe>
  void complete(const Reporting& reporting, Errc status, Describe describe) {
    if (reporting.internal || (reporting.counter != nullptr && finisher_ != nullptr)) [[unlikely]] {
      Completion done{.context = reporting.context, .status = status};
      describe(done);
      return finish(reporting, done);
    }
    count(reporting.counter, status);
    if (reporting.quiet && status == Errc::ok) return unreserve();
    Completion& done = next_slot();
    done = Completion{.context = reporting.context, .status = status};
    describe(done);
  }

  void schedule(Continuation& next) {
    if (!std::exchange(next.due_, true)) due_.push_back(next);
  }
  void unschedule(Continuation& next) {
    if (std::exchange(next.due_, false)) due_.remove(next);
  }
  [[nodiscard]] bool any_due() const { return !due_.empty(); }
  [[gnu::noinline]] void resume_due() {
    while (Continuation* next = due_.front()) {
      unschedule(*next);
      next->resume();
    }
  }

  /// Free slots, perhaps none, for completions without a reservation. filled() commits them.
  std::span<Completion> room() {
    if (direct_ != direct_end_) [[likely]]
      return {direct_, direct_end_};
    const std::size_t start = tail_ & (capacity_ - 1);
    return {slots_.data() + start, std::min(capacity_ - reserved_, capacity_ - start)};
  }
  void filled(std::size_t count) {
    if (direct_ != direct_end_) [[likely]] {
      direct_ += count;
    } else {
      news_ = true;
      tail_ += count;
      reserved_ += count;
    }
  }

  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const { return tail_ - head_; }

  template <typename Predicate>
  [[nodiscard]] bool holds(Predicate wanted) const {
    for (std::size_t i = head_; i != tail_; ++i) {
      if (wanted(slots_[i & (capacity_ - 1)])) return true;
    }
    return false;
  }

  /// Has the completions that `work` produces written straight to `scratch`, as far as they fit, and returns
  /// those. The queue must be empty, and `work` must not throw.
  template <typename Work>
  std::span<Completion> collect(std::span<Completion> scratch, Work work) {
    direct_ = scratch.data();
    direct_end_ = scratch.data() + scratch.size();
    work();
    direct_end_ = direct_;
    return {scratch.data(), direct_};
  }

  std::span<Completion> pop(std::span<Completion> scratch) {
    const std::size_t taken = std::min(size(), scratch.size());
    for (std::size_t i = 0; i < taken; ++i) scratch[i] = slots_[(head_ + i) & (capacity_ - 1)];
    head_ += taken;
    reserved_ -= taken;
    // Starting again at the front keeps the queue in a few cache lines, however large it once grew.
    if (empty()) head_ = tail_ = 0;
    return scratch.first(taken);
  }

 private:
  Completion& next_slot() {
    if (direct_ == direct_end_) {
      news_ = true;
      return slots_[tail_++ & (capacity_ - 1)];
    }
    unreserve();
    return *direct_++;
  }

  [[gnu::noinline]] void finish(const Reporting& reporting, Completion& done) {
    if (reporting.internal) {
      auto* const next = static_cast<Continuation*>(reporting.context);
      if (next != nullptr && next->on_end(done)) schedule(*next);
      return unreserve();
    }
    Counter* counter = counting_ ? finisher_->finish(reporting.counter, done) : nullptr;
    count(counter, done.status);
    if (reporting.quiet && done.status == Errc::ok) return unreserve();
    next_slot() = done;
  }

  [[gnu::noinline]] void grow() {
    std::vector<Completion> larger(std::max<std::size_t>(2 * capacity_, 256));
    for (std::size_t i = head_; i != tail_; ++i)
      larger[i & (larger.size() - 1)] = slots_[i & (capacity_ - 1)];
    slots_ = std::move(larger);
    capacity_ = slots_.size();
  }

  std::vector<Completion> slots_;
  Finisher* finisher_ = nullptr;
  List<Continuation> due_;
  Completion* direct_ = nullptr;
  Completion* direct_end_ = nullptr;
  std::size_t capacity_ = 0;
  bool counting_ = true;
  bool news_ = false;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
  std::size_t reserved_ = 0;  // Includes the slots that hold completions.
};

}  // namespace sennit::detail
