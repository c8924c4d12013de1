#include "sim/collectives/exercise.hpp"

#include <cmath>

#include "base/bytes.hpp"

namespace sennit::sim {
namespace {

template <typename T, typename Op>
void fold(MutableBytes into, const std::byte* with, Op op) {
  for (std::size_t at = 0; at < into.size(); at += sizeof(T))
    store(&into[at], static_cast<T>(op(load<T>(&into[at]), load<T>(with + at))));
}

}  // namespace

Exercise::Exercise(Dice& dice, std::size_t members, bool short_one)
    : kind_(short_one        ? dice.pick({Kind::barrier, Kind::all_reduce})
            : dice.one_in(4) ? Kind::all_reduce
                             : static_cast<Kind>(dice.below(11))),
      reduction_(dice.pick<Reduction>({{ReduceOp::sum, DataType::uint64},
                                       {ReduceOp::max, DataType::int32},
                                       {ReduceOp::bit_xor, DataType::uint8},
                                       {ReduceOp::sum, DataType::float64}})),
      root_(dice.below(members)),
      varying_(kind_ >= Kind::reduce_scatter && kind_ <= Kind::all_to_all && dice.one_in(2)),
      salt_(dice.next()),
      parts_(members) {
  const bool has_blocks = kind_ >= Kind::reduce_scatter && kind_ <= Kind::all_to_all;
  // The longest are past the sizes at which the algorithms change, as far as memory allows.
  const std::size_t longest = std::min<std::size_t>(has_blocks ? 40'000 : 140'000 * members,
                                                    (6 << 20) / members / (has_blocks ? members : 1));
  size_ = dice.below(1 + dice.pick<std::size_t>({8, 64, 300, std::min<std::size_t>(longest, 5000),
                                                 std::min<std::size_t>(longest, 40'000), longest}));
  if (short_one) size_ = dice.below(65);
  size_ -= size_ % element_size(reduction_);
  for (std::size_t rank = 0; rank < members; ++rank) lay_out(dice, rank);
  for (std::size_t rank = 0; rank < members; ++rank) expect(rank);
}

std::string Exercise::describe() const {
  return fmt::format("kind {}{}, {} bytes, type {}, root {}", static_cast<int>(kind_),
                     varying_ ? " varying" : "", size_, static_cast<int>(reduction_.type), root_);
}

bool Exercise::reduces() const {
  return kind_ == Kind::reduce || kind_ == Kind::all_reduce || kind_ == Kind::reduce_scatter ||
         kind_ >= Kind::scan;
}

std::size_t Exercise::size_between(std::size_t from, std::size_t to) const {
  if (!varying_) return size_;
  const bool by_sender = kind_ == Kind::gather || kind_ == Kind::all_gather || kind_ == Kind::all_to_all;
  const bool by_receiver =
      kind_ == Kind::scatter || kind_ == Kind::reduce_scatter || kind_ == Kind::all_to_all;
  Dice dice(salt_ + (by_sender ? from : 0) * 1000 + (by_receiver ? to : 0));
  const std::size_t size = dice.one_in(4) ? 0 : dice.below(2 * size_ + 1);
  return size - size % element_size(reduction_);
}

void Exercise::lay_out(Dice& dice, std::size_t rank) {
  Part& part = parts_[rank];
  const std::size_t members = parts_.size();
  // Listed blocks lie in reverse, with gaps.
  const auto blocks = [&](std::vector<Block>& list, auto size_of) {
    list.resize(members);
    std::size_t end = 0;
    for (std::size_t i = 0; i < members; ++i) {
      const std::size_t other = varying_ ? members - 1 - i : i;
      list[other] = {end + (varying_ ? 8 * dice.below(2) : 0), size_of(other)};
      end = list[other].offset + list[other].size;
    }
    return end;
  };
  const bool root = rank == root_;
  if (kind_ == Kind::all_to_all || kind_ == Kind::reduce_scatter || (kind_ == Kind::scatter && root)) {
    part.source.size = blocks(part.source_blocks, [&](std::size_t to) { return size_between(rank, to); });
  } else if (kind_ > Kind::broadcast && kind_ != Kind::scatter) {
    part.source.size = size_between(rank, rank);
  }
  if (kind_ == Kind::all_to_all || kind_ == Kind::all_gather || (kind_ == Kind::gather && root)) {
    part.result.size = blocks(part.result_blocks, [&](std::size_t from) { return size_between(from, rank); });
  } else if (kind_ != Kind::barrier && kind_ != Kind::gather && (kind_ != Kind::reduce || root)) {
    part.result.size = size_between(rank, rank);
  }
  // Apart, in place, or overlapping anyhow.
  part.result.offset = dice.pick<std::size_t>(
      {part.source.size + 1, part.source.size + 1, 0, dice.below(part.source.size + 1)});
  part.memory.resize(std::max(part.source.size, part.result.offset + part.result.size) + 8);
  Dice values(dice.next());
  for (std::size_t at = 0; at + 8 <= part.memory.size(); at += 8) {
    const std::uint64_t word = values.next();
    reduction_.type == DataType::float64 ? store(&part.memory[at], static_cast<double>(word) * 0x1p-64)
                                         : store(&part.memory[at], word);
  }
  const Block input = kind_ == Kind::broadcast ? part.result : part.source;
  part.input.assign(&part.memory[input.offset], &part.memory[input.offset + input.size]);
}

Exercise::Buffer Exercise::reduced(std::size_t members,
                                   const std::function<Block(const Part&)>& block) const {
  const auto bytes_of_member = [&](std::size_t rank) {
    return Bytes(parts_[rank].input).subspan(block(parts_[rank]).offset, block(parts_[rank]).size);
  };
  Buffer all(bytes_of_member(0).begin(), bytes_of_member(0).end());
  for (std::size_t rank = 1; rank < members; ++rank) {
    const std::byte* with = bytes_of_member(rank).data();
    switch (reduction_.type) {
      case DataType::uint64: fold<std::uint64_t>(all, with, std::plus()); break;
      case DataType::int32: fold<std::int32_t>(all, with, std::ranges::max); break;
      case DataType::uint8: fold<std::uint8_t>(all, with, std::bit_xor()); break;
      default: fold<double>(all, with, std::plus());
    }
  }
  return all;
}

/// Works out the whole of the member's memory afterwards, in the plainest way.
void Exercise::expect(std::size_t rank) {
  Part& part = parts_[rank];
  part.expected = part.memory;
  const auto put = [&](std::size_t at, Bytes bytes) {
    std::ranges::copy(bytes, &part.expected[part.result.offset + at]);
  };
  const auto block_from = [&](std::size_t from) {
    const Block block =
        parts_[from].source_blocks.empty() ? parts_[from].source : parts_[from].source_blocks[rank];
    return Bytes(parts_[from].input).subspan(block.offset, block.size);
  };
  if (part.result.size == 0) return;
  if (kind_ == Kind::broadcast) return put(0, parts_[root_].input);
  if (kind_ == Kind::scatter) return put(0, block_from(root_));
  if (kind_ == Kind::reduce_scatter)
    return put(0, reduced(parts_.size(), [&](const Part& each) { return each.source_blocks[rank]; }));
  if (kind_ == Kind::all_reduce && rank > 0)
    return put(0, Bytes(parts_[0].expected).subspan(parts_[0].result.offset, size_));
  if (reduces()) {
    const std::size_t members = kind_ == Kind::scan             ? rank + 1
                                : kind_ == Kind::exclusive_scan ? rank
                                                                : parts_.size();
    if (members > 0) put(0, reduced(members, [](const Part& each) { return each.source; }));
    return;
  }
  for (std::size_t from = 0; from < parts_.size(); ++from)
    put(part.result_blocks[from].offset, block_from(from));
}

Collective Exercise::collective_for(std::size_t rank) {
  Part& part = parts_[rank];
  return {.kind = kind_,
          .source = Bytes(part.memory).first(part.source.size),
          .result = MutableBytes(part.memory).subspan(part.result.offset, part.result.size),
          .reduction = reduction_,
          .root = root_,
          .source_blocks = varying_ ? part.source_blocks : std::span<const Block>(),
          .result_blocks = varying_ ? part.result_blocks : std::span<const Block>(),
          .varying = varying_};
}

void Exercise::check(std::size_t rank) {
  Part& part = parts_[rank];
  const Bytes result = Bytes(part.memory).subspan(part.result.offset, part.result.size);
  if (kind_ == Kind::all_reduce) {
    if (!first_result_) first_result_.emplace(result.begin(), result.end());
    require(std::ranges::equal(result, *first_result_), "member {} has other bits than another: {}", rank,
            describe());
  }
  // The model adds in another order.
  for (std::size_t at = 0; reduces() && reduction_.type == DataType::float64 && at < result.size();
       at += sizeof(double)) {
    std::byte* const expected = &part.expected[part.result.offset + at];
    if (std::abs(load<double>(&result[at]) - load<double>(expected)) < 1e-10)
      store(expected, load<double>(&result[at]));
  }
  require(part.memory == part.expected, "member {} has the wrong bytes: {}", rank, describe());
}

}  // namespace sennit::sim
