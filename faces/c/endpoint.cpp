// The C API: statuses, addresses, and an endpoint's life and progress.

#include "convert.hpp"

using namespace sennit;
using namespace sennit::c;

namespace {

// Without a destructor, so that it can be used while the process exits.
thread_local std::array<char, 1024> last_error{};

std::span<Completion> completions_at(sennit_completion* first, std::size_t count) {
  return {reinterpret_cast<Completion*>(first), count};
}

}  // namespace

struct sennit_address_book {
  AddressBook it;
};

sennit_status sennit::c::note_failure(const Status& status) noexcept {
  last_error[status.message().copy(last_error.data(), last_error.size() - 1)] = '\0';
  return static_cast<sennit_status>(status.code());
}

const char* sennit_last_error() { return last_error.data(); }
const char* sennit_describe(sennit_status status) { return describe(narrow<Errc>(status)).data(); }
const char* sennit_name_of(sennit_operation operation) {
  return name_of(narrow<Operation>(operation)).data();
}
void sennit_log(sennit_log_level level, const char* text) { sennit::log(narrow<LogLevel>(level), text); }
const char* sennit_version() { return version().data(); }

sennit_status sennit_address_parse(const char* text, sennit_address* address) {
  return guarded([&] { return to_c(Address::parse(text), [&](const Address& it) { *address = to_c(it); }); });
}

sennit_status sennit_address_resolve(const char* text, sennit_address* address) {
  return guarded(
      [&] { return to_c(Address::resolve(text), [&](const Address& it) { *address = to_c(it); }); });
}

sennit_status sennit_address_to_string(const sennit_address* address, sennit_text* text) {
  return with_address(address, [&](const Address& it) {
    *text = to_text(it.to_string());
    return SENNIT_OK;
  });
}

sennit_status sennit_address_location(const sennit_address* address, sennit_text* text) {
  return with_address(address, [&](const Address& it) {
    *text = to_text(it.location());
    return SENNIT_OK;
  });
}

bool sennit_address_names_port(const sennit_address* address) {
  return with_address(address, [](const Address& it) {
           return it.names_port() ? SENNIT_OK : SENNIT_NOT_FOUND;
         }) == SENNIT_OK;
}

sennit_status sennit_address_book_create(sennit_address_book** book) {
  *book = new (std::nothrow) sennit_address_book;
  return *book != nullptr ? SENNIT_OK : note_failure(Errc::no_resources);
}

void sennit_address_book_destroy(sennit_address_book* book) { delete book; }

sennit_status sennit_address_book_add(sennit_address_book* book, const sennit_address* address,
                                      uint32_t* number) {
  return with_address(address, [&](const Address& it) {
    return to_c(book->it.add(it), [&](std::uint32_t added) { *number = added; });
  });
}

sennit_status sennit_address_book_find(const sennit_address_book* book, const sennit_address* address,
                                       uint32_t* number) {
  return with_address(address, [&](const Address& it) {
    const std::optional<std::uint32_t> found = book->it.find(it);
    if (found) *number = *found;
    return found ? SENNIT_OK : note_failure(Errc::not_found);
  });
}

sennit_status sennit_address_book_at(const sennit_address_book* book, uint32_t number,
                                     sennit_address* address) {
  const std::optional<Address> found = book->it.at(number);
  if (found) *address = to_c(*found);
  return found ? SENNIT_OK : note_failure(Errc::not_found);
}

sennit_status sennit_open(const sennit_endpoint_options* options, sennit_endpoint** endpoint) {
  const sennit_endpoint_options given = options != nullptr ? *options : sennit_endpoint_options{};
  *endpoint = nullptr;
  return guarded([&] {
    EndpointOptions chosen{.settings = settings_of(given.settings, given.setting_count),
                           .thread_safe = given.thread_safe,
                           .background_progress = given.background_progress,
                           .peer_events = given.peer_events,
                           .hold_calls = given.hold_calls,
                           .keep_receives = given.keep_receives,
                           .usable_at_exit = given.usable_at_exit,
                           .listen = given.listen != nullptr ? given.listen : ""};
    if (given.log != nullptr) {
      chosen.log = [given](LogLevel level, std::string_view line) {
        given.log(given.log_state, static_cast<sennit_log_level>(level), line.data(), line.size());
      };
    }
    return to_c(Endpoint::open(chosen),
                [&](Endpoint& opened) { *endpoint = new sennit_endpoint{std::move(opened)}; });
  });
}

size_t sennit_close(sennit_endpoint* endpoint, int64_t timeout, sennit_unconfirmed* list, size_t room) try {
  const CloseReport report = timeout < 0 ? endpoint->it.close() : endpoint->it.close(Duration(timeout));
  for (std::size_t i = 0; i < std::min(room, report.unconfirmed.size()); ++i)
    list[i] = {static_cast<sennit_peer>(report.unconfirmed[i].peer),
               static_cast<sennit_status>(report.unconfirmed[i].reason)};
  return report.unconfirmed.size();
} catch (const std::bad_alloc&) {
  if (room > 0) list[0] = {SENNIT_ANY_PEER, SENNIT_NO_RESOURCES};
  return 1;
}

void sennit_abort(sennit_endpoint* endpoint) { endpoint->it.abort(); }
void sennit_destroy(sennit_endpoint* endpoint) { delete endpoint; }

sennit_address sennit_own_address(const sennit_endpoint* endpoint) { return to_c(endpoint->it.address()); }

sennit_status sennit_add_peer(sennit_endpoint* endpoint, const sennit_address* address, sennit_peer* peer) {
  return with_address(address, [&](const Address& it) {
    return to_c(endpoint->it.add_peer(it), [&](Peer added) { *peer = static_cast<sennit_peer>(added); });
  });
}

sennit_status sennit_address_of(const sennit_endpoint* endpoint, sennit_peer peer, sennit_address* address) {
  return to_c(endpoint->it.address_of(Peer{peer}), [&](const Address& it) { *address = to_c(it); });
}

sennit_text sennit_link_to(const sennit_endpoint* endpoint, sennit_peer peer) {
  return to_text(endpoint->it.link_to(Peer{peer}));
}

[[gnu::flatten]] size_t sennit_poll(sennit_endpoint* endpoint, sennit_completion* completions, size_t room) {
  return endpoint->it.poll(completions_at(completions, room)).size();
}

size_t sennit_wait(sennit_endpoint* endpoint, sennit_completion* completions, size_t room, int64_t timeout) {
  return endpoint->it.wait(completions_at(completions, room), Duration(timeout)).size();
}

sennit_status sennit_wait_counter(sennit_endpoint* endpoint, const sennit_counter* counter, uint64_t total,
                                  int64_t timeout) {
  return to_c(endpoint->it.wait(*reinterpret_cast<const Counter*>(counter), total, Duration(timeout)));
}

void sennit_interrupt(sennit_endpoint* endpoint) { endpoint->it.interrupt(); }

sennit_status sennit_descriptor(sennit_endpoint* endpoint, int* descriptor) {
  return to_c(endpoint->it.descriptor(), [&](int it) { *descriptor = it; });
}

bool sennit_arm(sennit_endpoint* endpoint) { return endpoint->it.arm(); }

sennit_status sennit_cancel(sennit_endpoint* endpoint, void* context, uint32_t flags) {
  return to_c(endpoint->it.cancel(context, {.even_if_matched = (flags & SENNIT_EVEN_IF_MATCHED) != 0,
                                            .only_one = (flags & SENNIT_ONLY_ONE) != 0}));
}

sennit_status sennit_flush(sennit_endpoint* endpoint, sennit_peer peer, sennit_level level,
                           const sennit_options* options) {
  auto chosen = Options(options).as<FlushOptions>();
  chosen.level = narrow<Level>(level);
  return to_c(endpoint->it.flush(Peer{peer}, chosen));
}

sennit_status sennit_watch(sennit_endpoint* endpoint, sennit_peer peer, void* context) {
  return to_c(endpoint->it.watch(Peer{peer}, context));
}
