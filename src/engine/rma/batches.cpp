#include "engine/rma/batches.hpp"

#include "engine/checks.hpp"

namespace sennit::detail {
namespace {

template <typename... Values>
Status bad_batch(fmt::format_string<Values...> why, Values&&... values) {
  return {Errc::invalid_argument, fmt::format(why, std::forward<Values>(values)...)};
}

Status unknown_batch() { return bad_batch("the batch has been released, or is not this endpoint's"); }

/// False if the range runs past the last offset that there is.
bool widen(Extent& extent, std::uint64_t start, std::uint64_t size) {
  const std::uint64_t end = std::max(extent.start + extent.size, start + size);
  extent.start = std::min(extent.start, start);
  extent.size = end - extent.start;
  return start + size >= start;
}

}  // namespace

Result<Batches::Summary> Batches::summarize(std::span<const Range> ranges) {
  if (ranges.empty()) return Summary{};
  Summary all{0, {ranges[0].local}, {ranges[0].remote}};
  for (const Range& range : ranges) {
    if (!widen(all.local, range.local, range.size) || !widen(all.remote, range.remote, range.size) ||
        __builtin_add_overflow(all.size, range.size, &all.size))
      return bad_batch("range {} is too long: it has {} bytes", &range - ranges.data(), range.size);
  }
  return all;
}

Result<Batch> Batches::prepare(Key local, Peer peer, Key remote, std::span<const Range> ranges) {
  if (ranges.size() > max_batch_ranges)
    return past_limit("the number of ranges", ranges.size(), max_batch_ranges);
  const Terms* terms = regions_.find_terms(local);
  if (terms == nullptr) return Status(Errc::bad_key, "this endpoint has no region with the local key");
  for (const Range& range : ranges) {
    if (terms->allow(range.local, range.size, false, false) != Errc::ok)
      return Status(Errc::out_of_bounds,
                    fmt::format("range {} has {} bytes at {}, and the local region has {} at {}",
                                &range - ranges.data(), range.size, range.local, terms->size, terms->base));
  }
  Result<Summary> summary = summarize(ranges);
  if (!summary) return summary.status();
  if (ranges.empty()) summary->local.start = terms->base;
  const Grant grant = regions_.grant({local, summary->local.start}, summary->local.size, {false, false});
  local_keys_.insert(local);
  auto kept = std::make_shared<const std::vector<Range>>(ranges.begin(), ranges.end());
  return Batch{
      Pool<Prepared>::id_of(prepared_.make(Prepared{peer, remote, grant, std::move(kept), *summary}))};
}

Status Batches::release(Batch batch) {
  Prepared* prepared = prepared_.find(static_cast<std::uint64_t>(batch));
  if (prepared == nullptr) return unknown_batch();
  prepared_.recycle(*prepared);
  return {};
}

Result<RangeList> Batches::pick(const std::vector<Range>& ranges, const Selection& selection) {
  if (!selection.indices) return bad_batch("remote indices need local ones too");
  const std::span<const std::uint32_t> here = *selection.indices;
  const std::span<const std::uint32_t> there = selection.remote_indices.value_or(here);
  if (here.size() > max_batch_ranges)
    return past_limit("the number of indices", here.size(), max_batch_ranges);
  if (here.size() != there.size())
    return bad_batch("there are {} local indices and {} remote ones", here.size(), there.size());
  std::vector<Range> picked;
  picked.reserve(here.size());
  for (std::size_t i = 0; i < here.size(); ++i) {
    if (const std::uint32_t last = std::max(here[i], there[i]); last >= ranges.size())
      return bad_batch("index {} is selected, and the batch has {} ranges", last, ranges.size());
    const Range& local = ranges[here[i]];
    const Range& remote = ranges[there[i]];
    if (local.size != remote.size)
      return bad_batch("range {} has {} bytes, and is paired with range {}, which has {}", here[i],
                       local.size, there[i], remote.size);
    picked.push_back({local.local, remote.remote, local.size});
  }
  return RangeList(std::make_shared<const std::vector<Range>>(std::move(picked)));
}

Result<std::unique_ptr<BatchTransfer>> Batches::select(Batch batch, const Selection& selection) {
  Prepared* prepared = prepared_.find(static_cast<std::uint64_t>(batch));
  if (prepared == nullptr) return unknown_batch();
  if (!regions_.holds(prepared->local))
    return Status(Errc::bad_key, "the batch's local region has been revoked");
  RangeList ranges = prepared->ranges;
  Summary summary = prepared->summary;
  if (selection.indices || selection.remote_indices) {
    const Result<RangeList> picked = pick(*ranges, selection);
    if (!picked) return picked.status();
    ranges = *picked;
    const Result<Summary> of_picked = summarize(*ranges);
    if (!of_picked) return of_picked.status();
    summary.size = of_picked->size;
    summary.remote = ranges->empty() ? Extent{summary.remote.start} : of_picked->remote;
  }
  return std::make_unique<BatchTransfer>(BatchTransfer{
      prepared->peer,
      prepared->local.key,
      prepared->remote,
      summary.remote,
      {std::move(ranges), summary.size, prepared->local.bytes, summary.local.start, prepared->local.gpu}});
}

}  // namespace sennit::detail
