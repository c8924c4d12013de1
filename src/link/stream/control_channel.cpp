#include "link/stream/control_channel.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "base/bytes.hpp"

namespace sennit::detail::stream {

ControlChannel::ControlChannel(Reactor& reactor, Listener& listener, net::Socket& socket)
    : reactor_(reactor), listener_(listener), socket_(socket) {
  write();
}

ControlChannel::~ControlChannel() {
  socket_.write_last(out_);
  reactor_.forget(socket_.fd());
}

void ControlChannel::on_ready(std::uint32_t /*events*/) {
  ready_ = true;
  listener_.schedule();
}

void ControlChannel::send(ControlHeader::Kind kind, std::uint8_t transport, Bytes body) {
  constexpr std::size_t most_unsent = 4 << 20;  // Far more than a peer that reads would leave.
  if (out_.size() > most_unsent) fate_ = Errc::protocol_error;
  if (fate_ != Errc::ok || sent_last_) return;
  const std::size_t start = out_.size();
  out_.resize(start + sizeof(ControlHeader) + body.size());
  std::ranges::copy(
      body, store(&out_[start], ControlHeader{kind, transport, static_cast<std::uint16_t>(body.size())}));
  sent_last_ = kind == ControlHeader::Kind::use_tcp;
  if (start == 0) write();
}

void ControlChannel::write() {
  if (socket_.write_hello() && !out_.empty()) {
    // An error must not stop the reading, which is what will report the peer as gone.
    const ssize_t written = socket_.write(Bytes(out_));
    out_.erase(out_.begin(), written < 0 ? out_.end() : out_.begin() + written);
  }
  const bool unsent = !out_.empty() || socket_.owes_hello();
  const bool starved = unsent && socket_.starved();
  const std::uint32_t events = unsent && !starved ? EPOLLIN | EPOLLOUT : EPOLLIN;
  if (events_ != events && reactor_.watch(socket_.fd(), events, *this)) events_ = events;
  const bool retrying = std::exchange(needs_retry_, starved || events_ != events);
  if (needs_retry_ && !retrying) listener_.schedule();
}

/// Reads no further than the end of one message, since records may follow it. False if it is not all there.
bool ControlChannel::read_message() {
  ControlHeader header{};
  for (;;) {
    if (filled_ >= sizeof header) header = load<ControlHeader>(in_.data());
    in_.resize(sizeof header + header.size);
    if (filled_ == in_.size()) break;
    const ssize_t size = socket_.read(MutableBytes(in_).subspan(filled_));
    if (size < 0) fate_ = net::fate_of(socket_.error());
    if (size <= 0) return false;
    filled_ += static_cast<std::size_t>(size);
  }
  filled_ = 0;
  read_last_ = header.kind == ControlHeader::Kind::use_tcp;
  listener_.on_control(header, Bytes(in_).subspan(sizeof header));
  return true;
}

Errc ControlChannel::serve() {
  if ((std::exchange(ready_, false) || needs_retry_) && fate_ == Errc::ok) {
    write();
    for (int left = 64; left > 0 && !read_last_ && read_message();) --left;
  }
  if (fate_ != Errc::ok && std::exchange(events_, 0) != 0) reactor_.forget(socket_.fd());
  return fate_;
}

}  // namespace sennit::detail::stream
