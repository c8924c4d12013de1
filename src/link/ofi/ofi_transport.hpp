#pragma once

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/pool.hpp"
#include "link/ofi/ofi_path.hpp"

namespace sennit::detail::ofi {

class OfiTransport final : public Transport {
 public:
  /// Comes before the provider's address.
  struct AddressHead {
    Digest provider;
    std::uint64_t has_bulk;
  };

  explicit OfiTransport(Log& log) : log_(log) {}
  ~OfiTransport() override;
  Status open(const Settings& settings, const std::string& name);

  [[nodiscard]] std::string describe() const override;
  Result<std::unique_ptr<Path>> propose_path(Path::Owner& owner, std::size_t /*attempt*/,
                                             PortName& own) override {
    return accept_path(owner, own);
  }
  Result<std::unique_ptr<Path>> accept_path(Path::Owner& owner, const PortName& /*theirs*/) override {
    return std::unique_ptr<Path>(std::make_unique<OfiPath>(owner, *this));
  }
  bool poll() override;
  Duration arm() override;
  [[nodiscard]] int descriptor() const override { return demux.empty() ? -1 : fabric_.descriptor; }

  // For the paths.
  [[nodiscard]] Bytes local_address() const { return local_address_; }
  /// Two paths to one peer share an entry, which stays until the last operation on it has ended.
  Result<Entry> insert(Bytes address);
  /// These are false if there is no room now, or if they have failed the path.
  bool send(OfiPath& path, const Entry& to, const Packet& packet);
  bool read(OfiPath& path, const Entry& from, const Packet& packet, const Reference& reference);

 private:
  static constexpr std::size_t packet_size = 16 << 10;

  Log& log_;
  SystemClock clock_;
  SystemRandom random_;
  Fabric fabric_;

 public:
  PacketPool packets{packet_size, fabric_.registrar(FI_SEND | FI_RECV)};
  Bulk bulk{fabric_};
  Demux demux{packets, clock_, random_, false};

 private:
  struct Operation {
    enum class Kind : std::uint8_t { receive, send, read };

    fi_context2 scratch;  // First, since the Operation's address is the context.
    Kind kind;
    Packet packet;
    Entry peer;
    std::uint64_t token;  ///< Of its path.
  };

  [[nodiscard]] std::string_view provider() const { return fabric_.info->fabric_attr->prov_name; }
  [[nodiscard]] OfiPath* path_of(std::uint64_t token) const {
    return static_cast<OfiPath*>(demux.find(token));
  }
  template <typename Post>
  bool start(OfiPath& path, Operation::Kind kind, const Entry& peer, const Packet& packet, Post post);
  void on_success(const Operation& operation, std::size_t size);
  void end(Operation& operation);
  void take_error();
  Status post_receives();

  PathAddress local_address_;
  std::map<std::string, std::weak_ptr<const fi_addr_t>> inserted_;
  std::vector<Operation> receives_;
  std::vector<Operation*> unposted_;
  Pool<Operation> started_;
  std::uint64_t flags_ = FI_COMPLETION;  // Of a send.
  std::size_t most_started_ = 0;
  Time last_work_{};
  bool worked_ = false;  // Since the last arm().
};

}  // namespace sennit::detail::ofi
