#include "link/ofi/ofi.hpp"

#include <fmt/format.h>
#include <rdma/fi_errno.h>

#include "base/crypto.hpp"
#include "base/pool.hpp"
#include "link/nic/datagrams.hpp"
#include "link/ofi/fabric.hpp"

namespace sennit::detail::ofi {
namespace {

constexpr std::size_t packet_size = 16 << 10;
constexpr std::size_t receive_depth = 64;
constexpr std::size_t send_depth = 4096;

/// A send or a receive that the provider has.
struct Operation {
  fi_context2 scratch;  // First, as the provider is given the whole for it.
  nic::Packet packet;
  std::shared_ptr<const fi_addr_t> to;  ///< Null for a receive.
  std::uint64_t token;                  ///< Of the path that sent it.
};

class OfiCarrier final : public nic::Carrier {
 public:
  explicit OfiCarrier(Log& log) : log_(log) {}
  OfiCarrier(const OfiCarrier&) = delete;
  OfiCarrier& operator=(const OfiCarrier&) = delete;
  /// The provider may use the buffers until its endpoint is closed.
  ~OfiCarrier() override { fabric_.endpoint.reset(); }
  Status open(const Settings& settings);

  [[nodiscard]] std::string describe() const override {
    return fmt::format("{} on {}", provider(), fabric_.info->domain_attr->name);
  }
  Result<std::unique_ptr<nic::Path>> open_path(nic::Path::Owner& owner) override {
    return std::unique_ptr<nic::Path>(std::make_unique<OfiPath>(owner, *this));
  }
  bool poll() override;
  Duration arm() override;
  [[nodiscard]] int descriptor() const override { return board_.empty() ? -1 : fabric_.descriptor; }

 private:
  class OfiPath final : public nic::DatagramPath {
   public:
    OfiPath(Owner& owner, OfiCarrier& carrier) : DatagramPath(owner, carrier.board_), carrier_(carrier) {}

   private:
    [[nodiscard]] Bytes address() const override { return carrier_.card_; }
    Status reach(Bytes address) override;
    bool post(const nic::Packet& packet) override { return fault() && carrier_.send(*this, packet, to_); }

    OfiCarrier& carrier_;
    std::shared_ptr<const fi_addr_t> to_;
  };

  [[nodiscard]] std::string_view provider() const { return fabric_.info->fabric_attr->prov_name; }
  Result<std::shared_ptr<const fi_addr_t>> insert(Bytes address);
  bool send(OfiPath& path, const nic::Packet& packet, const std::shared_ptr<const fi_addr_t>& to);
  void end(Operation& operation);
  void take_error();
  Status post_receives();

  Log& log_;
  SystemClock clock_;
  SystemRandom random_;
  Fabric fabric_;
  nic::PacketPool packets_{packet_size, fabric_.registrar()};
  nic::Switchboard board_{packets_, clock_, random_, false};
  nic::Card card_;  // A hash of the provider's name, and the address.
  std::map<nic::Card, std::weak_ptr<const fi_addr_t>> inserted_;
  std::vector<Operation> receives_{receive_depth};
  std::vector<Operation*> unposted_;
  Pool<Operation> sends_;
  Time last_work_{};
  bool worked_ = false;  // Since the last arm().
};

Status OfiCarrier::open(const Settings& settings) {
  if (Status opened = fabric_.open(settings, send_depth + receive_depth); !opened) return opened;
  if (fabric_.info->ep_attr->max_msg_size < packet_size)
    return {Errc::no_resources, fmt::format("{} takes no message of {} bytes", provider(), packet_size)};
  const Digest name = digest(std::as_bytes(std::span(provider())));
  card_.assign(name.begin(), name.end());
  card_.insert(card_.end(), fabric_.address.begin(), fabric_.address.end());
  if (Status reserved = packets_.reserve(receive_depth + 16); !reserved) return reserved;
  for (Operation& receive : receives_) {
    receive.packet = packets_.take();
    unposted_.push_back(&receive);
  }
  return post_receives();
}

Status OfiCarrier::OfiPath::reach(Bytes address) {
  const Bytes name = Bytes(carrier_.card_).first(sizeof(Digest));
  if (address.size() <= name.size() || !std::ranges::equal(address.first(name.size()), name))
    return {Errc::peer_unreachable, "the two sides have different providers (see SENNIT_OFI_PROVIDER)"};
  Result<std::shared_ptr<const fi_addr_t>> inserted = carrier_.insert(address.subspan(name.size()));
  if (inserted) to_ = std::move(*inserted);
  return inserted.status();
}

/// Two paths to one peer share an entry, which stays until the last send to it has ended.
Result<std::shared_ptr<const fi_addr_t>> OfiCarrier::insert(Bytes address) {
  const nic::Card key(address.begin(), address.end());
  if (auto known = inserted_[key].lock()) return known;
  // The provider is not told the length, and may take it for a string.
  nic::Card padded = key;
  padded.resize(std::max(key.size(), fabric_.address.size()) + 64);
  fi_addr_t number = FI_ADDR_NOTAVAIL;
  if (const int count = fi_av_insert(fabric_.addresses.get(), padded.data(), 1, &number, 0, nullptr); count != 1) {
    inserted_.erase(key);
    return ofi_failure("use its address", count < 0 ? count : FI_EINVAL);
  }
  const std::shared_ptr<fi_addr_t> entry(new fi_addr_t(number), [this, key](fi_addr_t* own) {
    if (fabric_.endpoint != nullptr) fi_av_remove(fabric_.addresses.get(), own, 1, 0);
    inserted_.erase(key);
    delete own;
  });
  inserted_[key] = entry;
  return std::shared_ptr<const fi_addr_t>(entry);
}

bool OfiCarrier::send(OfiPath& path, const nic::Packet& packet, const std::shared_ptr<const fi_addr_t>& to) try {
  if (sends_.size() == send_depth) return false;
  worked_ = true;
  const Bytes bytes = packet.bytes();
  Operation& operation = sends_.make(fi_context2{}, packet, to, path.token());
  const ssize_t error =
      fi_send(fabric_.endpoint.get(), bytes.data(), bytes.size(), descriptor_of(packet), *to, &operation);
  if (error == 0) return true;
  sends_.recycle(operation);
  if (error != -FI_EAGAIN) path.fail(Errc::peer_unreachable, std::string(ofi_failure("send", error).message()));
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

Status OfiCarrier::post_receives() {
  for (; !unposted_.empty(); unposted_.pop_back()) {
    Operation& receive = *unposted_.back();
    const MutableBytes room = receive.packet.bytes();
    const ssize_t error = fi_recv(fabric_.endpoint.get(), room.data(), room.size(), descriptor_of(receive.packet),
                                  FI_ADDR_UNSPEC, &receive);
    if (error != 0) return error == -FI_EAGAIN ? Status() : ofi_failure("post a receive", error);
  }
  return {};
}

void OfiCarrier::end(Operation& operation) {
  operation.to != nullptr ? sends_.recycle(operation) : unposted_.push_back(&operation);
}

/// A packet that was lost on its way in has no known sender, whose stream finds that its path has stalled.
void OfiCarrier::take_error() {
  fi_cq_err_entry error{};
  if (fi_cq_readerr(fabric_.queue.get(), &error, 0) != 1) return;
  auto* operation = static_cast<Operation*>(error.op_context);
  const bool sent = operation != nullptr && operation->to != nullptr;
  const Status failure = ofi_failure(sent ? "send" : "receive", error.err);
  log_.say(LogLevel::debug, "ofi {}", failure.message());
  if (nic::Path* path = sent ? board_.find(operation->token) : nullptr)
    path->fail(Errc::peer_unreachable, std::string(failure.message()));
  if (operation != nullptr) end(*operation);
}

bool OfiCarrier::poll() {
  if (board_.empty()) return false;
  std::array<fi_cq_msg_entry, 32> polled;
  const ssize_t count = fi_cq_read(fabric_.queue.get(), polled.data(), polled.size());
  try {
    if (count == -FI_EAVAIL) take_error();
    for (const fi_cq_msg_entry& done : std::span(polled).first(static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
      auto& operation = *static_cast<Operation*>(done.op_context);
      if (operation.to == nullptr) board_.dispatch(operation.packet.bytes().first(std::min(done.len, packet_size)));
      end(operation);
    }
    if (const Status posted = post_receives(); !posted) log_.say(LogLevel::debug, "ofi {}", posted.message());
  } catch (const std::bad_alloc&) {
    // Only the text of an error needs memory.
  }
  const bool worked = count > 0 || count == -FI_EAVAIL;
  worked_ |= worked;
  return worked;
}

/// Some providers have no descriptor, and others have timers that do not wake it. Both are polled, the less
/// often the longer that nothing has happened.
Duration OfiCarrier::arm() {
  if (board_.empty()) return forever;
  const Time now = clock_.now();
  if (std::exchange(worked_, false)) last_work_ = now;
  const bool trusted = fabric_.descriptor >= 0 && fabric_.try_wait();
  const Duration longest = !trusted ? 8ms : sends_.size() > 0 ? 50ms : 1s;
  return std::clamp<Duration>((now - last_work_) / (trusted ? 1 : 4), trusted ? 1ms : 20us, longest);
}

}  // namespace

Result<std::unique_ptr<nic::Carrier>> open_ofi(const Host& host) {
  auto carrier = std::make_unique<OfiCarrier>(host.log);
  if (Status opened = carrier->open(host.settings); !opened) return opened;
  return std::unique_ptr<nic::Carrier>(std::move(carrier));
}

}  // namespace sennit::detail::ofi
