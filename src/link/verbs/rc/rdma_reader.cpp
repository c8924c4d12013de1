#include "link/verbs/rc/rdma_reader.hpp"

namespace sennit::detail::verbs {
namespace {

constexpr std::uint64_t longest_part = 256 << 10;
constexpr std::size_t most_flying = 4 * longest_part;  // On a lane. At 400 Gb/s, that lasts 20 us.

std::size_t range_count(const ReadTarget& into) { return into.ranges != nullptr ? into.ranges->size() : 1; }

/// With its offsets from the first bytes.
Range range_at(const ReadTarget& into, std::size_t index) {
  if (into.ranges == nullptr) return {0, 0, into.bytes.size()};
  const Range& range = (*into.ranges)[index];
  return {range.local - into.local_start, range.remote - into.remote_start, range.size};
}

}  // namespace

void RdmaReader::add(ReadLane& lane) { lanes_.push_back({&lane}); }

RdmaReader::Lane* RdmaReader::find(const ReadLane& pair) {
  const auto found = std::ranges::find(lanes_, &pair, &Lane::pair);
  return found != lanes_.end() ? &*found : nullptr;
}

std::unique_ptr<RdmaRead> RdmaReader::start_read(const RemoteBuffer& from, const ReadTarget& into,
                                                 std::uint64_t transfer) {
  if (lanes_.empty()) return nullptr;
  const ReadLane& first = *lanes_[0].pair;
  const auto key = static_cast<std::uint32_t>(from.key);
  if (from.key != Loans::key_for(first.peer.place, key)) return nullptr;  // It was for an earlier path.
  if (!loans_) loans_ = first.transport.packets.take();
  auto read = std::make_unique<Read>();
  for (const Lane& lane : lanes_) {
    RcTransport& transport = lane.pair->transport;
    read->registrations[transport.device->place] = transport.registrar.for_reads(*into.memory);
  }
  if (!loans_ || read->registrations[first.transport.device->place] == nullptr) return nullptr;
  read->reader = this;
  read->from = from;
  read->into = into;
  read->transfer = transfer;
  read->keys[first.peer.place] = key;
  if (lanes_.size() > 1) read->stage = Read::Stage::keys;
  reads_.push_back(*read);
  post_waiting();
  owner_.schedule();
  return read;
}

/// The one with the fewest bytes in flight.
RdmaReader::Lane* RdmaReader::choose_lane(const Read& read, bool for_loan) {
  Lane* best = nullptr;
  for (Lane& lane : std::span(lanes_).first(for_loan ? 1 : lanes_.size())) {
    const ReadLane& pair = *lane.pair;
    const bool can = for_loan || (lane.bytes < most_flying &&
                                  read.registrations[pair.transport.device->place] != nullptr &&
                                  (&lane == lanes_.data() || read.keys[pair.peer.place] != 0));
    if (can && lane.posted - lane.ended < lane.parts.size() && pair.takes_read() &&
        (best == nullptr || lane.bytes < best->bytes))
      best = &lane;
  }
  return best;
}

/// False if it has nothing to post now, or no lane has room.
bool RdmaReader::post_next(Read& read) {
  using enum Read::Stage;
  while (read.stage == bytes && read.within == range_at(read.into, read.range).size) {
    read.within = 0;
    if (++read.range == range_count(read.into)) read.stage = guard;
  }
  if (read.stage == ended || (read.stage == guard && read.flying > 0)) return false;
  Lane* lane = choose_lane(read, read.stage != bytes);
  if (lane == nullptr) return false;
  if (read.stage != bytes) {
    ibv_sge room = piece_of(loans_);
    room.addr += lane->posted % lane->parts.size() * sizeof(Loan);
    room.length = sizeof(Loan);
    read.stage = read.stage == keys ? bytes : ended;
    post(*lane, {&read, 0}, room, read.from.guard_address, lane->pair->peer.loans_key);
    return true;
  }
  const Device& device = *lane->pair->transport.device;
  const Range range = range_at(read.into, read.range);
  const auto size = static_cast<std::uint32_t>(
      std::min<std::uint64_t>({range.size - read.within, longest_part, device.choice.max_message}));
  const std::uint64_t within = std::exchange(read.within, read.within + size);
  post(*lane, {&read, size},
       {reinterpret_cast<std::uintptr_t>(read.into.bytes.data()) + range.local + within, size,
        read.registrations[device.place]->lkey},
       read.from.address + range.remote + within, read.keys[lane->pair->peer.place]);
  return true;
}

void RdmaReader::post_waiting() {
  for (Read* read = reads_.front(); read != nullptr;) {
    if (post_next(*read)) continue;
    if (read->stage < Read::Stage::guard) break;
    read = read->next;
  }
}

void RdmaReader::post(Lane& lane, Part part, ibv_sge into, std::uint64_t address, std::uint32_t key) {
  ibv_send_wr work{};
  work.sg_list = &into;
  work.num_sge = 1;
  work.opcode = IBV_WR_RDMA_READ;
  work.send_flags = IBV_SEND_SIGNALED;
  work.wr.rdma = {address, key};
  lane.part(lane.posted++) = part;
  lane.bytes += part.size;
  ++part.read->flying;
  lane.pair->post_read(work);
}

void RdmaReader::on_part(const ReadLane& pair) {
  Lane* lane = find(pair);
  if (lane == nullptr) return;
  const std::size_t place = lane->ended % lane->parts.size();
  const auto [read, size] = lane->part(lane->ended++);
  lane->bytes -= size;
  --read->flying;
  if (size == 0) {
    const auto loan = load<Loan>(&loans_.bytes()[place * sizeof(Loan)]);
    read->failed |= loan.guard != read->from.guard;
    read->keys = loan.keys;
  }
  finish_if_done(*read);
  owner_.schedule();
}

void RdmaReader::remove(const ReadLane& pair) {
  Lane* lane = find(pair);
  if (lane == nullptr) return;
  // The rails go before the first lane does.
  const bool last = lanes_.size() == 1;
  for (; lane->ended < lane->posted; ++lane->ended) {
    --lane->part(lane->ended).read->flying;
    lane->part(lane->ended).read->failed = true;
  }
  lanes_.erase(lanes_.begin() + (lane - lanes_.data()));
  reads_.for_each([&](Read& read) {
    read.failed |= last;
    finish_if_done(read);
  });
}

void RdmaReader::finish_if_done(Read& read) {
  if (read.failed) read.stage = Read::Stage::ended;
  if (read.stage != Read::Stage::ended || read.flying > 0) return;
  reads_.remove(read);
  finished_.push_back(read);
  owner_.request_report();
}

/// A rail may be dead, and Soft-RoCE has been seen to lose a read without ever repeating or failing it.
Time RdmaReader::advance() {
  constexpr Duration patience = 2s;
  if (reads_.empty()) return never;
  post_waiting();
  const Time now = SystemClock().now();
  Time next = never;
  for (Lane& lane : lanes_) {
    if (std::exchange(lane.ended_when_seen, lane.ended) != lane.ended) lane.stalled_at = never;
    if (lane.ended < lane.posted) lane.stalled_at = std::min(lane.stalled_at, now + patience);
    next = std::min(next, lane.stalled_at);
    if (now < lane.stalled_at) continue;
    lane.pair->break_off("an RDMA read has stalled");
    return now;
  }
  return next;
}

void RdmaReader::cancel(Read& read) {
  while (read.flying > 0) {
    const auto lane = std::ranges::find_if(lanes_, [&](Lane& each) {
      for (std::uint64_t number = each.ended; number < each.posted; ++number) {
        if (each.part(number).read == &read) return true;
      }
      return false;
    });
    lane->pair->break_off("an RDMA read has been cancelled");
  }
  (read.stage == Read::Stage::ended ? finished_ : reads_).remove(read);
  owner_.schedule();
}

void RdmaReader::report(Sink& sink, Peer peer) {
  while (Read* read = finished_.pop_front()) {
    read->reader = nullptr;
    sink.on_rdma_read(peer, read->transfer, !read->failed);
  }
}

}  // namespace sennit::detail::verbs
