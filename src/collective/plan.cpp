#include "collective/plan.hpp"

#include <fmt/format.h>

#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail {
namespace {

using Which = Collective::Kind;
using algorithm::Blocks;

bool reduces(Which kind) {
  return kind == Which::reduce || kind == Which::all_reduce || kind == Which::reduce_scatter ||
         kind == Which::scan || kind == Which::exclusive_scan;
}

bool has_root(Which kind) {
  return kind == Which::broadcast || kind == Which::reduce || kind == Which::gather || kind == Which::scatter;
}

/// Checks one collective's buffers against each other.
class Checker {
 public:
  Checker(const Topology& topology, const Collective& what, std::size_t element)
      : topology_(topology), what_(what), element_(element) {}

  [[nodiscard]] const Status& status() const { return status_; }

  template <typename... Values>
  void require(bool holds, fmt::format_string<Values...> otherwise, Values&&... values) {
    if (!holds && status_)
      status_ = {Errc::invalid_argument, fmt::format(otherwise, std::forward<Values>(values)...)};
  }

  /// For a buffer that has a block for each member.
  Blocks blocks_of(std::string_view name, std::size_t size, std::span<const Block> listed) {
    const std::size_t members = topology_.size();
    if (!is_varying(what_)) {
      require(size % (members * element_) == 0,
              "the {} has {} bytes, which cannot be cut into {} equal blocks of {}-byte elements", name, size,
              members, element_);
      return {.each = size / members};
    }
    require(listed.size() == members, "{} blocks of the {} are listed, and the group has {} members",
            listed.size(), name, members);
    for (const Block& block : listed) {
      require(block.size == 0 || (block.offset <= size && block.size <= size - block.offset),
              "a block of {} bytes at {} is not within the {}, which has {}", block.size, block.offset, name,
              size);
      require(block.size % element_ == 0, "a block of {} bytes is not a whole number of elements",
              block.size);
    }
    return {.listed = listed, .varying = true};
  }

  void require_own_block(const Blocks& blocks, std::string_view name, std::size_t size) {
    if (!status_) return;
    const std::size_t own = blocks.of(topology_.me()).size;
    require(own == size, "this member's block has {} bytes, and {} has {}", own, name, size);
  }

 private:
  const Topology& topology_;
  const Collective& what_;
  std::size_t element_;
  Status status_;
};

}  // namespace

std::uint32_t signature_of(const Collective& what) {
  const auto field = [](auto value, int shift) { return static_cast<std::uint32_t>(value) << shift; };
  return field(what.kind, 0) |
         (reduces(what.kind) ? field(what.reduction.op, 4) | field(what.reduction.type, 8) : 0) |
         (has_root(what.kind) ? field(what.root, 16) : 0);
}

Status plan(Schedule& schedule, const Topology& topology, const Collective& what) {
  const Which kind = what.kind;
  if (kind > Which::exclusive_scan) return {Errc::invalid_argument, "there is no such kind of collective"};
  if (has_root(kind) && what.root >= topology.size())
    return {Errc::invalid_argument,
            fmt::format("the root is {}, and the group has {} members", what.root, topology.size())};
  if (reduces(kind)) {
    schedule.reduce_with(what.reduction);
    if (schedule.kernel() == nullptr)
      return {Errc::invalid_argument, "that reduction does not apply to that type"};
  }
  const bool idle_side = has_root(kind) && what.root != topology.me();  // Only the root uses that buffer.
  Bytes source = what.source;
  const MutableBytes result = idle_side && kind == Which::reduce ? MutableBytes() : what.result;

  const std::size_t element = reduces(kind) ? schedule.element_size() : 1;
  Checker check(topology, what, element);
  Blocks sent{.varying = is_varying(what)};
  Blocks received = sent;
  if (kind == Which::all_to_all || kind == Which::reduce_scatter || (kind == Which::scatter && !idle_side)) {
    sent = check.blocks_of("source", source.size(), what.source_blocks);
    if (kind != Which::all_to_all) check.require_own_block(sent, "the result", result.size());
  }
  if (kind == Which::all_to_all || kind == Which::all_gather || (kind == Which::gather && !idle_side)) {
    received = check.blocks_of("result", result.size(), what.result_blocks);
    const bool one_block = kind != Which::all_to_all || !check.status();
    check.require_own_block(received, "what it sends itself",
                            one_block ? source.size() : sent.of(topology.me()).size);
  }
  const bool elementwise = reduces(kind) && kind != Which::reduce_scatter;
  if (elementwise) {
    check.require(source.size() % element == 0,
                  "the source has {} bytes, which is not a whole number of elements", source.size());
    check.require(idle_side || result.size() == source.size(),
                  "the source has {} bytes, and the result has {}", source.size(), result.size());
  }
  if (!check.status()) return check.status();
  if (elementwise && source.data() != result.data() && algorithm::overlap(source, result))
    source = schedule.set_aside(source);

  const Team all = topology.all();
  const std::size_t root = has_root(kind) ? topology.index_in_all(static_cast<Rank>(what.root)) : 0;
  switch (kind) {
    case Which::barrier: algorithm::barrier(schedule, topology); break;
    case Which::broadcast: algorithm::broadcast(schedule, all, root, result); break;
    case Which::reduce: algorithm::reduce(schedule, all, root, source, result); break;
    case Which::all_reduce: algorithm::all_reduce(schedule, topology, source, result); break;
    case Which::reduce_scatter: algorithm::reduce_scatter(schedule, topology, source, sent, result); break;
    case Which::gather: algorithm::gather(schedule, all, root, source, result, received); break;
    case Which::scatter: algorithm::scatter(schedule, all, root, source, sent, result); break;
    case Which::all_gather: algorithm::all_gather(schedule, all, source, result, received); break;
    case Which::all_to_all: algorithm::all_to_all(schedule, all, source, sent, result, received); break;
    case Which::scan:
    case Which::exclusive_scan:
      algorithm::scan(schedule, topology, source, result, kind == Which::exclusive_scan);
      break;
  }
  return {};
}

}  // namespace sennit::detail
