#include "link/ofi/fabric.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <array>
#include <csignal>
#include <set>
#include <tuple>

#include "base/crypto/crypto.hpp"
#include "base/os/shared_library.hpp"

namespace sennit::detail::ofi {
namespace {

/// With an earlier one, efa leaves the RDMA of its first two generations of device unused.
constexpr std::uint32_t best_api_version = FI_VERSION(1, 18);
/// OFI_GETINFO_HIDDEN, with which one provider finds another that FI_PROVIDER leaves out.
constexpr std::uint64_t hidden_too = 1ULL << 60;

struct Library {
  decltype(&::fi_getinfo) getinfo = nullptr;
  decltype(&::fi_dupinfo) dupinfo = nullptr;
  decltype(&::fi_freeinfo) freeinfo = nullptr;
  decltype(&::fi_fabric) fabric = nullptr;
  decltype(&::fi_strerror) strerror = nullptr;
  decltype(&::fi_version) version = nullptr;
  std::string failure;
};

SharedLibrary load_libfabric() {
  // Debian's libfabric loads a library that takes over these signals.
  constexpr std::array signals{SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM};
  std::array<struct sigaction, signals.size()> actions{};
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], nullptr, &actions[i]);
  SharedLibrary file("libfabric.so.1");
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &actions[i], nullptr);
  return file;
}

const Library& fi() {
  // Never destroyed, since endpoints may be closed by the destructors of other statics.
  static const Library* const library = [] {
    auto* table = new Library;
    SharedLibrary file = load_libfabric();
    // The versions of 1.17, which later releases keep.
    file.find(table->getinfo, "fi_getinfo", "FABRIC_1.3");
    file.find(table->dupinfo, "fi_dupinfo", "FABRIC_1.3");
    file.find(table->freeinfo, "fi_freeinfo", "FABRIC_1.3");
    file.find(table->fabric, "fi_fabric", "FABRIC_1.1");
    file.find(table->strerror, "fi_strerror");
    file.find(table->version, "fi_version");
    table->failure = file.failure();
    return table;
  }();
  return *library;
}

/// The providers with this name, or all for a blank one.
Owned<fi_info> ask(const std::string& provider, std::uint64_t flags, std::uint64_t caps = FI_MSG) {
  const Owned<fi_info> hints(fi().dupinfo(nullptr));
  if (hints == nullptr) return nullptr;
  hints->caps = caps;
  // Not FI_MSG_PREFIX: no provider needs it for reliable datagrams, and efa turns it on if allowed.
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if (!provider.empty()) hints->fabric_attr->prov_name = strdup(provider.c_str());
  fi_info* found = nullptr;
  fi().getinfo(std::min(fi().version(), best_api_version), nullptr, nullptr, flags, hints.get(), &found);
  return Owned<fi_info>(found);
}

bool is_psm(const fi_info& info) { return std::string_view(info.fabric_attr->prov_name).starts_with("psm"); }

/// Empty unless the provider is one over IP.
Ip ip_of(const fi_info& info) {
  const bool over_ip = info.addr_format == FI_SOCKADDR_IN || info.addr_format == FI_SOCKADDR_IN6;
  return over_ip && info.src_addr != nullptr ? Ip::of(*static_cast<const sockaddr*>(info.src_addr)) : Ip{};
}

int distance_to(const fi_info& info) {
  if (info.nic == nullptr || info.nic->bus_attr == nullptr || info.nic->bus_attr->bus_type != FI_BUS_PCI)
    return 0;
  const fi_pci_attr& pci = info.nic->bus_attr->attr.pci;
  return numa_distance(fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id,
                                   pci.bus_id, pci.device_id, pci.function_id));
}

/// What a provider reads only from the environment, and the user has not set.
void preset_variables(std::string_view provider) {
  // With matching in hardware alone, cxi aborts once unexpected messages have used up the NIC's entries.
  if (provider == "cxi") setenv("FI_CXI_RX_MATCH_MODE", "hybrid", 0);
  // Otherwise efa aborts a process that forks, on a kernel before 5.13.
  if (provider == "efa") setenv("FI_EFA_FORK_SAFE", "1", 0);
  if (provider != "psm3") return;
  setenv("FI_PSM3_INJECT_SIZE", std::to_string(Fabric::longest_inject).c_str(), 0);
  // Otherwise it gives a table when it is asked for FI_AV_MAP.
  setenv("PSM3_MULTI_EP", "0", 0);
  // Where it has only sockets, it is to use UDP. Over TCP it can crash when both ends close at once.
  setenv("PSM3_SOCKETS", "1", 0);
}

/// libfabric may have read its variables already. Only its later releases have this command.
void set_match_mode(fid_domain& domain) {
  constexpr int set_rx_match_mode_override = -(0xccc << 16) + 10;
  fi_control(&domain.fid, set_rx_match_mode_override, std::getenv("FI_CXI_RX_MATCH_MODE"));
}

/// Opens one of libfabric's objects with `open`, unless there has been an error already.
template <typename T, typename Open>
void make(int& error, Owned<T>& object, Open open) {
  T* made = nullptr;
  if (error == 0 && (error = open(&made)) == 0) object.reset(made);
}

}  // namespace

void Close::operator()(fi_info* info) const { fi().freeinfo(info); }

Status ofi_failure(std::string_view doing, long error) {
  return {Errc::no_resources,
          fmt::format("cannot {}: {}", doing, fi().strerror(static_cast<int>(std::abs(error))))};
}

/// A host with EFA or Slingshot has a domain for each NIC, and any of them reaches every peer.
const fi_info* Fabric::choose_nic(const fi_info& best) {
  const std::string_view provider = best.fabric_attr->prov_name;
  if (provider != "efa" && provider != "cxi") return &best;
  std::vector<const fi_info*> nearest;
  std::vector<std::string> names;
  for (const fi_info* each = &best; each != nullptr; each = each->next) {
    if (std::string_view(each->fabric_attr->name) != best.fabric_attr->name ||
        std::ranges::count(names, each->domain_attr->name) > 0)
      continue;
    if (!nearest.empty() && distance_to(*each) > distance_to(*nearest[0])) continue;
    if (!nearest.empty() && distance_to(*each) < distance_to(*nearest[0])) {
      nearest.clear();
      names.clear();
    }
    nearest.push_back(each);
    names.emplace_back(each->domain_attr->name);
  }
  seat_ = take_seat(names);
  return nearest[seat_.port];
}

Status Fabric::find(const Settings& settings, const std::string& provider) {
  Owned<fi_info> found;
  for (const std::uint64_t flags : {std::uint64_t{0}, hidden_too}) {
    if (found == nullptr && settings.ofi_rma)
      found = ask(provider, flags, FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ);
    if (found == nullptr) found = ask(provider, flags);
  }
  // The providers over IP have a domain for each interface.
  const auto rank = [&](const fi_info* each) {
    const char* name = each->domain_attr->name != nullptr ? each->domain_attr->name : "";
    const bool layered = std::strchr(each->fabric_attr->prov_name, ';') != nullptr;
    const std::optional<std::size_t> preference = settings.interfaces.rank(name, ip_of(*each));
    return std::tuple(!preference, layered, preference);
  };
  const fi_info* best = nullptr;
  for (const fi_info* each = found.get(); each != nullptr; each = each->next) {
    if (std::string_view(each->fabric_attr->prov_name).find("sennit") != std::string_view::npos) continue;
    // It sends no message longer than about 8 KiB, whatever its max_msg_size says.
    if (std::string_view(each->fabric_attr->name) == "efa-direct") continue;
    if (best == nullptr || rank(each) < rank(best)) best = each;
  }
  if (best != nullptr) {
    info.reset(fi().dupinfo(choose_nic(*best)));
    return info != nullptr ? Status() : Errc::no_resources;
  }
  std::set<std::string> names;
  found = ask("", 0);
  for (const fi_info* each = found.get(); each != nullptr; each = each->next)
    names.insert(each->fabric_attr->prov_name);
  names.erase("sennit");
  return {Errc::invalid_argument,
          fmt::format("{}the providers that offer reliable datagrams here are: {}",
                      settings.ofi_provider ? fmt::format("SENNIT_OFI_PROVIDER is {:?}, but ", provider) : "",
                      names.empty() ? "none (see FI_PROVIDER)" : fmt::format("{}", fmt::join(names, ", ")))};
}

int Fabric::open_queue(std::size_t completions) {
  fi_cq_attr wanted{};
  wanted.size = completions;
  wanted.format = FI_CQ_FORMAT_MSG;
  const auto open = [&](fid_cq** made) { return fi_cq_open(domain.get(), &wanted, made, nullptr); };
  // psm3 signals its descriptor only while a thread of its own spins.
  int error = is_psm(*info) ? -FI_ENOSYS : 0;
  wanted.wait_obj = FI_WAIT_FD;
  make(error, queue, open);
  if (error == 0 && fi_control(&queue->fid, FI_GETWAIT, &descriptor) == 0) return 0;
  descriptor = -1;
  wanted.wait_obj = FI_WAIT_NONE;
  make(error = 0, queue, open);
  return error;
}

Status Fabric::open(const Settings& settings, const std::string& provider, std::size_t completions) {
  preset_variables(provider);
  if (!fi().failure.empty())
    return {Errc::invalid_argument,
            fmt::format("the ofi link needs libfabric 1.17 or later: {}", fi().failure)};
  if (Status found = find(settings, provider); !found) return found;
  int error = 0;
  fi_av_attr table{};
  // With a table, psm3 connects in the first send and aborts if it cannot.
  table.type = is_psm(*info) ? FI_AV_MAP : FI_AV_TABLE;
  make(error, fabric, [&](auto** made) { return fi().fabric(info->fabric_attr, made, nullptr); });
  make(error, domain, [&](auto** made) { return fi_domain(fabric.get(), info.get(), made, nullptr); });
  if (error == 0 && provider == "cxi") set_match_mode(*domain);
  make(error, addresses, [&](auto** made) { return fi_av_open(domain.get(), &table, made, nullptr); });
  if (error == 0) error = open_queue(completions);
  make(error, endpoint, [&](auto** made) { return fi_endpoint(domain.get(), info.get(), made, nullptr); });
  if (error == 0) error = fi_ep_bind(endpoint.get(), &addresses->fid, 0);
  if (error == 0) error = fi_ep_bind(endpoint.get(), &queue->fid, FI_TRANSMIT | FI_RECV);
  if (error == 0) error = fi_enable(endpoint.get());
  std::size_t size = 256;
  address.resize(size);
  if (error == 0) error = fi_getname(&endpoint->fid, address.data(), &size);
  address.resize(size);
  if (error == 0) return {};
  // rxm and rxd look their core provider up again, and cannot see one that is hidden.
  const char* cure = is_psm(*info) ? " (for a second endpoint in one process, set PSM3_MULTI_EP=1)"
                     : std::getenv("FI_PROVIDER") != nullptr
                         ? " (FI_PROVIDER must list the provider under it)"
                         : "";
  const Status failure = ofi_failure(fmt::format("open {}", info->fabric_attr->prov_name), error);
  return {failure.code(), fmt::format("{}{}", failure.message(), cure)};
}

PacketPool::Registrar Fabric::registrar(std::uint64_t access) {
  return [this, access](MutableBytes memory) -> Result<PacketPool::Registration> {
    const int mode = info->domain_attr->mr_mode;
    if ((mode & FI_MR_LOCAL) == 0 && access != FI_REMOTE_READ) return PacketPool::Registration();
    // Random, since anyone who can reach the provider could guess keys.
    const std::size_t key_size = std::clamp<std::size_t>(info->domain_attr->mr_key_size, 1, 8);
    const std::uint64_t key = SystemRandom().draw<std::uint64_t>() >> (65 - 8 * key_size);
    int error = 0;
    Owned<fid_mr> region;
    make(error, region, [&](auto** made) {
      return fi_mr_reg(domain.get(), memory.data(), memory.size(), access, 0, key, 0, made, memory.data());
    });
    if (error == 0 && (mode & FI_MR_ENDPOINT) != 0) error = fi_mr_bind(region.get(), &endpoint->fid, 0);
    if (error == 0 && (mode & FI_MR_ENDPOINT) != 0) error = fi_mr_enable(region.get());
    if (error != 0) return ofi_failure("register memory (see `ulimit -l`)", error);
    return PacketPool::Registration(std::move(region));
  };
}

/// psm3 would cancel all its peers' timers, and abort when it is closed.
bool Fabric::may_remove_addresses() const { return !is_psm(*info); }

/// Over TCP, psm3's other sends write through an unset pointer if the peer has just closed its socket.
bool Fabric::must_inject() const {
  return is_psm(*info) && std::string_view(info->fabric_attr->name).starts_with("TCP") &&
         info->tx_attr->inject_size >= longest_inject;
}

bool Fabric::try_wait() const {
  fid* waited = &queue->fid;
  return fi_trywait(fabric.get(), &waited, 1) == 0;
}

}  // namespace sennit::detail::ofi
