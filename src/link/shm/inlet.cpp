#include "link/shm/inlet.hpp"

#include "link/shm/depot.hpp"
#include "link/shm/shared_region.hpp"

namespace sennit::detail::shm {

void Inlet::read(Sink& sink) {
  const RingReader::Record record = ring_.front();
  if (!is_frame(record) || ring_.is_followed(record)) return read_many(sink);
  sink.on_frame(peer_, record.bytes);
  if (ring_.pop(record)) wake_if(ring_.control().writer_asleep, socket_);
}

[[gnu::noinline]] void Inlet::read_many(Sink& sink) {
  constexpr int most_others = 16;
  FrameBatch batch;
  std::span<Bytes> room = batch.frames;
  for (int others = 0; others < most_others && !room.empty() && ring_.ready();) {
    if (const RingReader::Record record = ring_.front(); !is_frame(record)) {
      if (!read_other(sink, record)) return;
      ++others;
      continue;
    }
    const auto [frames, end] = ring_.gather(room);
    sink.on_frames(peer_, frames);
    if (ring_.advance(end)) wake_if(ring_.control().writer_asleep, socket_);
    // Frames that have come meanwhile are left to gather, while the user has the completions of these.
    if (others == 0 && (!ring_.ready() || is_frame(ring_.front()))) return;
    room = room.subspan(std::max<std::size_t>(frames.size(), 1));
  }
}

/// A file is sent before the record that needs it, unless the kernel has put that off.
template <typename Arrived>
bool Inlet::await(Sink& sink, const Arrived& arrived) {
  // Whatever else the socket holds stays there for the reactor to report.
  if (!arrived) read_socket(sink);
  stalled_ = !arrived;
  return !stalled_;
}

bool Inlet::read_other(Sink& sink, const RingReader::Record& record) {
  const std::size_t size = record.bytes.size();
  if (record.kind == RecordKind::moved) {
    if (!await(sink, next_)) return false;
    ring_ = RingReader(*std::exchange(next_, std::nullopt));
    // The writer now looks here for the slots that the old ring's records have freed.
    ring_.advance(ring_.position());
    wake_if(ring_.control().writer_asleep, socket_);
    return true;
  }
  const auto padding = static_cast<std::size_t>(*record.bytes.data());
  const auto parcel = load<Depot::Parcel>(record.bytes.data());
  const auto ticket = load<Depot::Ticket>(record.bytes.data());
  if (record.kind == RecordKind::padded && padding <= size && size <= ring_.max_record()) {
    sink.on_frame(peer_, record.bytes.subspan(padding));
  } else if (record.kind == RecordKind::parcel && size == sizeof parcel && parcel.size <= Depot::slot_size &&
             parcel.offset <= Depot::size - parcel.size) {
    if (!await(sink, depot_)) return false;
    const Bytes frame(depot_.data() + parcel.offset, parcel.size);
    fetch_lines(frame.first(std::min(frame.size(), Depot::longest_prefetched)));
    sink.on_frame(peer_, frame);
  } else if (record.kind == RecordKind::slice && size >= slice_header_size && size <= ring_.max_record()) {
    sink.copy_slice(peer_, ticket.slice, record.bytes.subspan(slice_header_size));
  } else if (record.kind == RecordKind::ticket && size == sizeof ticket && ticket.slot < Depot::slots &&
             ticket.size <= Depot::slot_size) {
    if (!await(sink, depot_)) return false;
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

/// A window only saves time, so one that cannot be mapped is done without.
void Inlet::adopt_window(Sink& sink, const Knock& knock) try {
  if (knock.note.purpose == Purpose::region) {
    if (std::unique_ptr<Window> window = open_window(knock.file, lifeline_))
      sink.on_window(peer_, std::move(window));
  } else if (Result<Mapping> memory = Mapping::of(knock.file, page_size())) {
    lifeline_ = std::make_shared<Mapping>(std::move(*memory));
  }
} catch (const std::bad_alloc&) {
  return;
}

Inlet::News Inlet::read_socket(Sink& sink) {
  for (;;) {
    const Knock knock = peek_knock(socket_);
    if (knock.note.purpose == Purpose::lifeline || knock.note.purpose == Purpose::region) {
      adopt_window(sink, knock);
      take_knock(socket_);
      continue;
    }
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
