#include "link/verbs/rc/rdma_reader.hpp"

namespace sennit::detail::verbs {
namespace {

constexpr std::uint64_t longest_read = 1 << 20;

}  // namespace

void RdmaReader::move(Read& read, List<Read>* to) {
  if (read.list != nullptr) read.list->remove(read);
  if ((read.list = to) != nullptr) to->push_back(read);
}

std::unique_ptr<RdmaRead> RdmaReader::start_read(const RemoteBuffer& from, MutableBytes into,
                                                 std::uint64_t transfer) {
  if (from.key == 0 || into.size() < PinnedBuffers::least) return nullptr;
  Owned<ibv_mr> region = transport_.pinned.register_memory(into, IBV_ACCESS_LOCAL_WRITE);
  if (region == nullptr) return nullptr;
  auto read = std::make_unique<Read>(*this, from, transfer, std::move(region));
  move(*read, &waiting_);
  post_waiting();
  return read;
}

void RdmaReader::post_waiting() noexcept try {
  if (waiting_.empty()) return;
  if (!guards_) guards_ = transport_.packets.take();
  Status status = guards_ ? pair_.ask(*this, RcTransport::read_depth) : Errc::no_resources;
  while (status && pair_.get() != nullptr && !waiting_.empty() &&
         posted_ - completed_ < RcTransport::read_depth)
    status = post(*waiting_.front());
  if (status) return;
  transport_.log.info("{}; a large message will be copied", status.message());
  give_up();
} catch (const std::bad_alloc&) {
  give_up();
}

void RdmaReader::on_control(Bytes message) {
  const SidePair::News news = pair_.on_control(message);
  if (news == SidePair::News::connected) post_waiting();
  if (news == SidePair::News::refused) give_up();
}

/// Posts the next part of a read, and after the last its guard.
Status RdmaReader::post(Read& read) {
  const auto size = std::min<std::uint64_t>(
      {read.into->length - read.asked, longest_read, transport_.device->choice.max_message});
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(read.into->addr) + read.asked,
                static_cast<std::uint32_t>(size), read.into->lkey};
  ibv_send_wr work{};
  work.wr_id = is_send | posted_;
  work.sg_list = &piece;
  work.num_sge = 1;
  work.opcode = IBV_WR_RDMA_READ;
  work.send_flags = IBV_SEND_SIGNALED;
  work.wr.rdma = {read.from.address + read.asked, static_cast<std::uint32_t>(read.from.key)};
  read.asked += size;
  if (size == 0) {
    piece = piece_of(guards_);
    piece.addr += posted_ % RcTransport::read_depth * sizeof(std::uint64_t);
    piece.length = sizeof(std::uint64_t);
    work.send_flags |= IBV_SEND_FENCE;
    work.wr.rdma = {read.from.guard_address, pair_.guard_key()};
    read.last_work = posted_;
    move(read, &flying_);
  }
  ++posted_;
  owner_.schedule();
  return pair_.get()->post(work);
}

void RdmaReader::on_completion(const ibv_wc& done, Bytes /*bytes*/) {
  // An earlier pair of the same number may have left completions behind.
  const std::uint64_t number = done.wr_id & ~is_send;
  if (number < completed_ || number >= posted_) return;
  if (done.status != IBV_WC_SUCCESS) {
    transport_.log.say(LogLevel::debug, "an RDMA read has failed: {}", ibv().wc_status_str(done.status));
    return give_up();
  }
  completed_ = number + 1;
  if (Read* read = flying_.front(); read != nullptr && read->last_work == number) {
    const std::byte* guard = &guards_.bytes()[number % RcTransport::read_depth * sizeof(std::uint64_t)];
    finish(*read, load<std::uint64_t>(guard) == read->from.guard);
  }
  post_waiting();
}

/// Soft-RoCE has been seen to lose a read without ever repeating or failing it.
Time RdmaReader::advance() {
  constexpr Duration patience = 2s;
  if (completed_ == posted_) return stalled_at_ = never;
  const Time now = SystemClock().now();
  if (std::exchange(completed_when_seen_, completed_) != completed_ || stalled_at_ == never)
    stalled_at_ = now + patience;
  if (now < stalled_at_) return stalled_at_;
  transport_.log.info("an RDMA read has stalled, so its message will be copied");
  give_up();
  return stalled_at_ = never;
}

void RdmaReader::finish(Read& read, bool whole) {
  read.whole = whole;
  move(read, &finished_);
  owner_.request_report();
}

/// The engine asks for slices instead.
void RdmaReader::give_up() {
  pair_.reset();
  completed_ = posted_;
  for (const List<Read>* list : {&flying_, &waiting_})
    list->for_each([&](Read& read) { finish(read, false); });
}

void RdmaReader::cancel(Read& read) {
  if (read.asked > 0 && (read.list == &waiting_ || read.list == &flying_)) give_up();
  move(read, nullptr);
}

void RdmaReader::report(Sink& sink, Peer peer) {
  while (Read* read = finished_.front()) {
    move(*read, nullptr);
    sink.on_rdma_read(peer, read->transfer, read->whole);
  }
}

}  // namespace sennit::detail::verbs
