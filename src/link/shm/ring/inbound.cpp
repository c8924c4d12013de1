#include "link/shm/ring/inbound.hpp"

#include "link/shm/ring/bounce_pool.hpp"
#include "link/shm/shared_region.hpp"

namespace sennit::detail::shm {

void Inbound::read(Sink& sink) {
  const RingReader::Record record = ring_.front();
  if (!is_frame(record) || ring_.is_followed(record)) return read_many(sink);
  sink.on_frame(peer_, record.bytes);
  if (ring_.pop(record)) wake_writer();
}

[[gnu::noinline]] void Inbound::read_many(Sink& sink) {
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
    if (ring_.advance(end)) wake_writer();
    // Let newer frames build up into a batch while the user handles these completions.
    if (others == 0 && (!ring_.ready() || is_frame(ring_.front()))) return;
    room = room.subspan(std::max<std::size_t>(frames.size(), 1));
  }
}

/// A file is sent before the record that needs it, unless the kernel has put that off.
template <typename Arrived>
bool Inbound::await(Sink& sink, const Arrived& arrived) {
  // Whatever else the socket holds stays there for the reactor to report.
  if (!arrived) read_socket(sink);
  stalled_ = !arrived;
  return !stalled_;
}

/// So that a region is mapped by the time that the first operation on it completes.
bool Inbound::await_windows(Sink& sink, std::uint64_t count) {
  if (windows_ < count) read_socket(sink);
  stalled_ = windows_ < count && !socket_ended_;
  return !stalled_;
}

bool Inbound::read_other(Sink& sink, const RingReader::Record& record) {
  const std::size_t size = record.bytes.size();
  if (record.kind == RecordKind::moved) {
    if (!await(sink, next_)) return false;
    next_->control().pulls_denied.store(ring_.control().pulls_denied.load());
    ring_ = RingReader(*std::exchange(next_, std::nullopt));
    // The writer now looks here for the slots that the old ring's records have freed.
    ring_.advance(ring_.position());
    wake_writer();
    return true;
  }
  const auto padding = static_cast<std::size_t>(*record.bytes.data());
  const auto frame_ref = load<BouncePool::FrameRef>(record.bytes.data());
  const auto slice_ref = load<BouncePool::SliceRef>(record.bytes.data());
  if (record.kind == RecordKind::padded && padding <= size && size <= ring_.max_record()) {
    sink.on_frame(peer_, record.bytes.subspan(padding));
  } else if (record.kind == RecordKind::frame_ref && size == sizeof frame_ref &&
             frame_ref.size <= BouncePool::slot_size &&
             frame_ref.offset <= BouncePool::size - frame_ref.size) {
    if (!await(sink, bounce_pool_)) return false;
    const Bytes frame(bounce_pool_.data() + frame_ref.offset, frame_ref.size);
    prefetch_lines(frame.first(std::min(frame.size(), BouncePool::longest_prefetched)));
    sink.on_frame(peer_, frame);
  } else if (record.kind == RecordKind::slice && size >= slice_header_size && size <= ring_.max_record()) {
    sink.copy_slice(peer_, slice_ref.slice, record.bytes.subspan(slice_header_size));
  } else if (record.kind == RecordKind::slice_ref && size == sizeof slice_ref &&
             slice_ref.slot < BouncePool::slots && slice_ref.size <= BouncePool::slot_size) {
    if (!await(sink, bounce_pool_)) return false;
    sink.copy_slice(peer_, slice_ref.slice,
                    {bounce_pool_.data() + slice_ref.slot * BouncePool::slot_size, slice_ref.size});
  } else if (record.kind == RecordKind::window && size == sizeof windows_) {
    if (!await_windows(sink, load<std::uint64_t>(record.bytes.data()))) return false;
  } else {
    stalled_ = true;
    sink.on_gone(peer_, Errc::protocol_error);
    return false;
  }
  ring_.pop(record);
  wake_writer();
  return true;
}

Status Inbound::adopt(const Peeked& message) try {
  if (message.header.purpose == Purpose::bounce_pool && !bounce_pool_) {
    Result<Mapping> memory = Mapping::of(message.file, BouncePool::size);
    if (memory) bounce_pool_ = std::move(*memory);
    return memory.status();
  }
  if (next_) return Errc::protocol_error;
  Result<RingMemory> memory = RingMemory::map(message.file);
  if (memory) next_ = std::move(*memory);
  return memory.status();
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

Status Inbound::map_window(Sink& sink, const Peeked& message) try {
  if (message.kind == Peeked::Kind::later) return Errc::no_resources;
  if (message.header.purpose == Purpose::region) {
    Result<std::unique_ptr<Window>> window = open_window(message.file, liveness_);
    if (window) sink.on_window(peer_, std::move(*window));
    return window.status();
  }
  Result<Mapping> memory = Mapping::of(message.file, page_size(), Rights::read);
  if (memory) liveness_ = std::make_shared<Mapping>(std::move(*memory));
  return memory.status();
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

/// False means retry. That holds up messages and a window is optional, so the retries are limited.
bool Inbound::adopt_window(Sink& sink, const Peeked& message) {
  constexpr int most_tries = 50;
  if (map_window(sink, message) == Errc::no_resources && ++window_tries_ < most_tries) return false;
  window_tries_ = 0;
  if (message.header.purpose == Purpose::region) ++windows_;
  return true;
}

bool Inbound::discard_message() {
  message_used_ = !consume_message(*socket_);
  return !message_used_;
}

Inbound::News Inbound::read_socket(Sink& sink) {
  while (!message_used_ || discard_message()) {
    const Peeked message = peek_message(*socket_);
    if (message.kind == Peeked::Kind::nothing) return News::none;
    if (message.kind == Peeked::Kind::end) {
      if (!std::exchange(socket_ended_, true)) stalled_ = false;
      return News::ended;
    }
    if (message.header.purpose == Purpose::moved) return News::moved;
    if (message.header.purpose == Purpose::liveness || message.header.purpose == Purpose::region) {
      if (!adopt_window(sink, message)) break;
    } else if (message.kind == Peeked::Kind::later) {
      break;
    } else if (const Status adopted = adopt(message); !adopted) {
      return adopted == Errc::protocol_error ? News::corrupt : News::retry_later;
    }
    message_used_ = true;
    stalled_ = false;
  }
  return News::retry_later;
}

}  // namespace sennit::detail::shm
