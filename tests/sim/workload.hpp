#pragma once

#include "sim/audit.hpp"

namespace sennit::sim {

/// The simulated programs: each call makes a running process post something.
class Workload {
 public:
  Workload(Records& records, Audit& audit);

  void install_handler(Process& process);
  /// Anything at all.
  void act(Process& process);
  /// Whatever others may be waiting for: receives, and replies.
  void oblige(Process& process);
  /// Returns whether it was accepted.
  bool send_copy(Process& from, Process& to, std::size_t size);
  void cancel(Op& op, bool even_if_matched);

 private:
  using Action = void (Workload::*)(Process&, Process&, Peer);

  void send(Process& process, Process& other, Peer peer);
  void receive(Process& process, Process& other, Peer peer);
  void claim(Process& process, Process& other, Peer peer);
  void put(Process& process, Process& other, Peer peer);
  void get(Process& process, Process& other, Peer peer);
  void add(Process& process, Process& other, Peer peer);
  void revoke(Process& process, Process& other, Peer peer);
  void call(Process& process, Process& other, Peer peer);
  void flush(Process& process, Process& other, Peer peer);
  void watch(Process& process, Process& other, Peer peer);
  void cancel_any(Process& process, Process& other, Peer peer);
  void settle_debts(Process& process, Process& other, Peer peer);

  void take_claim(Process& process);
  /// Returns whether the ticket is used up.
  bool reply(Process& process, Ticket ticket, Op& call);
  std::optional<Peer> meet(Process& process, Process& other);
  Op& open(Operation kind, Process& owner, Process* other, std::size_t size = 0);
  Op* open_access(Operation kind, Process& owner, Process& other, std::size_t size);
  RemoteOptions options_for(Op& access);
  Remote aim(Op& access, std::size_t offset);
  bool suits_batch(const Op& access);
  Status as_batch(Engine& engine, Op& access, Peer peer, Remote at, const RemoteOptions& options);
  std::size_t any_size();
  Duration any_timeout(Op& op);
  template <typename Piece>
  std::array<Piece, 3> split(Piece whole);
  template <typename Call>
  bool post(Op& op, Call call);

  Records& records_;
  Audit& audit_;
  Dice& dice_;
  std::vector<Action> repertoire_;
  std::size_t odds_of_timeout_;
  bool flooding_;  // Most actions are sends that no receive wants.
};

}  // namespace sennit::sim
