#pragma once

#include "link/tcp/tcp_path.hpp"

namespace sennit::detail::tcp {

/// Decides which of an endpoint's TCP paths to read in each poll. Only the endpoint's thread uses it.
///
/// The path that was read last is *hot*: it is read in every poll, which is quicker than asking epoll first.
/// If it stays busy it also leaves the epoll set, which spares each of its packets a wake-up.
class Poller {
 public:
  /// It keeps the link's `urgency` up to date.
  Poller(const Host& host, Urgency& urgency) : around{host}, urgency_(urgency) {}

  /// Comes before any path is added. Throws std::bad_alloc.
  void prepare();
  /// Returns whether anything had come.
  bool poll(Sink& sink);
  Time tick(Time now);
  /// False if the endpoint must not sleep now.
  bool arm();

  // For the paths.
  [[nodiscard]] MutableBytes scratch() const { return {scratch_.get(), scratch_size}; }
  void add(TcpPath& path);
  void remove(TcpPath& path);
  void watch(TcpPath& path, bool for_room = false);
  void note_ready(TcpPath& path) { move(path, &ready_); }
  /// An `unfinished` one is read in the next poll too.
  void note_read(TcpPath& path, bool unfinished);

  Neighbourhood around;

 private:
  static constexpr std::size_t scratch_size = 128 << 10;

  static void move(TcpPath& path, List<TcpPath>* to);
  static void unwatch(TcpPath& path);
  void set_hot(TcpPath* path);
  void review_hot_path();

  Urgency& urgency_;
  std::unique_ptr<std::byte[]> scratch_;
  List<TcpPath> ready_;
  List<TcpPath> unfinished_;
  List<TcpPath> unwatched_;  // epoll has refused these, so a timer makes them ready.
  TcpPath* hot_ = nullptr;
  std::size_t paths_ = 0;
  std::size_t reads_ = 0;        // Since the last review.
  bool several_active_ = false;  // Likewise.
  Time next_review_{};
  Time next_retry_ = never;
};

}  // namespace sennit::detail::tcp
