#pragma once

#include <list>

#include "link/verbs/rc/rdma_reader.hpp"

namespace sennit::detail::verbs {

/// A path's further queue pairs, one on each other port that is as fast as its own. They carry only RDMA
/// reads, in both directions, and are made when the first read comes.
///
/// One end *leads*: it asks for each rail, proves it with an empty write, and asks again for those that fail.
class RcRails {
 public:
  RcRails(ReadLane& first, RdmaReader& reader, Path::Owner& owner)
      : first_(first), reader_(reader), owner_(owner) {}

  void set_leading(bool leading) { leading_ = leading; }
  /// There is a read, which would gain from rails. These three throw std::bad_alloc.
  void want();
  void on_control(Bytes bytes);
  /// Adds the rails' registrations of the memory.
  void add_registrations(RegisteredMemory& memory, Loans::Registrations& registrations);
  /// Tells the other end of the rails that have failed. Throws std::bad_alloc.
  void advance();
  void close();

 private:
  struct Message;
  struct Rail final : ReadLane, RcPair::Handler {
    Rail(RcRails& its, RcTransport& queues, std::uint32_t name);
    Rail(const Rail&) = delete;
    Rail& operator=(const Rail&) = delete;
    ~Rail() { --transport.connections; }

    [[nodiscard]] bool takes_read() const override { return !refused; }
    void post_read(ibv_send_wr& request) override;
    void break_off(const char* why) override;
    void on_completion(const ibv_wc& done, Bytes bytes) override;

    RcRails& rails;
    std::uint32_t id;
    std::unique_ptr<RcPair> pair;  ///< Null once it has failed.
    std::uint64_t work = 0;        ///< The id of its requests, which no earlier pair's has.
    const char* reason = "";       ///< Why it has failed.
    bool proved = false;
    bool announced = false;
    bool refused = false;  ///< It could not post a read, which is to stall.
  };

  void ask();
  void on_ask(const Message& message);
  Rail* open_rail(std::size_t place, std::uint32_t id);
  bool connect(Rail& rail, const RcAddress& to);
  [[nodiscard]] bool may_use(std::size_t place) const;

  ReadLane& first_;
  RdmaReader& reader_;
  Path::Owner& owner_;
  std::list<Rail> rails_;
  Time next_try_{};
  std::uint32_t asked_ = 0;
  bool leading_ = false;
};

}  // namespace sennit::detail::verbs
