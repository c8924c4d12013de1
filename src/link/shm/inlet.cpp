#include "link/shm/inlet.hpp"

#include "link/shm/depot.hpp"

namespace sennit::detail::shm {

void Inlet::read(Sink& sink) {
  constexpr int slice_cost = 8;
  int budget = 64;
  do {
    const RingReader::Record record = ring_.front();
    if (record.kind == RecordKind::frame && record.bytes.size() <= ring_.max_record()) [[likely]] {
      sink.on_frame(peer_, record.bytes);
      if (ring_.pop(record)) wake_if(ring_.control().writer_asleep, socket_);
      if (--budget < 62) ring_.fetch_ahead();
    } else if (read_other(sink, record)) {
      budget -= slice_cost;
    } else {
      return;
    }
  } while (budget > 0 && ring_.ready());
}

/// A file is sent before the record that needs it, unless the kernel has put that off.
template <typename Arrived>
bool Inlet::await(const Arrived& arrived) {
  // Whatever else the socket holds stays there for the reactor to report.
  if (!arrived) read_socket();
  stalled_ = !arrived;
  return !stalled_;
}

[[gnu::noinline]] bool Inlet::read_other(Sink& sink, const RingReader::Record& record) {
  const std::size_t size = record.bytes.size();
  if (record.kind == RecordKind::moved) {
    if (!await(next_)) return false;
    ring_ = RingReader(*std::exchange(next_, std::nullopt));
    return true;
  }
  const auto ticket = load<Depot::Ticket>(record.bytes.data());
  if (record.kind == RecordKind::slice && size >= slice_header_size && size <= ring_.max_record()) {
    sink.copy_slice(peer_, ticket.slice, record.bytes.subspan(slice_header_size));
  } else if (record.kind == RecordKind::ticket && size == sizeof ticket && ticket.slot < Depot::slots &&
             ticket.size <= Depot::slot_size) {
    if (!await(depot_)) return false;
    sink.copy_slice(peer_, ticket.slice, {depot_.data() + ticket.slot * Depot::slot_size, ticket.size});
  } else {
    stalled_ = true;
    sink.on_gone(peer_, Errc::protocol_error);
    return false;
  }
  ring_.pop(record);
  wake_if(ring_.control().writer_asleep, socket_);
  return true;
}

Status Inlet::adopt(const Knock& knock) {
  if (knock.note.purpose == Purpose::depot && !depot_) {
    Result<Mapping> memory = Mapping::of(knock.file, Depot::size);
    if (memory) depot_ = std::move(*memory);
    return memory.status();
  }
  if (next_) return Errc::protocol_error;
  Result<RingMemory> memory = RingMemory::map(knock.file);
  if (memory) next_ = std::move(*memory);
  return memory.status();
}

Inlet::News Inlet::read_socket() {
  for (;;) {
    const Knock knock = peek_knock(socket_);
    switch (knock.kind) {
      case Knock::Kind::nothing: return News::none;
      case Knock::Kind::no_room: return News::retry_later;
      case Knock::Kind::end: return News::ended;
      case Knock::Kind::file: break;
    }
    if (const Status adopted = adopt(knock); !adopted) {
      return adopted == Errc::protocol_error ? News::corrupt : News::retry_later;
    }
    take_knock(socket_);
    stalled_ = false;
  }
}

}  // namespace sennit::detail::shm
