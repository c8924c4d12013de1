#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {
namespace {

struct PairNote {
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
  owner_.send_control(bytes_of(PairNote{PairNote::Kind::ask, lane_, 0, ++generation_, (*pair)->address()}));
  own_ = std::move(*pair);
  return {};
}

SidePair::News SidePair::on_control(Bytes bytes) {
  PairNote note{};
  if (!take(bytes, note) || note.lane != lane_) return News::none;
  if (note.kind == PairNote::Kind::ask) {
    serving_.reset();
    Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport_, nullptr, 1, false);
    if (pair && (*pair)->connect(note.address)) serving_ = std::move(*pair);
    note.kind = serving_ != nullptr ? PairNote::Kind::give : PairNote::Kind::refuse;
    note.guard_key = transport_.pinned.guard_key();
    if (serving_ != nullptr) note.address = serving_->address();
    owner_.send_control(bytes_of(note));
    return News::none;
  }
  if (note.generation != generation_ || own_ == nullptr || connected_) return News::none;
  guard_key_ = note.guard_key;
  connected_ = note.kind == PairNote::Kind::give && own_->connect(note.address);
  return connected_ ? News::connected : News::refused;
}

}  // namespace sennit::detail::verbs
