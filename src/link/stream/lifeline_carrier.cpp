#include "link/stream/lifeline_carrier.hpp"

#include "base/crypto.hpp"
#include "link/datagram/datagram_path.hpp"

namespace sennit::detail::nic {
namespace {

class LifelinePath final : public DatagramPath {
 public:
  using DatagramPath::DatagramPath;

  void on_control(Bytes note) override {
    if (DatagramHeader header{}; take(note, header)) receive(header, note);
  }

 private:
  [[nodiscard]] Bytes address() const override { return {}; }
  Status reach(Bytes /*address*/) override { return {}; }
  bool post(const Packet& packet) override try {
    owner_.send_control(packet.bytes());
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
};

class LifelineCarrier final : public Transport {
 public:
  [[nodiscard]] std::string describe() const override { return "the connection that set it up"; }
  Result<std::unique_ptr<Path>> open_path(Path::Owner& owner) override {
    return std::unique_ptr<Path>(std::make_unique<LifelinePath>(owner, demux_));
  }
  bool poll() override { return false; }
  Duration arm() override { return forever; }

 private:
  SystemClock clock_;
  SystemRandom random_;
  PacketPool pool_{32 << 10, [](MutableBytes) { return PacketPool::Registration(); }};
  Demux demux_{pool_, clock_, random_, false};
};

}  // namespace

std::unique_ptr<Transport> open_lifeline_carrier() { return std::make_unique<LifelineCarrier>(); }

}  // namespace sennit::detail::nic
