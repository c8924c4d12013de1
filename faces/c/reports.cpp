// The C API: snapshots and settings.

#include <memory_resource>

#include "convert.hpp"

using namespace sennit;
using namespace sennit::c;

namespace {

/// The memory of one report. The array that the user gets has a pointer to this just before it.
class Report {
 public:
  const char* text(std::string_view words) {
    auto* const copy = static_cast<char*>(memory_.allocate(words.size() + 1, 1));
    copy[words.copy(copy, words.size())] = '\0';
    return copy;
  }

  template <typename Item, typename Convert>
  auto* list(const std::vector<Item>& items, Convert convert) {
    using Made = std::invoke_result_t<Convert, const Item&>;
    auto** const head = static_cast<Report**>(memory_.allocate(sizeof(void*) + items.size() * sizeof(Made)));
    *head = this;
    auto* const first = static_cast<Made*>(static_cast<void*>(head + 1));
    std::ranges::transform(items, first, convert);
    return first;
  }

  sennit_backlog backlog(const Backlog& it) {
    return {list(it.listed,
                 [&](const Pending& each) {
                   return sennit_pending{static_cast<sennit_operation>(each.operation),
                                         static_cast<sennit_peer>(each.peer),
                                         each.tag.tagged(),
                                         each.tag.value(),
                                         each.ignore,
                                         each.size,
                                         each.count,
                                         text(each.waits_for)};
                 }),
            it.listed.size(), it.total};
  }

  sennit_state state(const Result<Snapshot>& answer) {
    sennit_state made{};
    made.status = static_cast<sennit_status>(answer.status().code());
    made.text = answer ? text(answer->to_string()) : text(answer.status().message());
    if (!answer) return made;
    made.location = text(answer->location);
    made.links = list(answer->links, [&](const LinkState& each) {
      return sennit_link_state{text(each.name), each.usable, text(each.detail)};
    });
    made.link_count = answer->links.size();
    made.peers = list(answer->peers, [&](const PeerState& each) {
      return sennit_peer_state{static_cast<sennit_peer>(each.peer),
                               static_cast<sennit_status>(each.fate),
                               text(each.location),
                               text(each.link),
                               each.messages_sent,
                               each.bytes_sent,
                               each.messages_received,
                               each.bytes_received,
                               each.stalls,
                               each.put_bytes,
                               each.get_bytes,
                               each.atomic_bytes,
                               list(each.rails,
                                    [&](const RailState& rail) {
                                      return sennit_rail_state{text(rail.route),    rail.up,
                                                               rail.bytes_sent,     rail.bytes_received,
                                                               rail.bytes_repeated, rail.retries,
                                                               rail.resumes,        rail.stalls};
                                    }),
                               each.rails.size()};
    });
    made.peer_count = answer->peers.size();
    made.receives = backlog(answer->receives);
    made.unmatched = backlog(answer->unmatched);
    made.sends = backlog(answer->sends);
    return made;
  }

 private:
  std::pmr::monotonic_buffer_resource memory_;
};

template <typename Item, typename Made, typename Convert>
sennit_status hand_out(const std::vector<Item>& items, const Made** first, std::size_t* count,
                       Convert convert) {
  auto report = std::make_unique<Report>();
  *first = report->list(items, [&](const Item& each) { return std::invoke(convert, *report, each); });
  if (count != nullptr) *count = items.size();
  [[maybe_unused]] const Report* const users = report.release();
  return SENNIT_OK;
}

}  // namespace

sennit_status sennit_snapshot(const sennit_endpoint* endpoint, const sennit_state** state) {
  return guarded([&] {
    const std::vector<Result<Snapshot>> one{endpoint->it.snapshot()};
    return one[0] ? hand_out(one, state, nullptr, &Report::state) : note_failure(one[0].status());
  });
}

sennit_status sennit_inspect(int pid, int64_t timeout, const sennit_state** states, size_t* count) {
  return guarded([&] {
    const auto answers = inspect(pid, Duration(timeout));
    return answers ? hand_out(*answers, states, count, &Report::state) : note_failure(answers.status());
  });
}

sennit_status sennit_list_settings(const sennit_setting* overrides, size_t override_count,
                                   const sennit_setting_state** settings, size_t* count) {
  return guarded([&] {
    return hand_out(
        list_settings(settings_of(overrides, override_count)), settings, count,
        [](Report& report, const SettingState& it) {
          return sennit_setting_state{
              report.text(it.name),          report.text(it.value), static_cast<sennit_origin>(it.origin),
              report.text(it.default_value), report.text(it.takes), report.text(it.help),
              report.text(it.fault)};
        });
  });
}

sennit_status sennit_mistyped_settings(const char* const** sentences, size_t* count) {
  return guarded([&] { return hand_out(mistyped_settings(), sentences, count, &Report::text); });
}

void sennit_free(const void* block) {
  const std::unique_ptr<Report> owner(block != nullptr ? static_cast<Report* const*>(block)[-1] : nullptr);
}
