// Connecting to local peers, accepting them, and retrying what the kernel put off.

#include <sys/epoll.h>
#include <sys/resource.h>

#include <bit>

#include "link/shm/cma.hpp"
#include "link/shm/shared_region.hpp"
#include "link/shm/shm_link.hpp"

namespace sennit::detail::shm {
namespace {

int descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<int>::max()));
}

/// A new descriptor has the lowest free number, and so shows how many are in use.
bool is_among_plenty(const Fd& newest) { return newest.get() < descriptor_limit() / 8; }

/// A caller who waits to be accepted has up to three files in flight: two rings and a bounce pool. If those
/// reached the limit, an endpoint that is out of descriptors could not pass its rings to the peers that it
/// has, and they would never leave to make room.
int most_waiting_callers() { return descriptor_limit() / 4; }

}  // namespace

Result<std::unique_ptr<Link>> ShmLink::open(const Host& host) {
  Result<Fd> socket = open_socket();
  if (!socket) return socket.status();
  if (const int error = bind_to(*socket, host.self.contact.incarnation))
    return system_failure("bind a Unix socket", error);
  auto link = std::make_unique<ShmLink>(host);
  if (Status listening = link->listener_.listen(std::move(*socket), most_waiting_callers()); !listening)
    return listening;
  if (const Status listening = link->listen_in_run_directory(); !listening)
    return Status(Errc::invalid_argument, fmt::format("SENNIT_RUN_DIR is {:?}, but this endpoint {}",
                                                      host.settings.run_directory, listening.message()));
  return std::unique_ptr<Link>(std::move(link));
}

Status ShmLink::listen_in_run_directory() {
  if (host_.settings.run_directory.empty()) return {};
  auto directory = RunDirectory::open(host_.settings.run_directory, host_.self.contact);
  if (!directory) return directory.status();
  run_directory_ = std::move(*directory);
  const Result<std::uint16_t> hint = run_directory_->hint();
  if (!hint) return hint.status();
  host_.self.contact.directory_hint = *hint;
  Result<Fd> socket = run_directory_->bind();
  return socket ? listener_.listen(std::move(*socket), most_waiting_callers()) : socket.status();
}

/// Whether a peer that is not in this network namespace can be called.
Status ShmLink::find_elsewhere(const Contact& contact) {
  if (contact.host() != host_.self.contact.host()) return {Errc::peer_unreachable, "it is on another host"};
  if (run_directory_ != nullptr && run_directory_->has(contact.incarnation)) return {};
  // What it sent before it went may still be waiting to be accepted.
  if (run_directory_ != nullptr && contact.directory_hint == host_.self.contact.directory_hint)
    return {Errc::peer_died, "its socket in SENNIT_RUN_DIR has gone"};
  if (!std::exchange(run_directory_advised_, true))
    host_.log.warn(
        "{} is on this host, but in another network namespace. For shared memory, give both one directory, "
        "and "
        "name it in SENNIT_RUN_DIR. To do without, set SENNIT_LINKS=^shm",
        contact.location());
  return {Errc::peer_unreachable, "it is in another network namespace, and shares no SENNIT_RUN_DIR"};
}

Result<std::unique_ptr<Allocation>> ShmLink::allocate(std::size_t size, bool sparse) {
  if (outbounds_.liveness == nullptr) {
    Result<std::unique_ptr<LivenessWord>> liveness = LivenessWord::start();
    // The memory is then private, and peers reach it through this endpoint.
    if (liveness.status() == Errc::not_found) return std::unique_ptr<Allocation>();
    if (!liveness) return liveness.status();
    outbounds_.liveness = std::move(*liveness);
  }
  return SharedRegion::create(size, sparse);
}

ShmLink::LocalPeer& ShmLink::local(Peer peer) {
  // The reactor's handlers cannot report a failed allocation, so the room is made here.
  scheduled_.reserve(2 * std::bit_ceil(peers_.size() + 1));
  dormant_ = false;
  return peers_.try_emplace(peer, *this, peer).first->second;
}

Result<Link::Route> ShmLink::connect(Peer peer, const Contact& contact) {
  if ((contact.links & Contact::has_shm) == 0) {
    return Status(Errc::peer_unreachable, "the peer does not offer it (see its SENNIT_LINKS)");
  }
  SharedSocket socket = socket_from(peer, contact.incarnation);
  const bool elsewhere = contact.place != host_.self.contact.place;
  if (Status found = elsewhere && socket == nullptr ? find_elsewhere(contact) : Status(); !found)
    return found;
  if (Status shared = host_.check_key(contact); !shared) return shared;
  std::optional<pid_t> answered;
  if (socket == nullptr) {
    Result<Fd> opened = open_socket();
    if (!opened) return opened.status();
    socket = std::make_shared<Fd>(std::move(*opened));
    if (Status called = call(*socket, contact.incarnation, elsewhere, answered); !called) return called;
  } else {
    answered = 0;  // The process is learnt with its ring.
  }
  auto outbound =
      Outbound::create(outbounds_, peer, std::move(socket), host_.self.hello_to(contact.incarnation));
  if (!outbound) return outbound.status();

  // Nothing may fail once the peer has the ring, since it would take the socket's end for a death.
  Route route{outbound->get(), elsewhere
                                   ? "it is on this host, shares SENNIT_RUN_DIR, and has the same user"
                                   : "it is on this host, in this network namespace, and has the same user"};
  LocalPeer& called = local(peer);
  called.outbound = std::move(*outbound);
  called.calling = contact.incarnation;
  called.elsewhere = elsewhere;
  if (answered) on_answered(called, *answered);
  return route;
}

/// The socket that the peer has dialled, if there is one.
SharedSocket ShmLink::socket_from(Peer peer, const Incarnation& incarnation) const {
  const auto known = peers_.find(peer);
  if (known != peers_.end() && known->second.inbound != nullptr)
    return known->second.ended ? nullptr : known->second.inbound->shared_socket();
  const auto caller = std::ranges::find(callers_, incarnation, &Caller::from);
  return caller != callers_.end() ? caller->socket : nullptr;
}

/// When both have dialled at once, one socket is enough from the moment that both rings have been passed.
void ShmLink::give_up_spare_socket(LocalPeer& local) {
  Outbound* outbound = local.outbound.get();
  if (!local.gives_way || local.inbound == nullptr || outbound == nullptr || outbound->shares_socket() ||
      !outbound->drained() || !outbound->announce_move())
    return;
  host_.reactor.forget(outbound->socket());
  outbound->move_to(local.inbound->shared_socket());
}

/// Succeeds without setting `answered` if the call must be retried, as when the peer's backlog is full.
Status ShmLink::call(const Fd& socket, const Incarnation& peer, bool elsewhere,
                     std::optional<pid_t>& answered) {
  const int error = elsewhere ? run_directory_->connect(socket, peer) : connect_to(socket, peer);
  if (is_transient(error)) return {};
  if (error == ECONNREFUSED || (elsewhere && error == ENOENT))
    return {Errc::peer_died, "nothing listens on its Unix socket"};
  if (elsewhere && error == EACCES) return {Errc::peer_unreachable, "it belongs to another user"};
  if (error != 0 && error != EISCONN) return system_failure("connect a Unix socket", error);
  const Result<pid_t> pid = trusted_process(socket);
  if (pid) answered = *pid;
  return pid.status() == Errc::access_denied ? Status(Errc::peer_unreachable, "it belongs to another user")
                                             : Status();
}

void ShmLink::on_answered(LocalPeer& local, pid_t pid) {
  local.calling.reset();
  watch_outbound(local);
  watch_process_of(local, pid);
  local.outbound->hand_over();
  give_up_spare_socket(local);
}

void ShmLink::watch_inbound(LocalPeer& local) {
  local.retry_inbound = !host_.reactor.watch(local.inbound->socket(), EPOLLIN, local.inbound_signal);
  postponed_ |= local.retry_inbound;
}

void ShmLink::watch_outbound(LocalPeer& local) {
  local.retry_outbound = !local.outbound->shares_socket() &&
                         !host_.reactor.watch(local.outbound->socket(), EPOLLIN, local.outbound_signal);
  postponed_ |= local.retry_outbound;
}

void ShmLink::watch_process_of(LocalPeer& local, pid_t pid) {
  if (pid == 0 || std::exchange(local.pid, pid) != 0 || pid == getpid()) return;
  Fd process = watch_process(pid);
  if (!process && errno == ESRCH) {
    local.process_signal.on_ready(0);
  } else if (process && is_among_plenty(process) &&
             host_.reactor.watch(process, EPOLLIN, local.process_signal)) {
    local.process = std::move(process);
  } else {
    unwatched_processes_ = true;
  }
}

void ShmLink::accept_pending() {
  accept_callers();
  greet_all_callers();
}

void ShmLink::accept_callers() try {
  for (;;) {
    // Allocate before accepting, so that a lack of memory drops no connection.
    std::list<Caller> newcomer;
    Caller& caller = newcomer.emplace_back(*this);
    auto socket = std::make_shared<Fd>();
    *socket = listener_.accept();
    if (!*socket) return;
    caller.socket = std::move(socket);
    callers_.splice(callers_.end(), newcomer);
    greet_callers();
  }
} catch (const std::bad_alloc&) {
  postponed_ = true;
  dormant_ = false;
}

void ShmLink::greet_all_callers() {
  for (Caller& caller : callers_) caller.due = true;
  greet_callers();
}

void ShmLink::greet_callers() {
  callers_due_ = false;
  callers_.remove_if([&](Caller& caller) {
    try {
      if (!std::exchange(caller.due, false) || !greet(caller)) return false;
    } catch (const std::bad_alloc&) {
      postpone(*caller.socket);
      return false;
    }
    if (caller.socket != nullptr) dismiss(caller);
    return true;
  });
}

/// An outbound ring that has been using its socket ends with it.
void ShmLink::dismiss(Caller& caller) {
  host_.reactor.forget(*caller.socket);
  if (caller.socket.use_count() == 1) return;
  for (auto& [peer, local] : peers_) {
    if (local.outbound == nullptr || local.outbound->shared_socket() != caller.socket) continue;
    local.ended = local.dismissed = true;
    schedule(local);
  }
}

/// Returns whether the caller has been dealt with.
bool ShmLink::greet(Caller& caller) {
  const Fd& socket = *caller.socket;
  const Result<pid_t> pid = trusted_process(socket);
  if (pid.status() == Errc::access_denied) return true;
  if (pid) caller.pid = *pid;
  const Peeked message = pid ? peek_message(socket) : Peeked{Peeked::Kind::later};
  if (message.kind == Peeked::Kind::end) return true;
  if (message.kind == Peeked::Kind::nothing) postponed_ |= !host_.reactor.watch(socket, EPOLLIN, caller);
  if (message.kind == Peeked::Kind::later) postpone(socket);
  if (message.kind != Peeked::Kind::file) return false;

  const Hello& hello = message.header.hello;
  Status status =
      hello.explain(hello.kind == Hello::Kind::greeting ? host_.self.check(hello) : Hello::Fault::foreign);
  if (status && message.header.purpose == Purpose::hello) {
    caller.from = hello.from.incarnation;
    if (consume_message(socket)) return greet(caller);
    postpone(socket);
    return false;
  }
  Result<RingMemory> memory = RingMemory::map(message.file);
  if (status) status = memory.status();
  if (status == Errc::no_resources) {
    postpone(socket);
    return false;
  }
  if (!status) {
    host_.log.info("turned away process {}: {}", caller.pid, status.message());
    return true;
  }
  const std::optional<Peer> peer = sink_->on_hello(hello.from);
  if (!peer || receiving_from(*peer)) return true;

  LocalPeer& met = local(*peer);
  scanned_.reserve(std::bit_ceil(peers_.size()));
  host_.reactor.forget(socket);
  met.inbound =
      std::make_unique<Inbound>(*peer, std::move(caller.socket), std::move(*memory), outbounds_.unsettled);
  scanned_.push_back(met.inbound.get());
  met.gives_way = host_.self.contact.incarnation > hello.from.incarnation;
  met.inbound->discard_message();
  watch_inbound(met);
  watch_process_of(met, caller.pid);
  give_up_spare_socket(met);
  if (met.ended) schedule(met);
  return true;
}

void ShmLink::postpone(const Fd& socket) {
  if (!std::exchange(complained_, true)) {
    host_.log.warn(
        "cannot map a peer's ring for lack of descriptors or memory (see `ulimit -n` and `-v`); "
        "its messages will wait until that is possible");
  }
  host_.reactor.forget(socket);
  postponed_ = true;
}

void ShmLink::retry() {
  const bool postponed = std::exchange(postponed_, false);
  outbounds_.unsettled = outbounds_.congested = false;
  if (postponed) accept_pending();
  for (auto& [peer, local] : peers_) retry(local);
}

void ShmLink::retry(LocalPeer& local) {
  if (local.retry_inbound && local.inbound != nullptr) {
    watch_inbound(local);
    local.inbound_signal.on_ready(0);
  }
  // The ring of a peer that has gone may still be on the outbound ring's socket.
  if (local.ended && std::exchange(local.retry_outbound, false)) local.outbound_signal.on_ready(0);
  if (local.ended) return;
  if (local.inbound != nullptr) local.inbound->settle();
  if (local.outbound == nullptr) return;
  if (local.retry_outbound) {
    watch_outbound(local);
    local.outbound_signal.on_ready(0);
  }

  outbounds_.unsettled |= !local.outbound->drained();
  std::optional<pid_t> answered;
  if (!local.calling) {
    local.outbound->settle();
    give_up_spare_socket(local);
  } else if (const Status called = call(local.outbound->socket(), *local.calling, local.elsewhere, answered);
             !called) {
    sink_->on_gone(local.peer, called.code());
  } else if (answered) {
    on_answered(local, *answered);
  }
}

void ShmLink::note_congestion(Time now) {
  constexpr Duration patience = 60s;
  const bool moved = std::exchange(files_passed_seen_, outbounds_.files_passed) != outbounds_.files_passed;
  congested_since_ = outbounds_.congested && !moved ? std::min(congested_since_, now) : never;
  if (now < after(congested_since_, patience) || std::exchange(congestion_logged_, true)) return;
  host_.log.warn(
      "cannot pass shared memory to a peer: this user has more descriptors in flight than `ulimit -n` "
      "allows, perhaps to a stopped process. Messages will wait until that process resumes or ends");
}

}  // namespace sennit::detail::shm
