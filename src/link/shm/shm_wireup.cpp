// How the shared-memory link meets its neighbours: calling, answering, and retrying what the kernel put off.

#include <sys/epoll.h>
#include <sys/resource.h>

#include <bit>

#include "link/shm/process.hpp"
#include "link/shm/shared_region.hpp"
#include "link/shm/shm_link.hpp"

namespace sennit::detail::shm {
namespace {

/// A new descriptor has the lowest free number, and so shows how many are in use.
bool is_among_plenty(const Fd& newest) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(newest.get()) < limit.rlim_cur / 8;
}

}  // namespace

Result<std::unique_ptr<Link>> ShmLink::open(const Host& host) {
  Result<Fd> socket = open_socket();
  if (!socket) return socket.status();
  if (const int error = bind_to(*socket, host.self.contact.incarnation))
    return system_failure("bind a Unix socket", error);
  auto link = std::make_unique<ShmLink>(host);
  if (Status listening = link->listener_.listen(std::move(*socket)); !listening) return listening;
  host.self.contact.offers |= Contact::offers_shm;
  return std::unique_ptr<Link>(std::move(link));
}

Result<std::unique_ptr<Allocation>> ShmLink::allocate(std::size_t size, bool sparse) {
  if (outlets_.lifeline == nullptr) {
    Result<std::unique_ptr<Lifeline>> lifeline = Lifeline::start();
    // The memory is then private, and peers reach it through this endpoint.
    if (lifeline.status() == Errc::not_found) return std::unique_ptr<Allocation>();
    if (!lifeline) return lifeline.status();
    outlets_.lifeline = std::move(*lifeline);
  }
  return SharedRegion::create(size, sparse);
}

ShmLink::Neighbour& ShmLink::neighbour(Peer peer) {
  // The reactor's handlers cannot report a failed allocation, so the room is made here.
  stirred_.reserve(2 * std::bit_ceil(neighbours_.size() + 1));
  dormant_ = false;
  return neighbours_.try_emplace(peer, *this, peer).first->second;
}

Result<Link::Route> ShmLink::connect(Peer peer, const Contact& contact) {
  if ((contact.offers & Contact::offers_shm) == 0) {
    return Status(Errc::peer_unreachable, "the peer does not offer it (see its SENNIT_LINKS)");
  }
  if (contact.place != host_.self.contact.place) {
    return Status(Errc::peer_unreachable, "it is on another host or in another network namespace");
  }
  if (Status shared = host_.check_key(contact); !shared) return shared;
  SharedSocket socket = socket_from(peer, contact.incarnation);
  std::optional<pid_t> answered;
  if (socket == nullptr) {
    Result<Fd> opened = open_socket();
    if (!opened) return opened.status();
    socket = std::make_shared<Fd>(std::move(*opened));
    if (Status called = call(*socket, contact.incarnation, answered); !called) return called;
  } else {
    answered = 0;  // The process is learnt with its ring.
  }
  auto outlet = Outlet::create(outlets_, peer, std::move(socket), host_.self.hello_to(contact.incarnation));
  if (!outlet) return outlet.status();

  // Nothing may fail once the peer has the ring, since it would take the socket's end for a death.
  Route route{outlet->get(), "it is on this host, in this network namespace, and has the same user"};
  Neighbour& called = neighbour(peer);
  called.outlet = std::move(*outlet);
  called.calling = contact.incarnation;
  if (answered) on_answered(called, *answered);
  return route;
}

/// The socket that the peer has dialled, if there is one.
SharedSocket ShmLink::socket_from(Peer peer, const Incarnation& incarnation) const {
  const auto known = neighbours_.find(peer);
  if (known != neighbours_.end() && known->second.inlet != nullptr)
    return known->second.ended ? nullptr : known->second.inlet->shared_socket();
  const auto caller = std::ranges::find(callers_, incarnation, &Caller::from);
  return caller != callers_.end() ? caller->socket : nullptr;
}

/// When both have dialled at once, one socket is enough from the moment that both rings have been passed.
void ShmLink::give_up_spare_socket(Neighbour& neighbour) {
  Outlet* outlet = neighbour.outlet.get();
  if (!neighbour.gives_way || neighbour.inlet == nullptr || outlet == nullptr || outlet->shares_socket() ||
      !outlet->drained() || !outlet->announce_move())
    return;
  host_.reactor.forget(outlet->socket());
  outlet->move_to(neighbour.inlet->shared_socket());
}

/// It is neither answered nor a failure when the kernel puts it off, as it does if the peer's backlog is
/// full.
Status ShmLink::call(const Fd& socket, const Incarnation& peer, std::optional<pid_t>& answered) {
  const int error = connect_to(socket, peer);
  if (is_transient(error)) return {};
  if (error == ECONNREFUSED) return {Errc::peer_died, "nothing listens on its Unix socket"};
  if (error != 0 && error != EISCONN) return system_failure("connect a Unix socket", error);
  const Result<pid_t> pid = trusted_process(socket);
  if (pid) answered = *pid;
  return pid.status() == Errc::access_denied ? Status(Errc::peer_unreachable, "it belongs to another user")
                                             : Status();
}

void ShmLink::on_answered(Neighbour& neighbour, pid_t pid) {
  neighbour.calling.reset();
  watch_outlet(neighbour);
  watch_process_of(neighbour, pid);
  neighbour.outlet->hand_over();
  give_up_spare_socket(neighbour);
}

void ShmLink::watch_inlet(Neighbour& neighbour) {
  neighbour.retry_inlet = !host_.reactor.watch(neighbour.inlet->socket(), EPOLLIN, neighbour.inlet_signal);
  postponed_ |= neighbour.retry_inlet;
}

void ShmLink::watch_outlet(Neighbour& neighbour) {
  neighbour.retry_outlet = !neighbour.outlet->shares_socket() &&
                           !host_.reactor.watch(neighbour.outlet->socket(), EPOLLIN, neighbour.outlet_signal);
  postponed_ |= neighbour.retry_outlet;
}

void ShmLink::watch_process_of(Neighbour& neighbour, pid_t pid) {
  if (pid == 0 || std::exchange(neighbour.pid, pid) != 0 || pid == getpid()) return;
  Fd process = watch_process(pid);
  if (!process && errno == ESRCH) {
    neighbour.process_signal.on_ready(0);
  } else if (process && is_among_plenty(process) &&
             host_.reactor.watch(process, EPOLLIN, neighbour.process_signal)) {
    neighbour.process = std::move(process);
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
    // A caller that could not be kept would have to be dropped, and can as well wait to be accepted.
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

/// An outlet that has been using its socket ends with it.
void ShmLink::dismiss(Caller& caller) {
  host_.reactor.forget(*caller.socket);
  if (caller.socket.use_count() == 1) return;
  for (auto& [peer, neighbour] : neighbours_) {
    if (neighbour.outlet == nullptr || neighbour.outlet->shared_socket() != caller.socket) continue;
    neighbour.ended = neighbour.dismissed = true;
    stir(neighbour);
  }
}

/// Returns whether the caller has been dealt with.
bool ShmLink::greet(Caller& caller) {
  const Fd& socket = *caller.socket;
  const Result<pid_t> pid = trusted_process(socket);
  if (pid.status() == Errc::access_denied) return true;
  if (pid) caller.pid = *pid;
  const Knock knock = pid ? peek_knock(socket) : Knock{Knock::Kind::later};
  if (knock.kind == Knock::Kind::end) return true;
  if (knock.kind == Knock::Kind::nothing) postponed_ |= !host_.reactor.watch(socket, EPOLLIN, caller);
  if (knock.kind == Knock::Kind::later) postpone(socket);
  if (knock.kind != Knock::Kind::file) return false;

  const Hello& hello = knock.note.hello;
  Status status =
      hello.explain(hello.kind == Hello::Kind::greeting ? host_.self.check(hello) : Hello::Fault::foreign);
  if (status && knock.note.purpose == Purpose::hello) {
    caller.from = hello.from.incarnation;
    if (take_knock(socket)) return greet(caller);
    postpone(socket);
    return false;
  }
  Result<RingMemory> memory = RingMemory::map(knock.file);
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

  Neighbour& met = neighbour(*peer);
  scanned_.reserve(std::bit_ceil(neighbours_.size()));
  host_.reactor.forget(socket);
  met.inlet =
      std::make_unique<Inlet>(*peer, std::move(caller.socket), std::move(*memory), outlets_.unsettled);
  scanned_.push_back(met.inlet.get());
  met.gives_way = host_.self.contact.incarnation > hello.from.incarnation;
  met.inlet->discard_knock();
  watch_inlet(met);
  watch_process_of(met, caller.pid);
  give_up_spare_socket(met);
  if (met.ended) stir(met);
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
  outlets_.unsettled = outlets_.congested = false;
  if (postponed) accept_pending();
  for (auto& [peer, neighbour] : neighbours_) retry(neighbour);
}

void ShmLink::retry(Neighbour& neighbour) {
  if (neighbour.retry_inlet && neighbour.inlet != nullptr) {
    watch_inlet(neighbour);
    neighbour.inlet_signal.on_ready(0);
  }
  // The ring of a peer that has gone may still be on the outlet's socket.
  if (neighbour.ended && std::exchange(neighbour.retry_outlet, false)) neighbour.outlet_signal.on_ready(0);
  if (neighbour.ended) return;
  if (neighbour.inlet != nullptr) neighbour.inlet->settle();
  if (neighbour.outlet == nullptr) return;
  if (neighbour.retry_outlet) {
    watch_outlet(neighbour);
    neighbour.outlet_signal.on_ready(0);
  }

  outlets_.unsettled |= !neighbour.outlet->drained();
  std::optional<pid_t> answered;
  if (!neighbour.calling) {
    neighbour.outlet->settle();
    give_up_spare_socket(neighbour);
  } else if (const Status called = call(neighbour.outlet->socket(), *neighbour.calling, answered); !called) {
    sink_->on_gone(neighbour.peer, called.code());
  } else if (answered) {
    on_answered(neighbour, *answered);
  }
}

void ShmLink::note_congestion(Time now) {
  constexpr Duration patience = 60s;
  const bool moved = std::exchange(files_passed_seen_, outlets_.files_passed) != outlets_.files_passed;
  congested_since_ = outlets_.congested && !moved ? std::min(congested_since_, now) : never;
  if (now < after(congested_since_, patience) || std::exchange(congestion_logged_, true)) return;
  host_.log.warn(
      "cannot pass shared memory to a peer: this user has more descriptors in flight than `ulimit -n` "
      "allows, "
      "perhaps to a stopped process. Messages will wait until that process resumes or ends");
}

}  // namespace sennit::detail::shm
