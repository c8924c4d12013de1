#include "link/stream/framing.hpp"

#include <algorithm>

namespace sennit::detail::stream {

ReadBuffers FrameReader::plan(Sink& sink, Peer peer, MutableBytes scratch) {
  ReadBuffers plan{.direct = {}, .ahead = scratch};
  if (frame_ != nullptr) {
    plan.direct = {frame_.get() + frame_filled_, frame_size_ - frame_filled_};
  } else if (slice_left_ > 0) {
    const Sink::Placement room = sink.place(peer, slice_, slice_left_);
    if (room.data == nullptr) return plan;
    plan.direct = {room.data, room.size};
  }
  // One slice is usually followed by another, whose bytes should not be read before they have a place.
  constexpr std::size_t glimpse = 1024;
  if (after_slice_) plan.ahead = plan.ahead.first(std::min(glimpse, plan.ahead.size()));
  return plan;
}

void FrameReader::note_direct(Sink& sink, Peer peer, std::size_t size) {
  if (frame_ != nullptr) {
    frame_filled_ += size;
    if (frame_filled_ == frame_size_)
      sink.on_frame(peer, {std::exchange(frame_, nullptr).get(), frame_size_});
  } else {
    sink.on_placed(peer, slice_, size);
    slice_.offset += size;
    slice_left_ -= size;
  }
}

bool FrameReader::consume(Sink& sink, Peer peer, const ReadBuffers& plan, std::size_t size) {
  const std::size_t direct = std::min(size, plan.direct.size());
  if (direct > 0) note_direct(sink, peer, direct);
  return feed(sink, peer, plan.ahead.first(size - direct));
}

bool FrameReader::feed(Sink& sink, Peer peer, Bytes bytes) {
  while (prefix_size_ > 0 && !bytes.empty()) [[unlikely]] {
      std::array joined = prefix_;
      const std::size_t part = std::min(bytes.size(), joined.size() - prefix_size_);
      copy_bytes(&joined[prefix_size_], bytes.data(), part);
      bytes = bytes.subspan(part);
      if (!parse(sink, peer, Bytes(joined).first(std::exchange(prefix_size_, 0) + part))) return false;
    }
  if (frame_ != nullptr) {
    const std::size_t part = std::min(bytes.size(), frame_size_ - frame_filled_);
    copy_bytes(frame_.get() + frame_filled_, bytes.data(), part);
    bytes = bytes.subspan(part);
    note_direct(sink, peer, part);
  }
  return parse(sink, peer, bytes);
}

bool FrameReader::parse(Sink& sink, Peer peer, Bytes bytes) {
  FrameBatch batch;
  std::size_t found = 0;
  const auto hand_over = [&] {
    if (found > 0) sink.on_frames(peer, std::span(batch.frames).first(std::exchange(found, 0)));
  };
  while (!bytes.empty()) {
    if (slice_left_ > 0) {
      hand_over();
      const std::size_t part = std::min(slice_left_, bytes.size());
      sink.copy_slice(peer, slice_, bytes.first(part));
      slice_.offset += part;
      slice_left_ -= part;
      bytes = bytes.subspan(part);
      continue;
    }
    const std::size_t padding = std::min(padding_left_, bytes.size());
    padding_left_ -= padding;
    bytes = bytes.subspan(padding);

    Bytes rest = bytes;
    Prefix prefix = 0;
    const bool whole = take(rest, prefix) && ((prefix & slice_bit) == 0 || take(rest, slice_));
    const std::size_t lead = (prefix & ~slice_bit) >> lead_shift;
    if (!whole || rest.size() < lead) {
      prefix_size_ = bytes.size();
      copy_bytes(prefix_.data(), bytes.data(), bytes.size());
      break;
    }
    rest = rest.subspan(lead);
    const std::size_t size = prefix & ((1U << lead_shift) - 1);
    after_slice_ = (prefix & slice_bit) != 0;
    if (size == 0 || size > (after_slice_ ? slice_limit : max_frame)) {
      hand_over();
      return false;
    }
    padding_left_ = padding_after(bytes.size() - rest.size() + size);
    if (after_slice_) {
      slice_left_ = size;
      bytes = rest;
    } else if (size <= rest.size()) {
      batch.frames[found] = rest.first(size);
      if (++found == batch.frames.size()) hand_over();
      bytes = rest.subspan(size);
    } else {
      hand_over();
      frame_ = std::make_unique_for_overwrite<std::byte[]>(size);
      frame_size_ = size;
      frame_filled_ = rest.size();
      copy_bytes(frame_.get(), rest.data(), rest.size());
      break;
    }
  }
  hand_over();
  return true;
}

}  // namespace sennit::detail::stream
