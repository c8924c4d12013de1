#pragma once

#include <memory>
#include <vector>

#include "base/log.hpp"
#include "engine/peer/channel.hpp"
#include "engine/peer/directory.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail {

/// The peers: who they are, which link each gets, and the control frames on their way to each.
class Channels {
 public:
  Channels(const Limits& limits, Log& log, const std::vector<std::unique_ptr<Link>>& links,
           CompletionQueue& completions);

  Directory& directory() { return directory_; }
  [[nodiscard]] const Directory& directory() const { return directory_; }
  /// "peer 3 (192.0.2.1:41002)".
  [[nodiscard]] std::string name(Peer peer) const;
  /// Blank before the first contact.
  [[nodiscard]] std::string_view link_of(Peer peer) const;
  void name_link(Channel& channel, std::string_view name);

  /// Null if the peer is unused, unknown or released.
  [[nodiscard]] Channel* find(Peer peer) const {
    const auto index = static_cast<std::size_t>(peer);
    return index < by_peer_.size() ? by_peer_[index] : nullptr;
  }
  /// For a peer that a link has named, and so is in use.
  [[nodiscard]] Channel& at(Peer peer) const { return *by_peer_[static_cast<std::size_t>(peer)]; }
  /// Null if the peer is unknown. Throws std::bad_alloc.
  Channel* get(Peer peer) {
    Channel* channel = find(peer);
    return channel != nullptr ? channel : create(peer);
  }

  /// Null if the peer is unused or unknown. Throws std::bad_alloc.
  Channel* get_used(Peer peer) { return tombstone_of(peer).fate != Errc::ok ? get(peer) : find(peer); }
  /// Frees the channel of a peer that has gone, to which nothing may point. Only its fate and its link are
  /// kept, from which get() makes it again. Throws std::bad_alloc.
  void release(Channel& channel);
  /// By link, released peers included.
  [[nodiscard]] std::vector<std::pair<std::string_view, std::uint64_t>> messages_sent() const;
  /// The peers in use and the latest to be released, by number. Throws std::bad_alloc.
  [[nodiscard]] std::vector<PeerState> states() const;
  [[nodiscard]] Errc fate_of(Peer peer) const {
    const Channel* channel = find(peer);
    return channel != nullptr ? channel->fate() : tombstone_of(peer).fate;
  }

  /// Makes `peer` another name for the channel's. Throws std::bad_alloc.
  void alias(Peer peer, Channel& channel);

  /// Visits the channels, including any that the visits create.
  template <typename Visitor>
  void for_each(Visitor visit) const {
    for (std::size_t i = 0; i < used_.size(); ++i) visit(*used_[i]);  // NOLINT(modernize-loop-convert)
  }

  /// Connects if need be, after a lookup for a peer named by its port. If nothing listens, this succeeds and
  /// suspects the peer, which may have left frames and a goodbye behind.
  Status connect(Channel& channel);
  /// connect() in order to answer: a failure drops the peer. Returns whether it can be written to.
  bool reach(Channel& channel);
  /// Tries again for the peers that reach() lacked the resources for.
  Time tick(Time now);
  /// The first reason stands.
  void suspect(Channel& channel, Errc how);
  /// Stops listening to a peer at once.
  void drop(Channel& channel, Errc why);
  /// The same, with a warning.
  void expel(Channel& channel, Errc why, std::string_view what);

  /// Yields a peer event, if the user wants them.
  void tell(Channel& channel, Operation event, Errc status);

  /// Sends a control frame, now or when there is room. Control frames keep their order and need no credit.
  template <typename Frame>
  void post(Channel& channel, const Frame& frame, FrameClass frame_class = FrameClass::control) {
    static_assert(sizeof frame <= wire::max_control_size);
    post_bytes(channel, bytes_of(frame), frame_class);
  }
  /// Writes the control frames that are waiting, and any ack or credit that is due.
  void write_control(Channel& channel);
  void owe_ack(Channel& channel) {
    ++channel.rx.acks_due;
    schedule(channel, Task::write);
  }
  /// Sends one ack for all the frames that have asked.
  void acknowledge(Channel& channel);

  /// Never allocates.
  void schedule(Channel& channel, Task task) {
    const auto index = static_cast<std::size_t>(task);
    if (!std::exchange(channel.entry.scheduled[index], true)) tasks_[index].push_back(&channel);
  }
  [[nodiscard]] bool any(Task task) const { return !tasks_[static_cast<std::size_t>(task)].empty(); }

  /// Takes each channel off the task's list and visits it. The visitor may schedule it for the next round.
  template <typename Visitor>
  void run(Task task, Visitor visit) {
    const auto index = static_cast<std::size_t>(task);
    if (tasks_[index].empty()) return;
    running_.swap(tasks_[index]);
    // NOLINTNEXTLINE(modernize-loop-convert): a visit that creates a channel moves the vector
    for (std::size_t i = 0; i < running_.size(); ++i) {
      Channel* channel = running_[i];
      channel->entry.scheduled[index] = false;
      try {
        visit(*channel);
      } catch (const std::bad_alloc&) {
        expel(*channel, Errc::no_resources, "there is no memory to serve it");
      }
    }
    running_.clear();
  }

 private:
  struct Tombstone {
    Errc fate = Errc::ok;
    std::uint8_t link = 0;
    bool keeps_receives = false;
  };

  [[nodiscard]] Tombstone tombstone_of(Peer peer) const {
    const auto index = static_cast<std::size_t>(peer);
    return index < tombstones_.size() ? tombstones_[index] : Tombstone{};
  }
  [[nodiscard]] PeerState state_of(const Channel& channel) const;
  Channel* create(Peer peer);
  void post_bytes(Channel& channel, Bytes frame, FrameClass frame_class) noexcept;

  const Limits& limits_;
  Log& log_;
  const std::vector<std::unique_ptr<Link>>& links_;
  CompletionQueue& completions_;
  Directory directory_;
  std::vector<Channel*> by_peer_;
  std::vector<std::unique_ptr<Channel>> used_;
  std::vector<Tombstone> tombstones_;
  std::list<PeerState> lately_released_;
  std::vector<std::string_view> link_names_{""};
  std::vector<std::uint64_t> sent_to_released_;
  std::array<std::vector<Channel*>, static_cast<std::size_t>(Task::count)> tasks_;
  std::vector<Channel*> running_;
  Time next_redial_{};
};

}  // namespace sennit::detail
