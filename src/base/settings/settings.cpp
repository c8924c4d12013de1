#include "base/settings/settings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "base/text.hpp"

namespace sennit::detail {
namespace {

/// Whether a value says "none" in any of the usual ways.
bool says_none(std::string_view value) { return squeeze(value) == "none" || parse_switch(value) == false; }

bool set_links(std::string_view value, Settings& settings) {
  const auto bit_of = [](std::string_view name) {
    const auto* kind = std::ranges::find(link_kinds, name, &LinkKind::name);
    return kind != link_kinds.end() ? kind->bit : 0;
  };
  WordList words = split_selection(value);
  if (words.included.empty() && !words.excluded.empty()) words.included = {"all"};
  for (const std::string& word : words.included) {
    const bool all = word == "all" || word == "any" || word == "auto" || word == "*";
    if (!all && word != "self" && bit_of(word) == 0) return false;
    for (const auto& [name, bit] : link_kinds) {
      if (all || name == word) settings.links |= bit;
    }
  }
  for (const std::string& word : words.excluded) {
    if (bit_of(word) == 0) return false;
    settings.links &= static_cast<std::uint8_t>(~bit_of(word));
  }
  return !words.included.empty();
}

bool set_log(std::string_view value, Settings& settings) {
  using enum LogLevel;
  constexpr std::array<std::pair<std::string_view, LogLevel>, 11> levels{{{"off", off},
                                                                          {"quiet", off},
                                                                          {"error", error},
                                                                          {"errors", error},
                                                                          {"warn", warn},
                                                                          {"warning", warn},
                                                                          {"warnings", warn},
                                                                          {"info", info},
                                                                          {"verbose", info},
                                                                          {"debug", debug},
                                                                          {"trace", debug}}};
  const std::string word = says_none(value) ? "off" : squeeze(value);
  const auto* found = std::ranges::find(levels, word, [](const auto& level) { return level.first; });
  if (found == levels.end()) return false;
  settings.log = found->second;
  return true;
}

bool set_advertised(std::string_view value, Settings& settings) {
  if (squeeze(value) == "auto" || says_none(value)) return true;
  settings.advertised = split_list(value);
  const auto is_host = [](const std::string& word) {
    if (const std::optional<Ip> ip = Ip::parse(word)) return !ip->empty() && *ip != Ip::any_v4();
    // No top-level domain is a number, so that is a mistyped IP address.
    return word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_") ==
               std::string::npos &&
           word.find_first_not_of("0123456789.") != std::string::npos;
  };
  return !settings.advertised.empty() && settings.advertised.size() <= Ips().size() &&
         std::ranges::all_of(settings.advertised, is_host);
}

bool set_ports(std::string_view value, Settings& settings) {
  const std::string word = squeeze(value);
  if (word == "any" || word == "all" || word == "auto" || word == "0") return true;
  std::string_view first = value;
  std::string_view last = value;
  for (const std::string_view dash : {"-", ":", "..", "to"}) {
    if (const std::size_t at = value.find(dash); at != std::string_view::npos) {
      first = value.substr(0, at);
      last = value.substr(at + dash.size());
    }
  }
  settings.ports = {parse_port(trim(first)).value_or(0), parse_port(trim(last)).value_or(0)};
  return settings.ports[0] != 0 && settings.ports[0] <= settings.ports[1];
}

/// Whether a text was meant as a switch, is a placeholder, or is a variable that no shell has expanded.
bool is_no_secret(std::string_view key) {
  constexpr std::size_t shortest = 8;
  constexpr std::array<std::string_view, 6> guesses{"password", "changeme",  "undefined",
                                                    "12345678", "123456789", "1234567890"};
  const bool variable = key.starts_with("${") || key.starts_with("$(") ||
                        (key.starts_with('$') &&
                         key.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_", 1) == std::string_view::npos);
  return key.size() < shortest || variable || parse_switch(key).has_value() ||
         key.find_first_not_of(key[0]) == std::string_view::npos ||
         std::ranges::count(guesses, squeeze(key)) > 0;
}

bool set_key(std::string_view value, Settings& settings) {
  if (squeeze(value) == "none") return true;
  settings.key = value;
  return !is_no_secret(value);
}

template <auto member>
bool set_directory(std::string_view value, Settings& settings) {
  if (says_none(value)) return true;
  settings.*member = value;
  // Ranks may start in different directories, and no shell has expanded a `~` or a variable that is still
  // here.
  return value.starts_with('/');
}

template <auto member, auto parse>
bool set_parsed(std::string_view value, Settings& settings) {
  const auto parsed = parse(value);
  if (parsed) settings.*member = *parsed;
  return parsed.has_value();
}

bool set_unreachable_timeout(std::string_view value, Settings& settings) {
  return set_parsed<&Settings::unreachable_timeout, parse_duration>(value, settings) &&
         settings.unreachable_timeout >= std::chrono::seconds(3);
}

bool set_rdma_device(std::string_view value, Settings& settings) {
  const std::string whole = squeeze(value);
  if (whole == "auto" || whole == "any" || whole == "all") return true;
  for (const std::string& word : split_list(value)) {
    const std::size_t colon = word.find(':');
    const std::uint16_t port =
        colon != std::string::npos ? parse_port(word.substr(colon + 1)).value_or(0) : 0;
    if (colon == 0 || (colon != std::string::npos && (port == 0 || port > UINT8_MAX))) return false;
    settings.rdma_devices.emplace_back(squeeze(word.substr(0, colon)), port);
  }
  return !settings.rdma_devices.empty();
}

bool set_rdma_gid(std::string_view value, Settings& settings) {
  const std::string index = squeeze(value);
  return index == "auto" || (settings.rdma_gid = parse_port(index)).value_or(256) < 256;
}

/// In decimal, or in hexadecimal after 0x.
std::optional<std::uint16_t> parse_code(std::string_view value) {
  const std::string text = squeeze(value);
  const bool hexadecimal = text.starts_with("0x");
  const char* end = text.data() + text.size();
  std::uint16_t code = 0;
  const auto [stop, error] =
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, code, hexadecimal ? 16 : 10);
  return error == std::errc() && stop == end ? std::optional(code) : std::nullopt;
}

bool set_rdma_pkey(std::string_view value, Settings& settings) {
  return squeeze(value) == "auto" || (settings.rdma_pkey = parse_code(value));
}

template <std::uint8_t Settings::*field, std::uint8_t most>
bool set_code(std::string_view value, Settings& settings) {
  const std::optional<std::uint16_t> code = parse_code(value);
  settings.*field = static_cast<std::uint8_t>(code.value_or(0));
  return code && *code <= most;
}

bool set_rdma_mtu(std::string_view value, Settings& settings) {
  const std::uint64_t& mtu = settings.rdma_mtu;
  return squeeze(value) == "auto" || (set_parsed<&Settings::rdma_mtu, parse_size>(value, settings) &&
                                      std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096);
}

bool set_rc_peers(std::string_view value, Settings& settings) {
  return set_parsed<&Settings::rc_peers, parse_size>(value, settings) && settings.rc_peers >= 1 &&
         settings.rc_peers <= 16384;
}

bool set_rc_atomics(std::string_view value, Settings& settings) {
  return squeeze(value) == "auto" || (settings.rc_atomics = parse_switch(value)).has_value();
}

bool set_ofi_provider(std::string_view value, Settings& settings) {
  const std::string name = squeeze(value);
  if (name != "auto") settings.ofi_provider = says_none(name) ? "" : name;
  return name.find("sennit") == std::string::npos;
}

bool set_witness(std::string_view value, Settings& settings) {
  if (squeeze(value) != "none") settings.witness = value;
  return true;
}

constexpr std::string_view a_time = "a time such as 500ms, 30s or inf";

constexpr Setting log_setting{"SENNIT_LOG", "warn", "off, error, warn, info or debug",
                              "What is written to stderr. `info` says which link each peer got, and why.",
                              set_log};

constexpr std::array declared{
    Setting{"SENNIT_LINKS", "all", "all, or a comma list of shm, rc, ud, ofi and tcp",
            "The links that may be used, or after `^` those that may not. `self` is always on.", set_links},
    log_setting,
    Setting{"SENNIT_INTERFACES", "all", "all, or a comma list such as ib0,eth* or 10.1.0.0/16 or ^docker0",
            "The network interfaces at which an endpoint listens, and whose addresses it offers to other "
            "hosts, best first.",
            set_parsed<&Settings::interfaces, InterfaceFilter::parse>},
    Setting{"SENNIT_ADVERTISE", "auto", "auto, or up to five IP addresses or host names",
            "What other hosts are told to dial instead, as behind NAT. A name is looked up when an endpoint "
            "opens.",
            set_advertised},
    Setting{"SENNIT_PORTS", "any", "any, a port, or a range such as 50000-50099",
            "The TCP ports at which endpoints may listen. Each takes one.", set_ports},
    Setting{"SENNIT_KEY", "none", "none, or a random text of 8 characters or more",
            "The job key. Only endpoints with the same one can talk. Its letter case matters.", set_key},
    Setting{"SENNIT_KEY_FILE", "none", "none, or the path of a file",
            "A file of up to 4 KiB whose one line is the job key, in place of `SENNIT_KEY`. It is read when "
            "an endpoint opens.",
            set_key},
    Setting{"SENNIT_LISTEN_WITHOUT_KEY", "off", "on or off",
            "Whether a server without a key may serve anyone who can reach it: other hosts, and this host's "
            "other users.",
            set_parsed<&Settings::listen_without_key, parse_switch>},
    Setting{"SENNIT_CONNECT_TIMEOUT", "30s", a_time,
            "How long a peer that is named as host:port has to answer.",
            set_parsed<&Settings::connect_timeout, parse_duration>},
    Setting{"SENNIT_RUN_DIR", "none", "none, or an absolute path",
            "A directory that the containers of one host share, so that they can use `shm`.",
            set_directory<&Settings::run_directory>},
    Setting{"SENNIT_SHM_PULL", "on", "on or off",
            "Whether a receiver may read a large message straight from a local sender's memory.",
            set_parsed<&Settings::shm_pull, parse_switch>},
    Setting{"SENNIT_RDMA_DEVICE", "auto", "auto, or a comma list of devices such as mlx5_0 or mlx5_0:1",
            "The RDMA devices, and their ports, that `rc` and `ud` may use.", set_rdma_device},
    Setting{"SENNIT_RDMA_GID", "auto", "auto, or an index from 0 to 255", "Which of each port's GIDs to use.",
            set_rdma_gid},
    Setting{"SENNIT_RDMA_PKEY", "auto", "auto, or a partition key such as 0x8001",
            "The InfiniBand partition. `auto` takes the port's first with full membership.", set_rdma_pkey},
    Setting{"SENNIT_RDMA_SL", "0", "a number from 0 to 15", "The service level of RDMA packets.",
            set_code<&Settings::rdma_service_level, 15>},
    Setting{"SENNIT_RDMA_TC", "0", "a number from 0 to 255",
            "Their traffic class. On RoCE v2, that is 4 times the DSCP that the switches keep lossless.",
            set_code<&Settings::rdma_traffic_class, 255>},
    Setting{"SENNIT_RDMA_MTU", "auto", "auto, 256, 512, 1024, 2048 or 4096",
            "The largest RDMA packet, if the switches take less than the port does.", set_rdma_mtu},
    Setting{"SENNIT_RC_PEERS", "128", "a number from 1 to 16384",
            "How many `rc` connections an endpoint keeps. Further peers get the next link.", set_rc_peers},
    Setting{"SENNIT_RC_TIMEOUT", "250ms", a_time,
            "How long the NIC waits for an ack on `rc` before it sends again. After seven tries, the queue "
            "pair is replaced.",
            set_parsed<&Settings::rc_timeout, parse_duration>},
    Setting{"SENNIT_RC_PULL", "on", "on or off",
            "Whether allocated and `unattended` memory is registered, for the peer's NIC to reach.",
            set_parsed<&Settings::rc_pull, parse_switch>},
    Setting{"SENNIT_RC_ATOMICS", "auto", "auto, on or off",
            "Whether the NIC does peers' atomics on allocated memory. They must be atomic with the CPU's, "
            "which `auto` asks the device.",
            set_rc_atomics},
    Setting{"SENNIT_OFI_PROVIDER", "auto",
            "auto, none, or a libfabric provider other than sennit, such as psm3",
            "The provider under the `ofi` link. `auto` takes that of an EFA, Slingshot or Omni-Path NIC.",
            set_ofi_provider},
    Setting{"SENNIT_OFI_RMA", "on", "on or off",
            "Whether long messages go by that provider's RMA, if it has any.",
            set_parsed<&Settings::ofi_rma, parse_switch>},
    Setting{
        "SENNIT_GPU_BUFFERS", "on", "on or off",
        "Whether buffers may be in GPU memory. On a host with a CUDA driver, each operation then asks it.",
        set_parsed<&Settings::gpu_buffers, parse_switch>},
    Setting{"SENNIT_IBGDA", "off", "on or off",
            "Whether OpenSHMEM's kernels drive an mlx5 NIC themselves, in place of the proxy. It has never "
            "met one.",
            set_parsed<&Settings::ibgda, parse_switch>},
    Setting{"SENNIT_UNEXPECTED_LIMIT", "1GiB", "a size such as 64k or 2GiB",
            "The most memory that an endpoint spends on unwanted messages in order to reach a wanted one. It "
            "also bounds what is taken in from closing senders, and the memory for outstanding operations.",
            set_parsed<&Settings::unexpected_limit, parse_size>},
    Setting{"SENNIT_FLOOD_TIMEOUT", "10s", a_time,
            "How long a receive may stay blocked at that limit before it fails as `flooded`.",
            set_parsed<&Settings::flood_timeout, parse_duration>},
    Setting{"SENNIT_CLOSE_TIMEOUT", "inf", a_time,
            "How long close waits for accepted sends to reach peers that live.",
            set_parsed<&Settings::close_timeout, parse_duration>},
    Setting{"SENNIT_STALL_WARNING", "60s", a_time,
            "How long an endpoint waits without progress before it says, once, what it is waiting for.",
            set_parsed<&Settings::stall_warning, parse_duration>},
    Setting{"SENNIT_UNREACHABLE_TIMEOUT", "30s", "a time of at least 3s, or inf",
            "How long a peer's host may leave packets unanswered before the peer is unreachable.",
            set_unreachable_timeout},
    Setting{
        "SENNIT_REPORT", "off", "on or off",
        "Whether an endpoint logs its traffic and what is still waiting, as it closes or its process exits.",
        set_parsed<&Settings::report, parse_switch>},
    Setting{"SENNIT_INSPECT", "on", "on or off",
            "Whether an endpoint answers `sennit inspect`, to its own user. That takes one descriptor.",
            set_parsed<&Settings::inspect, parse_switch>},
    Setting{"SENNIT_TRACE", "none", "none, or an absolute path",
            "A directory in which each endpoint writes its counters over time, for Perfetto.",
            set_directory<&Settings::trace>},
    Setting{"SENNIT_WITNESS", "none", "none, or what `sennit run` sets",
            "Where an endpoint tells `sennit run` that it has opened.", set_witness},
};

}  // namespace

std::span<const Setting> setting_table() { return declared; }

LogLevel log_level_from_environment() noexcept try {
  Settings settings;
  const char* value = std::getenv(log_setting.name.data());
  if (value == nullptr || !set_log(unquote(value), settings)) set_log(log_setting.default_value, settings);
  return settings.log;
} catch (const std::bad_alloc&) {
  return LogLevel::warn;
}

}  // namespace sennit::detail
