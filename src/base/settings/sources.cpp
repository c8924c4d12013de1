// Where each setting's value comes from, and what to say about a mistake in one.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/settings/settings.hpp"
#include "base/settings/spelling.hpp"
#include "base/text.hpp"
#include "sennit/settings.hpp"

namespace sennit {
namespace detail {
namespace {

using Overrides = std::map<std::string, std::string>;
using Origin = SettingState::Origin;

constexpr std::string_view setting_prefix = "sennit_";

constexpr std::string_view key_setting = "SENNIT_KEY";
constexpr std::string_view key_file_setting = "SENNIT_KEY_FILE";

std::pair<std::string, Origin> value_of(const Setting& setting, const Overrides& overrides) {
  const char* variable = std::getenv(setting.name.data());
  std::pair<std::string, Origin> found{unquote(variable != nullptr ? variable : ""), Origin::environment};
  for (const auto& [name, value] : overrides) {
    if (squeeze(name) == squeeze(setting.name)) found = {unquote(value), Origin::option};
  }
  if (found.first.empty() || (squeeze(found.first) == "default" && setting.name != key_setting))
    return {std::string(setting.default_value), Origin::built_in};
  return found;
}

/// "; did you mean SENNIT_LINKS?", or nothing.
std::string suggest_setting(std::string_view typed) {
  std::vector<std::string_view> names;
  for (const Setting& setting : setting_table()) names.push_back(setting.name.substr(setting_prefix.size()));
  if (squeeze(typed).starts_with(setting_prefix)) typed = trim(typed).substr(setting_prefix.size());
  const std::string_view meant = nearest(typed, names);
  return meant.empty() ? "" : fmt::format("; did you mean SENNIT_{}?", meant);
}

std::string suggest_link(std::string_view list) {
  // With what other libraries call them.
  std::map<std::string_view, std::string_view> links{
      {"self", "self"}, {"vader", "shm"},     {"posix", "shm"},  {"verbs", "rc"}, {"rdma", "rc"},
      {"ib", "rc"},     {"infiniband", "rc"}, {"roce", "rc"},    {"efa", "ofi"},  {"psm3", "ofi"},
      {"cxi", "ofi"},   {"libfabric", "ofi"}, {"sockets", "tcp"}};
  for (const LinkKind& kind : link_kinds) links[kind.name] = kind.name;
  std::vector<std::string_view> names;
  names.reserve(links.size());
  for (const auto& [name, link] : links) names.push_back(name);
  const WordList words = split_selection(list);
  for (const auto& [caret, each] : {std::pair("", &words.included), std::pair("^", &words.excluded)}) {
    for (const std::string& word : *each) {
      const std::string_view meant = nearest(word, names);
      if (!meant.empty() && links.at(meant) != word)
        return fmt::format("; for {:?}, did you mean {}{}?", caret + word, caret, links.at(meant));
    }
  }
  return {};
}

/// The setting takes what the file holds.
Status apply_key_file(const Setting& setting, const std::string& path, Settings& settings) {
  constexpr std::size_t longest = 4096;
  const auto refuse = [&](std::string_view why) {
    return Status(Errc::invalid_argument, fmt::format("{} is {:?}, {}", setting.name, path, why));
  };
  if (!settings.key.empty()) return refuse("but SENNIT_KEY is set too; unset one of them");
  std::string text(longest + 1, 0);
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    return refuse("which cannot be read: " + std::generic_category().message(errno));
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > longest) return refuse("which is longer than 4 KiB");
  const std::string key = unquote(text);
  if (key.find('\0') != std::string::npos)
    return refuse("which is binary or UTF-16; save the key as UTF-8 text");
  if (key.find_first_of("\r\n") != std::string::npos) return refuse("which has more than one line");
  if (!setting.apply(key, settings) || settings.key.empty())
    return refuse(
        "whose key is missing, too short or too easy to guess; make one with `openssl rand -hex 16`");
  return {};
}

Status apply(const Setting& setting, std::string_view value, Settings& settings) {
  if (setting.name == key_file_setting && squeeze(value) != "none")
    return apply_key_file(setting, std::string(value), settings);
  if (setting.apply(value, settings)) return {};
  // Even a poor key is not for a log to show.
  if (setting.name == key_setting) {
    return {Errc::invalid_argument, fmt::format("{} is too short or too easy to guess, and must be {}; make "
                                                "one with `openssl rand -hex 16`, or unset it to do without",
                                                setting.name, setting.form)};
  }
  return {Errc::invalid_argument,
          fmt::format("{} is {:?}, but must be {}{}", setting.name, value, setting.form,
                      setting.name == "SENNIT_LINKS" ? suggest_link(value) : "")};
}

}  // namespace

Result<Settings> read_settings(const Overrides& overrides) {
  const auto clean_name = [](const Setting& each) { return squeeze(each.name); };
  for (const auto& [name, value] : overrides) {
    if (std::ranges::count(setting_table(), squeeze(name), clean_name) == 0)
      return Status(Errc::invalid_argument,
                    fmt::format("there is no setting called {:?}{}", name, suggest_setting(name)));
  }
  Settings settings;
  for (const Setting& setting : setting_table()) {
    if (Status applied = apply(setting, value_of(setting, overrides).first, settings); !applied)
      return applied;
  }
  return settings;
}

}  // namespace detail

std::vector<SettingState> v1::list_settings(const detail::Overrides& overrides) {
  std::vector<SettingState> states;
  for (const detail::Setting& setting : detail::setting_table()) {
    const auto [value, origin] = detail::value_of(setting, overrides);
    detail::Settings alone;
    const Status applied = detail::apply(setting, value, alone);
    states.push_back({.name = std::string(setting.name),
                      .value = alone.key.empty() || setting.name != detail::key_setting ? value : "(hidden)",
                      .origin = origin,
                      .default_value = std::string(setting.default_value),
                      .takes = std::string(setting.form),
                      .help = std::string(setting.help),
                      .fault = std::string(applied ? "" : applied.message())});
  }
  return states;
}

std::vector<std::string> v1::mistyped_settings() {
  std::vector<std::string> remarks;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view variable(*entry);
    const std::string_view name = variable.substr(0, variable.find('='));
    if (!detail::squeeze(name).starts_with(detail::setting_prefix) ||
        std::ranges::count(detail::setting_table(), name, &detail::Setting::name) > 0)
      continue;
    // One that resembles no setting may be a module file's, such as SENNIT_ROOT.
    if (const std::string suggestion = detail::suggest_setting(name); !suggestion.empty())
      remarks.push_back(fmt::format("{:?} is not a setting, and has no effect{}", name, suggestion));
  }
  return remarks;
}

}  // namespace sennit
