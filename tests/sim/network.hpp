#pragma once

#include <map>
#include <vector>

#include "link/link.hpp"
#include "sim/resume/wires.hpp"

namespace sennit::sim {

/// The bytes from one process to another. Each count is since the start.
struct Pipe {
  std::vector<std::byte> bytes;  ///< The last of those accepted.
  std::uint64_t accepted = 0;
  std::uint64_t carried = 0;  ///< By the Wires, if there are any.
  std::uint64_t arrived = 0;  ///< At the reader's host.
  std::uint64_t read = 0;
  std::uint64_t payload_end = 0;
  bool opened = false;
  bool announced = false;  ///< Its hello has arrived.
  Errc ended = Errc::ok;   ///< Nothing more will arrive, and this is what both ends come to see.
  Time held_until{};
  bool lost_rdma_ops = false;

  [[nodiscard]] Bytes unread() const { return Bytes(bytes).last(accepted - read).first(arrived - read); }
};

/// Time, and what lies between the processes. They are numbered from 0.
class Network final : public Clock {
 public:
  struct Character {
    bool shared_memory;  ///< Bytes arrive when they are written, and may be pulled.
    bool prefers_pull;
    bool has_nic;  ///< There are pinned buffers and RDMA operations.
    std::size_t eager_limit;
    std::size_t slice_limit;
    std::size_t send_buffer;
    std::size_t receive_buffer;
    std::size_t longest_step;  ///< Of a read or a write.
  };

  explicit Network(Dice& its);
  Network(Dice& its, bool shared_memory);

  [[nodiscard]] Time now() const override { return now_; }
  void pass(Duration span) { now_ += span; }

  /// Returns its number.
  std::size_t add_process(std::uint16_t port);
  [[nodiscard]] std::size_t size() const { return processes_.size(); }
  [[nodiscard]] Contact contact(std::size_t process) const;
  [[nodiscard]] static std::size_t process_at(const Contact& contact) { return contact.incarnation[0] - 1; }
  [[nodiscard]] bool alive(std::size_t process) const { return processes_[process].alive; }
  Pipe& pipe(std::size_t from, std::size_t to) { return pipes_.at({from, to}); }

  /// Moves some bytes, in some pipes.
  void flow();
  /// Ends both directions. What has not arrived is lost.
  void cut(std::size_t one, std::size_t other, Errc how);
  void remove_process(std::size_t process);
  /// Whether no live process has anything yet to read.
  [[nodiscard]] bool idle() const;
  /// Grows whenever a byte is written, arrives or is read.
  [[nodiscard]] std::uint64_t movement() const;

  /// Has every network of a run send its bytes through Wires.
  static inline bool resuming = false;

  Dice& dice;
  const Character character;
  std::map<std::uint64_t, MutableBytes> registered;  ///< What NICs may touch, by key.
  std::uint64_t registrations = 0;
  std::uint64_t short_sends = 0;
  bool faultless = false;  ///< No NIC loses an RDMA operation.

 private:
  struct Member {
    std::uint16_t port;
    bool alive = true;
  };

  void flow_through_wires();

  Time now_ = Time() + 1h;
  std::vector<Member> processes_;
  std::map<std::pair<std::size_t, std::size_t>, Pipe> pipes_;
  std::map<std::pair<std::size_t, std::size_t>, Wires> wires_;
};

}  // namespace sennit::sim
