#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {
namespace {

struct PairMessage {
  static constexpr std::uint32_t unknown = UINT32_MAX;

  ControlKind kind;
  std::uint32_t next_packet;
  std::uint64_t generation;
  RcAddress address;
};

}  // namespace

Status SidePair::ask(RcPair::Handler& handler, std::size_t depth) {
  if (own_ != nullptr) return {};
  Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport_, &handler, depth, false);
  if (!pair) return pair.status();
  owner_.send_control(bytes_of(PairMessage{ControlKind::ask_pair, 0, ++generation_, (*pair)->address()}));
  own_ = std::move(*pair);
  return {};
}

void SidePair::close_far_end() {
  owner_.send_control(bytes_of(PairMessage{ControlKind::close_pair, 0, generation_, {}}));
}

SidePair::News SidePair::on_control(Bytes bytes) {
  PairMessage message{};
  if (!take(bytes, message)) return {};
  if (message.kind == ControlKind::ask_pair) {
    serving_.reset();
    Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport_, nullptr, 1, false);
    if (pair && (*pair)->connect(message.address)) serving_ = std::move(*pair);
    message.kind = serving_ != nullptr ? ControlKind::give_pair : ControlKind::refuse_pair;
    if (serving_ != nullptr) message.address = serving_->address();
    owner_.send_control(bytes_of(message));
    return {};
  }
  if (message.kind == ControlKind::close_pair) {
    message.kind = ControlKind::pair_closed;
    message.next_packet =
        (serving_ != nullptr ? serving_->close() : std::nullopt).value_or(PairMessage::unknown);
    serving_.reset();
    owner_.send_control(bytes_of(message));
    return {};
  }
  if (message.generation != generation_) return {};
  if (message.kind == ControlKind::pair_closed)
    return {false, true,
            message.next_packet != PairMessage::unknown ? std::optional(message.next_packet) : std::nullopt};
  if (own_ == nullptr || connected_) return {};
  connected_ = message.kind == ControlKind::give_pair && own_->connect(message.address);
  if (!connected_) own_.reset();
  return {.refused = !connected_};
}

}  // namespace sennit::detail::verbs
