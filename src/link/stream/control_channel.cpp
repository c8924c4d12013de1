#include "link/stream/control_channel.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace sennit::detail::stream {

ControlChannel::ControlChannel(Reactor& reactor, Listener& listener, tcp::TcpPath& carrier)
    : reactor_(reactor), listener_(listener), carrier_(carrier) {}

ControlChannel::~ControlChannel() { carrier_.rails().watch(nullptr, nullptr); }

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
  write();
}

void ControlChannel::write() {
  constexpr std::size_t most_at_once = 64 << 10;
  while (!out_.empty()) {
    const std::size_t written =
        carrier_.write(std::array{Bytes(out_).first(std::min(out_.size(), most_at_once))});
    if (written == 0) return;
    out_.erase(out_.begin(), out_.begin() + static_cast<std::ptrdiff_t>(written));
  }
}

bool ControlChannel::on_bytes(Bytes bytes) {
  while (!read_last_) {
    const auto header =
        in_.size() >= sizeof(ControlHeader) ? load<ControlHeader>(in_.data()) : ControlHeader{};
    const std::size_t missing = sizeof header + header.size - in_.size();
    if (missing == 0) {
      read_last_ = header.kind == ControlHeader::Kind::use_tcp;
      listener_.on_control(header, Bytes(in_).subspan(sizeof header));
      in_.clear();
      continue;
    }
    if (bytes.empty()) return true;
    const Bytes part = bytes.first(std::min(missing, bytes.size()));
    in_.insert(in_.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
  }
  listener_.on_bytes(bytes);
  return true;
}

tcp::TcpPath::Reading ControlChannel::serve() {
  write();
  tcp::TcpPath::Reading reading;
  if ((std::exchange(ready_, false) || needs_retry_) && fate_ == Errc::ok) {
    std::array<std::byte, 4096> scratch;
    if (!read_last_) reading = carrier_.read(*this, scratch);
    if (reading.fate != Errc::ok) fate_ = reading.fate;
    // After `use_tcp`, the bytes are the Poller's.
    const bool reads = fate_ == Errc::ok && !read_last_;
    needs_retry_ = !carrier_.rails().watch(reads ? &reactor_ : nullptr, this) || reading.unfinished;
  }
  reading.fate = fate_;
  return reading;
}

}  // namespace sennit::detail::stream
