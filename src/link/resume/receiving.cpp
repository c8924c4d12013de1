// A resumable stream's reader: parsing segments, and putting their bytes in order.

#include "link/resume/resumable_stream.hpp"

namespace sennit::detail::resume {

/// A rail that has run ahead is left unread for as long as the others bring bytes. Its kernel then does the
/// buffering, and its bytes can still go straight to their place.
ResumableStream::Reading ResumableStream::read(Reader& reader, MutableBytes scratch) {
  constexpr int most_turns = 8;  // Then the other peers have theirs.
  Reading reading;
  for (int turn = 0; turn < most_turns && !reading.corrupt; ++turn) {
    const std::uint64_t before = received();
    bool more = false;
    for (const bool ahead : {false, true}) {
      for (Rail* rail : rails_) {
        if (rail->in.open && !reading.corrupt &&
            ahead == (rail->in.at < rail->in.end && rail->in.at > received()))
          more |= read_once(*rail, reader, scratch, reading);
      }
      if (received() > before) break;
    }
    reading.unfinished = more || (rails_.size() > 1 && received() > before);
    if (!reading.unfinished) break;
  }
  return reading;
}

/// Returns whether the rail may have more.
bool ResumableStream::read_once(Rail& rail, Reader& reader, MutableBytes scratch, Reading& reading) {
  constexpr std::size_t glimpse = 1024;
  const std::size_t left = rail.in.end - rail.in.at;
  const bool in_order = left > 0 && rail.in.at == received();
  ReadBuffers into = left == 0 || in_order ? reader.plan(scratch) : ReadBuffers{{}, scratch};
  into.direct = into.direct.first(in_order ? std::min(into.direct.size(), left) : 0);
  if (rails_.size() > 1)
    into.ahead = into.ahead.first(std::min(into.ahead.size(), left - into.direct.size() + glimpse));

  const std::ptrdiff_t result = rail.pipe.read(into);
  if (result == 0) return false;
  reading.worked = true;
  if (result < 0) {
    rail.in.open = false;
    reading.rail_ended = true;
    return false;
  }
  const auto size = static_cast<std::size_t>(result);
  const std::size_t direct = std::min(size, into.direct.size());
  if (direct > 0) {
    rail.in.at += direct;
    rail.counters.received += direct;
    received_.store(rail.in.at, std::memory_order_relaxed);
    reader.on_direct(direct);
  }
  reading.corrupt = !parse(rail, reader, into.ahead.first(size - direct));
  while (!early_.empty() && early_.begin()->first <= received() && !reading.corrupt) {
    const auto next = early_.extract(early_.begin());
    reading.corrupt = !deliver(reader, next.key(), next.mapped());
  }
  reading.rail_ended |= !rail.in.open;
  return size == into.size();
}

bool ResumableStream::parse(Rail& rail, Reader& reader, Bytes bytes) {
  auto& in = rail.in;
  while (!bytes.empty() && in.open) {
    const bool in_body = in.at < in.end;
    const Bytes part =
        bytes.first(std::min(bytes.size(), in_body ? in.end - in.at : in.header.size() - in.header_filled));
    bytes = bytes.subspan(part.size());
    if (in_body) {
      rail.counters.received += part.size();
      if (!deliver(reader, std::exchange(in.at, in.at + part.size()), part)) return false;
      continue;
    }
    copy_bytes(&in.header[in.header_filled], part.data(), part.size());
    in.header_filled = (in.header_filled + part.size()) % in.header.size();
    if (in.header_filled == 0 && !on_header(rail, load<SegmentHeader>(in.header.data()))) return false;
  }
  return true;
}

bool ResumableStream::on_header(Rail& rail, const SegmentHeader& header) {
  using enum SegmentHeader::Kind;
  // No sender gets further ahead, which bounds what is held here.
  const std::uint64_t limit = received() + sizes_.window + longest_write;
  if (header.kind > park || header.offset > limit ||
      header.size > (header.kind == data ? limit - header.offset : 0))
    return false;
  if (header.received > peer_received_.load(std::memory_order_relaxed))
    peer_received_.store(header.received, std::memory_order_relaxed);
  rail.in.at = header.offset;
  rail.in.end = header.offset + header.size;
  if (header.kind == ack_request) ack_wanted_ = true;
  if (header.kind == end) last_ = header.offset;
  rail.in.last = header.kind;
  rail.in.open = header.kind == data || header.kind == ack_request;
  return true;
}

bool ResumableStream::deliver(Reader& reader, std::uint64_t offset, Bytes bytes) {
  const std::uint64_t next = received();
  if (offset > next) [[unlikely]] {
    hold(offset, bytes);
    return true;
  }
  if (offset + bytes.size() <= next) return true;
  // First, so that an answer acknowledges them.
  received_.store(offset + bytes.size(), std::memory_order_relaxed);
  return reader.on_bytes(bytes.subspan(next - offset));
}

/// Keeps each byte once, however often it is repeated.
void ResumableStream::hold(std::uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const auto next = early_.upper_bound(offset);
    const std::uint64_t held_to =
        next == early_.begin() ? 0 : std::prev(next)->first + std::prev(next)->second.size();
    const std::uint64_t until = held_to > offset ? held_to : next != early_.end() ? next->first : UINT64_MAX;
    const Bytes part = bytes.first(std::min(bytes.size(), until - offset));
    if (held_to <= offset) early_.emplace_hint(next, offset, std::vector(part.begin(), part.end()));
    offset += part.size();
    bytes = bytes.subspan(part.size());
  }
}

}  // namespace sennit::detail::resume
