#include "link/datagram/datagram_path.hpp"

#include <bit>

namespace sennit::detail {
namespace {

constexpr Duration ack_delay = 200us;  // A reply in this time carries the ack.
constexpr Duration retry_delay = 100us;
/// Left in the pool for acks, or two senders could each wait for the other's.
constexpr std::size_t spare_packets = 4;

struct AddressHead {
  std::uint64_t token;
  std::uint32_t packet_size;
  std::uint32_t buffers;
};

/// How far `to` is past `from`, or 0 if it is not.
std::uint32_t lead(std::uint32_t to, std::uint32_t from) {
  return static_cast<std::int32_t>(to - from) > 0 ? to - from : 0;
}

}  // namespace

DatagramPath* Demux::find(std::uint64_t token) const {
  const auto found = paths_.find(token);
  return found != paths_.end() ? found->second : nullptr;
}

void Demux::dispatch(Bytes datagram) {
  DatagramHeader header{};
  DatagramPath* path = take(datagram, header) ? find(header.token) : nullptr;
  if (path == nullptr) return;
  if ((header.flags & DatagramHeader::by_reference) != 0) return path->on_reference(header, datagram);
  path->receive(header, datagram);
}

void Demux::note_sender(std::uint64_t& epoch) {
  if (++arrivals_ > 2 * buffers_wanted()) {
    ++epoch_;
    arrivals_ = 0;
    earlier_senders_ = std::exchange(senders_, 0);
  }
  if (std::exchange(epoch, epoch_) != epoch_) ++senders_;
}

/// Half of the pool is left for acks, and for the shares that peers have had before others began to send.
std::size_t Demux::share() const {
  return least_share + pooled_buffers / 2 / std::max({senders_, earlier_senders_, std::size_t{1}});
}

DatagramPath::DatagramPath(Owner& owner, Demux& demux) : Path(owner), demux_(demux) {
  do {
    token_ = demux.random_.draw<std::uint64_t>();
  } while (!demux.paths_.emplace(token_, this).second);
}

DatagramPath::~DatagramPath() { demux_.paths_.erase(token_); }

PathAddress DatagramPath::local_address() const {
  PathAddress own(sizeof(AddressHead) + address().size());
  std::ranges::copy(
      address(), store(own.data(), AddressHead{token_, static_cast<std::uint32_t>(demux_.pool_.packet_size()),
                                               static_cast<std::uint32_t>(demux_.buffers_wanted())}));
  return own;
}

Status DatagramPath::connect(Bytes remote) {
  AddressHead head{};
  if (!take(remote, head) || head.packet_size < 2 * grain) return Errc::protocol_error;
  if (Status reached = reach(remote); !reached) return reached;
  peer_token_ = head.token;
  congestion_.on_queue(head.buffers);
  body_size_ =
      std::min<std::size_t>(head.packet_size, demux_.longest_) / grain * grain - sizeof(DatagramHeader);
  return {};
}

std::size_t DatagramPath::most_flying() const {
  return demux_.lossy_ ? std::min(congestion_.window(), share_) : window;
}

std::size_t DatagramPath::free_slots() const {
  const std::size_t allowed = lead(limit_, oldest_ + static_cast<std::uint32_t>(sent_.size()));
  const std::size_t most = most_flying();
  return std::min(allowed, most - std::min(most, flying_ + due_));
}

std::size_t DatagramPath::write(std::span<const Bytes> pieces) {
  const std::uint64_t before = written_;
  // Other peers may have begun to send since it was given its share.
  if (demux_.lossy_ && sent_.empty() && share_ > Demux::least_share &&
      demux_.clock_.now() > quiet_since_ + congestion_.timeout())
    share_ = Demux::least_share;
  Gatherer bytes(pieces);
  for (std::size_t slots = free_slots(); slots > 0 && bytes.left() > 0; --slots) {
    Packet packet = bytes.left() > 4 * body_size_ ? take_long() : Packet();
    const std::size_t body_size = packet ? std::dynamic_extent : body_size_;
    if (!packet) packet = demux_.pool_.take(spare_packets);
    try {
      if (packet) sent_.push_back({packet, written_});
    } catch (const std::bad_alloc&) {
      packet = {};
    }
    refused_ |= !packet;
    if (!packet) break;
    const std::size_t size = bytes.fill(packet.bytes().subspan(sizeof(DatagramHeader), body_size));
    packet.cut(sizeof(DatagramHeader) + size);
    sent_.back().end = written_ += size;
    ++due_;
  }
  if (due_ > 0) transmit(demux_.clock_.now());
  owner_.schedule();
  return written_ - before;
}

/// Sends what is new or lost, oldest first.
void DatagramPath::transmit(Time now) {
  std::size_t index = sent_.size();
  for (std::size_t found = 0; found < due_;) found += sent_[--index].state == Sent::State::due ? 1 : 0;
  for (; due_ > 0 && flying_ < most_flying(); ++index) {
    Sent& sent = sent_[index];
    if (sent.state != Sent::State::due) continue;
    // A packet that is still queued in the NIC must not be rewritten, and is not lost yet.
    const bool in_port = sent.tries > 0 && sent.packet.shared();
    const std::uint16_t flags = sent.tries > 0 ? DatagramHeader::wants_ack : 0;
    if (!in_port && !send(sent.packet, oldest_ + static_cast<std::uint32_t>(index), flags)) break;
    sent.state = Sent::State::flying;
    ++sent.tries;
    sent.turn = ++turns_;
    sent.at = now;
    --due_;
    if (flying_++ == 0) quiet_since_ = now;
  }
  ring();
}

bool DatagramPath::send(const Packet& packet, std::uint32_t number, std::uint16_t flags) {
  const std::uint32_t allowed = owner_.full() ? allowed_ : expected_ + window;
  store(packet.bytes().data(),
        DatagramHeader{peer_token_, held_, number, expected_, static_cast<std::uint16_t>(allowed - expected_),
                       flags, static_cast<std::uint16_t>(demux_.share()),
                       static_cast<std::uint16_t>(demux_.buffers_wanted())});
  if (!post(packet)) {
    refused_ = true;
    return false;
  }
  allowed_ = allowed;
  unacknowledged_ = 0;
  ack_due_ = never;
  return true;
}

void DatagramPath::receive(const DatagramHeader& header, Bytes body) {
  if (body_size_ == 0) return;
  congestion_.on_queue(header.buffers);
  on_ack(header);
  if (!body.empty()) on_data(header.number, body);
  if ((header.flags & DatagramHeader::wants_ack) != 0) ack_due_ = Time{};
  owner_.schedule();
}

void DatagramPath::on_ack(const DatagramHeader& header) {
  const std::uint32_t whole = header.expected - oldest_;
  if (whole > sent_.size()) return;  // A stale ack.
  if (shut_out()) note_progress();
  limit_ += lead(header.expected + std::min<std::uint32_t>(header.window, window), limit_);
  if (whole == 0 && header.held == 0) return;
  share_ = std::max<std::size_t>(header.share, Demux::least_share);

  const Time now = demux_.lossy_ ? demux_.clock_.now() : Time{};
  std::optional<Time> sent_at;
  const auto arrived = [&](Sent& sent) {
    if (sent.state == Sent::State::held) return;
    if (sent.tries == 1) sent_at = sent.at;
    note_arrival(sent, now);
  };
  for (; oldest_ != header.expected; ++oldest_) {
    arrived(sent_.front());
    confirmed_ = sent_.front().end;
    sent_.pop_front();
  }
  for (std::uint64_t held = header.held; held != 0; held &= held - 1) {
    if (const auto index = static_cast<std::size_t>(std::countr_zero(held)) + 1; index < sent_.size())
      arrived(sent_[index]);
  }
  if (sent_at && demux_.lossy_) congestion_.on_round_trip(now - *sent_at);
  holes_ = !sent_.empty() && (header.held != 0 || sent_.front().turn < turn_arrived_ || holes_);
}

void DatagramPath::note_arrival(Sent& sent, Time now) {
  --(sent.state == Sent::State::due ? due_ : flying_);
  sent.state = Sent::State::held;
  // An ack that comes too soon after a repeat is the original's.
  if (sent.tries == 1 || now - sent.at >= congestion_.quickest())
    turn_arrived_ = std::max(turn_arrived_, sent.turn);
  congestion_.on_arrival(sent.turn);
  quiet_since_ = now;
  note_progress();
}

void DatagramPath::on_data(std::uint32_t number, Bytes body) {
  demux_.note_sender(epoch_);
  const std::uint32_t ahead = number - expected_;
  if (ahead != 0 || held_ != 0 || allowed_ == expected_) ack_due_ = Time{};
  if (ahead >= allowed_ - expected_) return;
  if (ahead > 0) {
    try {
      early_.try_emplace(number, body.begin(), body.end());
      held_ |= 1ULL << (ahead - 1);
    } catch (const std::bad_alloc&) {
      if (!demux_.lossy_) fail(Errc::no_resources, "there is no memory for what it sent");
    }
    return;
  }
  owner_.on_bytes(body);
  ++unacknowledged_;
  for (++expected_; (std::exchange(held_, held_ >> 1) & 1) != 0; ++expected_)
    owner_.on_bytes(early_.extract(expected_).mapped());
}

void DatagramPath::lose(Sent& sent) {
  sent.state = Sent::State::due;
  --flying_;
  ++due_;
  congestion_.on_loss(sent.turn, turns_);
}

/// Returns when the next overtaken datagram will count as lost.
Time DatagramPath::find_losses(Time now) {
  const bool timed_out = flying_ > 0 && now >= quiet_since_ + congestion_.timeout();
  if (!timed_out && !holes_) return never;
  Time next = never;
  for (Sent& sent : sent_) {
    if (sent.state != Sent::State::flying || (!timed_out && sent.turn > turn_arrived_)) continue;
    const Time due = timed_out ? now : sent.at + congestion_.patience();
    due <= now ? lose(sent) : void(next = std::min(next, due));
  }
  if (timed_out) congestion_.on_timeout();
  holes_ = next != never;
  return next;
}

Time DatagramPath::send_ack(Time now) {
  const bool reopened = allowed_ - expected_ <= window / 2 && !owner_.full();
  const bool asking = shut_out() && now >= quiet_since_ + congestion_.timeout();
  if (unacknowledged_ == 1) ack_due_ = std::min(ack_due_, now + ack_delay);
  if (asking || reopened || unacknowledged_ > 1 || now >= ack_due_) {
    Packet packet = demux_.pool_.take();
    refused_ |= !packet;
    if (!packet) return never;
    packet.cut(sizeof(DatagramHeader));
    if (!send(packet, 0, asking ? DatagramHeader::wants_ack : 0)) return never;
    ring();
  }
  if (asking) {
    quiet_since_ = now;
    congestion_.back_off();
  }
  return std::min(ack_due_, shut_out() ? quiet_since_ + congestion_.timeout() : never);
}

std::vector<std::byte> DatagramPath::take_unconfirmed() {
  std::vector<std::byte> bytes;
  for (const Sent& sent : sent_) {
    const Bytes body = sent.packet.bytes().subspan(sizeof(DatagramHeader));
    bytes.insert(bytes.end(), body.begin(), body.end());
  }
  sent_.clear();
  return bytes;
}

Time DatagramPath::advance() {
  if (body_size_ == 0) return never;
  const Time now = demux_.clock_.now();
  Time next = demux_.lossy_ ? find_losses(now) : never;
  if (due_ > 0) transmit(now);
  next = std::min(next, send_ack(now));
  if (demux_.lossy_ && flying_ > 0) next = std::min(next, quiet_since_ + congestion_.timeout());
  return std::exchange(refused_, false) ? std::min(next, now + retry_delay) : next;
}

}  // namespace sennit::detail
