#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "collective/combine.hpp"
#include "collective/topology.hpp"

namespace sennit::detail {

struct Step {
  enum class Kind : std::uint8_t {
    send,              ///< Of `left`.
    receive,           ///< Into `to`.
    receive_combined,  ///< Like `combine`, with the message for the operand that is null.
    copy,              ///< From `left`, which may overlap `to`.
    combine,
    wait,  ///< For all the sends and receives so far.
  };

  Kind kind = Kind::wait;
  Rank member = 0;
  std::size_t size = 0;
  std::byte* to = nullptr;
  const std::byte* left = nullptr;
  const std::byte* right = nullptr;
};

/// One member's part in a collective, as an algorithm writes it down. Whatever has no bytes is left out, on
/// both sides. The methods that add to it throw std::bad_alloc.
class Schedule {
 public:
  void clear();
  void reduce_with(Reduction reduction);

  void send(Rank to, Bytes bytes) {
    if (!bytes.empty()) steps_.push_back({Step::Kind::send, to, bytes.size(), nullptr, bytes.data()});
  }
  void receive(Rank from, MutableBytes into) {
    if (!into.empty()) steps_.push_back({Step::Kind::receive, from, into.size(), into.data()});
  }
  /// An empty message, and its receive.
  void signal(Rank to) { steps_.push_back({Step::Kind::send, to}); }
  void await(Rank from) { steps_.push_back({Step::Kind::receive, from}); }
  void wait() {
    if (!steps_.empty() && steps_.back().kind != Step::Kind::wait) steps_.emplace_back();
  }
  void copy(std::byte* to, Bytes from);
  void combine(MutableBytes to, const std::byte* left, const std::byte* right) {
    if (!to.empty()) steps_.push_back({Step::Kind::combine, 0, to.size(), to.data(), left, right});
  }

  enum class Own : std::uint8_t { left, right };
  /// Receives a message, combines it with `own`, and waits. `to` may be `own`, but no send that is under way
  /// may be reading it.
  void receive_combined(Rank from, MutableBytes to, const std::byte* own, Own side);
  /// The same, but `own` is sent to that member meanwhile.
  void trade_combined(Rank with, MutableBytes to, const std::byte* own, Own side);

  /// Memory that lasts until clear().
  MutableBytes scratch(std::size_t size);
  /// Copies the bytes to such memory, and returns the copy.
  Bytes set_aside(Bytes bytes);

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  [[nodiscard]] Combine kernel() const { return kernel_; }
  [[nodiscard]] std::size_t element_size() const { return element_size_; }
  [[nodiscard]] std::size_t elements_in(std::size_t size) const {
    return size >> std::countr_zero(element_size_);
  }
  [[nodiscard]] std::size_t memory() const { return steps_.capacity() * sizeof(Step) + scratch_size_; }

 private:
  void land_and_combine(Rank from, MutableBytes to, const std::byte* own, Own side);

  std::vector<Step> steps_;
  Combine kernel_ = nullptr;
  std::size_t element_size_ = 1;
  std::vector<std::unique_ptr<std::byte[]>> scratch_;
  std::size_t scratch_size_ = 0;
  MutableBytes landing_;
};

}  // namespace sennit::detail
