#include "link/shm/inlet.hpp"

#include "link/shm/outlet.hpp"

namespace sennit::detail::shm {

void Inlet::read(Sink& sink) {
  constexpr int slice_cost = 8;
  int budget = 64;
  do {
    const RingReader::Record record = ring_.front();
    const bool sane = record.bytes.size() <= ring_.max_record();
    if (record.kind == RecordKind::frame && sane) [[likely]] {
      sink.on_frame(peer_, record.bytes);
      --budget;
    } else if (record.kind == RecordKind::slice && sane && record.bytes.size() >= slice_header_size) {
      sink.copy_slice(peer_, load<Slice>(record.bytes.data()), record.bytes.subspan(slice_header_size));
      budget -= slice_cost;
    } else if (record.kind == RecordKind::moved) {
      return move_on();
    } else {
      stalled_ = true;
      return sink.on_gone(peer_, Errc::protocol_error);
    }
    if (ring_.pop(record)) wake_if(ring_.control().writer_asleep, socket_);
  } while (budget > 0 && ring_.ready());
}

void Inlet::move_on() {
  // Whatever else the socket holds stays there for the reactor to report.
  if (!next_) read_socket();
  stalled_ = !next_;
  if (next_) ring_ = RingReader(*std::exchange(next_, std::nullopt));
}

Inlet::News Inlet::read_socket() {
  for (;;) {
    const Knock knock = peek_knock(socket_);
    switch (knock.kind) {
      case Knock::Kind::nothing: return News::none;
      case Knock::Kind::no_room: return News::retry_later;
      case Knock::Kind::end: return News::ended;
      case Knock::Kind::ring: break;
    }
    Result<RingMemory> memory = RingMemory::map(knock.ring);
    if (next_ || memory.status() == Errc::protocol_error) return News::corrupt;
    if (!memory) return News::retry_later;
    take_knock(socket_);
    next_ = std::move(*memory);
    stalled_ = false;
  }
}

}  // namespace sennit::detail::shm
