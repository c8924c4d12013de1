// How the shared-memory link meets its neighbours: calling, answering, and retrying what the kernel put off.

#include <sys/epoll.h>

#include <bit>

#include "link/shm/process.hpp"
#include "link/shm/shared_region.hpp"
#include "link/shm/shm_link.hpp"

namespace sennit::detail::shm {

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
  const auto known = neighbours_.find(peer);
  Result<Fd> socket = known != neighbours_.end() && known->second.way_back ? std::move(known->second.way_back)
                                                                           : open_socket();
  if (!socket) return socket.status();
  std::optional<pid_t> answered;
  if (Status called = call(*socket, contact.incarnation, answered); !called) return called;
  auto outlet = Outlet::create(outlets_, peer, std::move(*socket), host_.self.hello_to(contact.incarnation));
  if (!outlet) return outlet.status();

  Neighbour& called = neighbour(peer);
  called.outlet = std::move(*outlet);
  called.calling = contact.incarnation;
  if (answered) on_answered(called, *answered);
  return Route{called.outlet.get(), "it is on this host, in this network namespace, and has the same user"};
}

Status ShmLink::call(const Fd& socket, const Incarnation& peer, std::optional<pid_t>& answered) {
  const int error = connect_to(socket, peer);
  if (error == EAGAIN) return {};  // Its backlog is full.
  if (error == ECONNREFUSED) return {Errc::peer_died, "nothing listens on its Unix socket"};
  if (error != 0) return system_failure("connect a Unix socket", error);
  answered = trusted_process(socket);
  return answered ? Status() : Status(Errc::peer_unreachable, "it belongs to another user");
}

void ShmLink::on_answered(Neighbour& neighbour, pid_t pid) {
  neighbour.calling.reset();
  if (!host_.reactor.watch(neighbour.outlet->socket(), EPOLLIN, neighbour.outlet_signal)) {
    sink_->on_gone(neighbour.peer, Errc::no_resources);
  }
  watch_process_of(neighbour, pid);
  neighbour.outlet->hand_over();
}

void ShmLink::watch_process_of(Neighbour& neighbour, pid_t pid) {
  if (pid == 0 || std::exchange(neighbour.pid, pid) != 0 || pid == getpid()) return;
  const Fd spare = spare_descriptor();
  Fd process = watch_process(pid);
  if (process) {
    neighbour.process = std::move(process);
    host_.reactor.watch(neighbour.process, EPOLLIN, neighbour.process_signal);
  } else if (errno == ESRCH) {
    neighbour.process_signal.on_ready(0);
  }
}

void ShmLink::accept_pending() {
  for (;;) {
    // A caller that could not be answered would have to be dropped, and can as well wait to be accepted.
    Result<Fd> way_back = open_socket();
    Fd socket = listener_.accept();
    if (!socket) break;
    if (const std::optional<pid_t> pid = trusted_process(socket))
      callers_.push_back({std::move(socket), *pid, way_back ? std::move(*way_back) : Fd()});
  }
  greet_callers();
}

void ShmLink::greet_callers() {
  callers_flag_.raised = false;
  callers_.remove_if([&](Caller& caller) {
    try {
      if (!greet(caller)) return false;
    } catch (const std::bad_alloc&) {
      postpone(caller.socket);
      return false;
    }
    host_.reactor.forget(caller.socket);
    return true;
  });
}

/// Returns whether the caller has been dealt with.
bool ShmLink::greet(Caller& caller) {
  const Knock knock = peek_knock(caller.socket);
  if (knock.kind == Knock::Kind::end) return true;
  if (knock.kind == Knock::Kind::nothing) return !host_.reactor.watch(caller.socket, EPOLLIN, callers_flag_);

  const Hello& hello = knock.note.hello;
  Status status =
      hello.explain(hello.kind == Hello::Kind::greeting ? host_.self.check(hello) : Hello::Fault::foreign);
  Result<RingMemory> memory =
      knock.kind == Knock::Kind::file ? RingMemory::map(knock.file) : Errc::no_resources;
  if (status) status = memory.status();
  if (status == Errc::no_resources) {
    postpone(caller.socket);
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
  met.inlet = std::make_unique<Inlet>(*peer, std::move(caller.socket), std::move(*memory));
  scanned_.push_back(met.inlet.get());
  if (met.outlet == nullptr) met.way_back = std::move(caller.way_back);
  take_knock(met.inlet->socket());
  if (!host_.reactor.watch(met.inlet->socket(), EPOLLIN, met.inlet_signal))
    sink_->on_gone(*peer, Errc::no_resources);
  watch_process_of(met, caller.pid);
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
  postponed_ = false;
  outlets_.unsettled = false;
  greet_callers();
  for (auto& [peer, neighbour] : neighbours_) {
    if (std::exchange(neighbour.retry_inlet, false)) {
      host_.reactor.watch(neighbour.inlet->socket(), EPOLLIN, neighbour.inlet_signal);
      neighbour.inlet_signal.on_ready(0);
    }
    if (neighbour.outlet == nullptr || neighbour.outlet->drained() || neighbour.ended) continue;
    std::optional<pid_t> answered;
    if (!neighbour.calling) {
      neighbour.outlet->hand_over();
    } else if (const Status called = call(neighbour.outlet->socket(), *neighbour.calling, answered);
               !called) {
      sink_->on_gone(peer, called.code());
    } else if (answered) {
      on_answered(neighbour, *answered);
    }
    outlets_.unsettled |= !neighbour.outlet->drained();
  }
}

}  // namespace sennit::detail::shm
