#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {
namespace {

struct PairMessage {
  enum class Kind : std::uint16_t { ask, give, refuse };

  Kind kind;
  SidePair::Lane lane;
  std::uint32_t guard_key;
  std::uint64_t generation;
  RcAddress address;
};

}  // namespace

Status SidePair::ask(RcPair::Handler& handler, std::size_t depth) {
  if (own_ != nullptr) return {};
  Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport_, &handler, depth, false);
  if (!pair) return pair.status();
  owner_.send_control(
      bytes_of(PairMessage{PairMessage::Kind::ask, lane_, 0, ++generation_, (*pair)->address()}));
  own_ = std::move(*pair);
  return {};
}

SidePair::News SidePair::on_control(Bytes bytes) {
  PairMessage message{};
  if (!take(bytes, message) || message.lane != lane_) return News::none;
  if (message.kind == PairMessage::Kind::ask) {
    serving_.reset();
    Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport_, nullptr, 1, false);
    if (pair && (*pair)->connect(message.address)) serving_ = std::move(*pair);
    message.kind = serving_ != nullptr ? PairMessage::Kind::give : PairMessage::Kind::refuse;
    message.guard_key = transport_.pinned.guard_key();
    if (serving_ != nullptr) message.address = serving_->address();
    owner_.send_control(bytes_of(message));
    return News::none;
  }
  if (message.generation != generation_ || own_ == nullptr || connected_) return News::none;
  guard_key_ = message.guard_key;
  connected_ = message.kind == PairMessage::Kind::give && own_->connect(message.address);
  return connected_ ? News::connected : News::refused;
}

}  // namespace sennit::detail::verbs
