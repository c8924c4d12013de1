#pragma once

#include <functional>

#include "sennit/collective.hpp"
#include "sim/dice.hpp"

namespace sennit::sim {

/// A random collective: each member's buffers, and what must come of them.
class Exercise {
 public:
  /// A `short_one` is a barrier, or an all-reduce of a few elements.
  Exercise(Dice& dice, std::size_t members, bool short_one);

  [[nodiscard]] std::string describe() const;
  [[nodiscard]] Collective collective_for(std::size_t rank);
  /// After a success at that member. Throws BrokenPromise.
  void check(std::size_t rank);
  /// After any end, so that ASan sees a late access.
  void free_buffers(std::size_t rank) { parts_[rank].memory = Buffer(); }

 private:
  using Buffer = std::vector<std::byte>;
  using Kind = Collective::Kind;

  struct Part {
    Buffer memory;
    Block source;
    Block result;
    std::vector<Block> source_blocks;
    std::vector<Block> result_blocks;
    Buffer input;  ///< The source as it was.
    Buffer expected;
  };

  [[nodiscard]] bool reduces() const;
  [[nodiscard]] std::size_t size_between(std::size_t from, std::size_t to) const;
  void lay_out(Dice& dice, std::size_t rank);
  void expect(std::size_t rank);
  [[nodiscard]] Buffer reduced(std::size_t members, const std::function<Block(const Part&)>& block) const;

  Kind kind_;
  Reduction reduction_;
  std::size_t root_;
  bool varying_;
  std::size_t size_;
  std::uint64_t salt_;
  std::vector<Part> parts_;
  std::optional<Buffer> first_result_;
};

}  // namespace sennit::sim
