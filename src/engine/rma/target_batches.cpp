// The target's side of batches: their lists of ranges, and the requests that use them.

#include "engine/rma/target.hpp"

namespace sennit::detail {
namespace {

bool add_up(const std::vector<Range>& ranges, std::uint64_t extent, std::uint64_t size) {
  for (const Range& range : ranges) {
    if (range.local > extent || range.size > extent - range.local || range.size > size) return false;
    size -= range.size;
  }
  return size == 0;
}

}  // namespace

bool RmaTarget::on_ranges(Channel& channel, Bytes frame) {
  std::vector<Range>& listed = channel.rma.listed;
  wire::Ranges head;
  if (!take(frame, head)) return false;
  if (head.first == 0) listed = std::vector<Range>();
  std::size_t room = max_batch_ranges;
  channel.rma.responses.for_each([&](const Response& response) {
    if (response.batch != nullptr) room -= response.batch->ranges->ranges().size();
  });
  if (head.first != listed.size() || head.count > room) return false;
  listed.reserve(head.count);
  for (wire::Ranges::Entry entry{}; listed.size() < head.count && take(frame, entry);)
    listed.push_back({.local = entry.offset, .remote = entry.source, .size = entry.size});
  return frame.empty();
}

bool RmaTarget::on_batch(Channel& channel, Incoming& incoming, Bytes body) {
  using wire::Request;
  const Request& request = incoming.request;
  const bool put = request.action == Operation::put;
  std::vector<Range> ranges = std::exchange(channel.rma.listed, {});
  wire::BatchBody batch;
  if (!take(body, batch) || !body.empty() || (!put && request.action != Operation::get)) return false;
  incoming.size = batch.size;

  const unsigned manner = request.flags & (Request::moved | Request::streamed | Request::fetches);
  if (manner == Request::moved) {
    finish(channel, incoming);
    acknowledge(channel, incoming.target.status);
    return true;
  }
  if (batch.ranges == 0) ranges = std::vector<Range>();
  if (manner != (put ? Request::streamed : Request::fetches) || ranges.size() != batch.ranges ||
      !add_up(ranges, request.size, batch.size))
    return false;
  incoming.ranges =
      std::make_unique<RangeStream>(std::make_shared<const std::vector<Range>>(std::move(ranges)), batch.size,
                                    incoming.target.bytes, 0, incoming.target.gpu);
  auto kept = std::make_unique<Incoming>(std::move(incoming));
  if (put) {
    if (kept->target.gpu != nullptr) zero_copy_peers_.insert(channel.peer);
    channel.rma.incoming_put = std::move(kept);
    return true;
  }
  if (channel.rma.responses_waiting == wire::max_open_reads) return false;
  ++channel.rx.messages;
  if (!core_.channels.reach(channel) && !channel.connecting()) return true;
  if (wire::is_counted(kept->target.status)) ++channel.rma.refusals_given;
  Response& response = queue(channel);
  response.source = kept->target;
  response.batch = std::move(kept);
  return true;
}

bool RmaTarget::unpack(Channel& channel, Slice slice, Bytes bytes) {
  Incoming* put = channel.rma.incoming_put.get();
  if (put == nullptr || put->ranges == nullptr) return false;
  if (bytes.empty() || place(channel, slice, bytes.size()).data == nullptr) return true;
  put->ranges->fill(bytes);
  put->placed += bytes.size();
  return true;
}

}  // namespace sennit::detail
