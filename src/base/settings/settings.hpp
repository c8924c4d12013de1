#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address/contact.hpp"
#include "base/settings/interface_filter.hpp"
#include "sennit/log.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

/// The values of the settings in setting_table(), which also holds their defaults.
struct Settings {
  [[nodiscard]] bool allows(std::uint8_t link) const { return (links & link) != 0; }

  std::uint8_t links = 0;  ///< The bits of link_kinds.
  LogLevel log = LogLevel::off;
  InterfaceFilter interfaces;
  std::vector<std::string> advertised;   ///< IP addresses or host names.
  std::array<std::uint16_t, 2> ports{};  ///< The first and the last, or 0 for any.
  std::string key;
  std::string run_directory;  ///< Empty for none.
  bool listen_without_key = false;
  Duration connect_timeout{};
  bool shm_pull = false;
  /// Devices, each with a port or 0 for all of its. Empty for all devices.
  std::vector<std::pair<std::string, std::uint8_t>> rdma_devices;
  std::optional<std::uint16_t> rdma_gid;
  std::optional<std::uint16_t> rdma_pkey;
  std::uint8_t rdma_service_level = 0;
  std::uint8_t rdma_traffic_class = 0;
  std::uint64_t rdma_mtu = 0;  ///< 0 for the port's.
  std::size_t rc_peers = 0;
  Duration rc_timeout{};
  bool rc_pull = false;
  std::optional<bool> rc_atomics;
  std::optional<std::string> ofi_provider;  ///< Blank for none. Nothing for that of this host's NICs.
  bool ofi_rma = false;
  bool gpu_buffers = false;
  bool ibgda = false;
  std::uint64_t unexpected_limit = 0;
  Duration flood_timeout{};
  Duration close_timeout{};
  Duration stall_warning{};
  Duration unreachable_timeout{};
  bool report = false;
  bool inspect = false;
  std::string trace;  ///< A directory, or empty for none.
  std::string witness;
};

struct Setting {
  std::string_view name;
  std::string_view default_value;
  std::string_view form;  ///< What it accepts, for the docs and for refusals.
  std::string_view help;
  bool (*apply)(std::string_view value, Settings& settings);
};

std::span<const Setting> setting_table();

/// Each setting from `overrides`, else the environment, else its default. An empty value, or "default",
/// counts as unset.
Result<Settings> read_settings(const std::map<std::string, std::string>& overrides);

/// SENNIT_LOG alone, for messages that belong to no endpoint. A bad value gives the default.
LogLevel log_level_from_environment() noexcept;

}  // namespace sennit::detail
