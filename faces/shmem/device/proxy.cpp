#include "device/proxy.hpp"

#include "spinning.hpp"

namespace sennit::shmem {
namespace {

using namespace device::ring;

/// Past this many commands for PEs that are not keeping up, the ring is left to fill.
constexpr std::size_t most_backlog = 1 << 16;
constexpr Duration longest_nap = 1ms;
constexpr Outcome stopped{SHMEMX_STOPPED, -1, "the device has been stopped"};

constexpr std::array atomic_ops{AtomicOp::read,         AtomicOp::write,  AtomicOp::sum,
                                AtomicOp::bit_and,      AtomicOp::bit_or, AtomicOp::bit_xor,
                                AtomicOp::swap_if_equal};

template <typename T>
void publish(T& word, std::type_identity_t<T> value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

MutableBytes room_in(void* start, std::size_t size) { return {static_cast<std::byte*>(start), size}; }

}  // namespace

Proxy::Proxy(Job& job, Shared& shared, std::uint32_t* failed, MutableBytes heap, Nic* nic)
    : job_(job), shared_(shared), failed_(failed), heap_(heap), nic_(nic) {
  for (std::uint64_t serial = 0; serial < slot_count; ++serial) shared.slots[serial].sequence = 2 * serial;
  thread_ = start_thread("sennit-proxy", [this] { run(); }).value();
}

Proxy::~Proxy() {
  stop_device();
  ending_ = true;
  thread_.join();
}

/// A kernel that is told of the stop may let go of its buffers.
void Proxy::carry_out_stop() {
  for (auto& [pe, line] : lines_) {
    for (Task& task : line.tasks) {
      if (task.command.local != Local::in_heap || task.command.cell == no_cell) continue;
      job_.abandon(task.batch);
      task.admitted = stopped;
    }
  }
  publish(shared_.stopped, 1);
}

void Proxy::publish_failures() {
  if (!job_.failures.any()) return;
  const std::lock_guard lock(publishing_);
  if (published_ < job_.failures.count()) {
    const std::vector<int> failed = job_.failures.known();
    for (; published_ < failed.size(); ++published_) publish(failed_[failed[published_]], 1);
  }
  publish(shared_.failures, 1);
  publish(shared_.unacknowledged, job_.failures.any_unacknowledged() ? 1 : 0);
}

Outcome Proxy::drain() {
  // A kernel that is still running may have left a gap in the ring, before a finished one's commands.
  std::uint64_t end = 0;
  for (Slot& slot : shared_.slots) {
    const std::uint64_t sequence = std::atomic_ref(slot.sequence).load(std::memory_order_acquire);
    const std::uint64_t after = sequence / 2 + 1;
    end = std::max(end, sequence % 2 != 0 ? after : after - std::min<std::uint64_t>(after, slot_count));
  }
  for (Stall stall = job_.new_wait(); ended_ < end && !spent_;)
    back_off(job_, stall.check([] { return std::string("for its kernels' calls to end"); }), longest_nap);
  const int lost = lost_ != SHMEMX_OK ? lost_.exchange(SHMEMX_OK) : SHMEMX_OK;
  return {lost, -1, "a kernel's call has failed"};
}

void Proxy::run() {
  for (Clock::time_point last_work = Clock::now();;) {
    const bool ending = ending_;
    if (stop_wanted_ && !is_stopped()) carry_out_stop();
    bool worked = take_commands();
    if (nic_ != nullptr) worked |= nic_->ring();
    job_.progress();
    for (auto line = lines_.begin(); line != lines_.end();) {
      worked |= advance(line->second);
      line = line->second.tasks.empty() ? lines_.erase(line) : std::next(line);
    }
    worked |= answer_quiets();
    publish_failures();
    spent_ = !worked && lines_.empty() && is_stopped();
    if (ending && !worked && lines_.empty()) return;
    const Clock::time_point now = Clock::now();
    if (worked) last_work = now;
    back_off(job_, now - last_work, longest_nap);
  }
}

bool Proxy::take_commands() {
  const std::uint64_t first = next_serial_;
  for (; backlog_ < most_backlog && next_serial_ - first < slot_count; ++next_serial_) {
    Slot& slot = shared_.slots[next_serial_ % slot_count];
    if (std::atomic_ref(slot.sequence).load(std::memory_order_acquire) != 2 * next_serial_ + 1) break;
    Command command = slot.command;
    publish(slot.sequence, 2 * (next_serial_ + slot_count));
    if (!is_sound(command)) {
      publish(shared_.error, SHMEMX_INVALID);
      answer(command, SHMEMX_INVALID);
    } else if (command.action == Action::quiet) {
      quiets_.emplace_back(next_serial_, command);
    } else {
      Task& task = lines_[command.pe].tasks.emplace_back();
      task.serial = next_serial_;
      task.command = command;
      ++backlog_;
    }
  }
  return next_serial_ != first;
}

bool Proxy::is_sound(const Command& command) const {
  const auto in_heap = [&](std::uint64_t offset, std::uint64_t size) {
    return offset <= heap_.size() && size <= heap_.size() - offset;
  };
  const bool has_cell = command.cell < cell_count;
  if (command.action == Action::quiet) return has_cell;
  if (command.pe < 0 || command.pe >= job_.size || !in_heap(command.offset, command.size)) return false;
  if (command.action == Action::atomic)
    return command.change <= Change::compare_swap && (command.size == 4 || command.size == 8) &&
           command.offset % command.size == 0;
  if (command.signalling != Signalling::none &&
      (command.action != Action::put || !in_heap(command.signal_offset, 8)))
    return false;
  if (command.local == Local::in_value)
    return command.action == Action::put && command.size <= sizeof command.value;
  if (command.action > Action::get || !has_cell) return false;
  if (command.local == Local::in_heap) return in_heap(command.value, command.size);
  return command.local == Local::in_bounce ? command.value < bounce_count && command.size <= bounce_size
                                           : command.size <= cell_payload;
}

Errc Proxy::start(Task& task) {
  Command& command = task.command;
  Endpoint& endpoint = job_.endpoint;
  const Peer peer = job_.pe(command.pe).peer;
  const Remote at{device_key, command.offset};
  auto options = task.batch.options<RemoteOptions>();
  void* const cell = command.cell < cell_count ? shared_.cells[command.cell].payload : nullptr;
  if (command.action == Action::atomic) {
    const Atomic change{atomic_ops[static_cast<std::size_t>(command.change)],
                        command.size == 4 ? AtomicType::uint32 : AtomicType::uint64,
                        room_in(&command.value, command.size), room_in(&command.other, command.size)};
    return job_.try_post(task.batch, [&] {
      return cell != nullptr ? endpoint.fetch_atomic(peer, at, change, room_in(cell, command.size), options)
                             : endpoint.atomic(peer, at, change, options);
    });
  }
  const MutableBytes local = room_in(command.local == Local::in_value    ? &command.value
                                     : command.local == Local::in_heap   ? &heap_[command.value]
                                     : command.local == Local::in_bounce ? shared_.bounces[command.value]
                                                                         : cell,
                                     command.size);
  if (command.action == Action::get)
    return job_.try_post(task.batch, [&] { return endpoint.get(peer, at, local, options); });
  options.copy = local.size() <= max_inject_size;
  if (command.signalling != Signalling::none)
    options.signal =
        Signal{{device_key, command.signal_offset}, command.other, command.signalling == Signalling::add};
  const Errc status = job_.try_post(task.batch, [&] { return endpoint.put(peer, at, local, options); });
  if (status == Errc::ok && options.copy) answer(command, SHMEMX_OK);
  return status;
}

bool Proxy::advance(Line& line) {
  const std::pair before(line.started, line.tasks.size());
  for (; line.started < line.tasks.size(); ++line.started) {
    Task& task = line.tasks[line.started];
    task.admitted =
        is_stopped() && task.command.local == Local::in_heap ? stopped : job_.check(task.command.pe);
    if (!task.admitted) continue;
    const Errc status = start(task);
    if (status == Errc::busy) break;
    task.admitted = job_.judge(status, task.command.pe);
  }
  for (; line.started > 0 && line.tasks.front().batch.has_ended();
       line.tasks.pop_front(), --line.started, --backlog_) {
    Task& task = line.tasks.front();
    const Outcome outcome = task.admitted ? job_.settle(task.batch) : task.admitted;
    if (!outcome) publish(shared_.error, static_cast<std::uint32_t>(report(outcome, "a kernel's call")));
    const bool unheard = task.command.cell == no_cell;
    if (unheard && !outcome && outcome.status != SHMEMX_PE_FAILED) lost_ = outcome.status;
    answer(task.command, outcome.status);
  }
  return before != std::pair(line.started, line.tasks.size());
}

bool Proxy::answer_quiets() {
  std::uint64_t oldest = next_serial_;
  for (const auto& [pe, line] : lines_) oldest = std::min(oldest, line.tasks.front().serial);
  ended_ = oldest;
  const std::size_t before = quiets_.size();
  for (; !quiets_.empty() && quiets_.front().first < oldest; quiets_.pop_front())
    answer(quiets_.front().second, SHMEMX_OK);
  return quiets_.size() != before;
}

/// Only once, as the cell is then the device's again.
void Proxy::answer(Command& command, int status) {
  if (const std::uint16_t cell = std::exchange(command.cell, no_cell); cell < cell_count)
    publish(shared_.cells[cell].status, static_cast<std::uint64_t>(status));
}

}  // namespace sennit::shmem
