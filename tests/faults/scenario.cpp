#include "faults/scenario.hpp"

#include <unistd.h>

#include <filesystem>

namespace sennit::test {
namespace {

enum Step : int {
  opening,
  first_contact,
  short_messages,
  long_messages,
  one_sided,
  calls,
  waiting,
  inspection,
  closing
};

constexpr std::size_t burst = 70;  // Enough to outgrow the first ring.
constexpr std::size_t short_size = 600;
constexpr std::size_t long_size = 160'000;
constexpr Key exposed_key{1};
constexpr Key allocated_key{2};
constexpr Key read_only_key{3};
constexpr Tag tag{1};

// It is made before any fork, and so is ready in every process.
const Buffer source = pattern(2 * long_size);

/// Each number gives other bytes.
Bytes content(std::size_t number, std::size_t size) { return Bytes(source).subspan(number * 8, size); }

bool equal(Bytes first, Bytes second) {
  return first.size() == second.size() && std::memcmp(first.data(), second.data(), first.size()) == 0;
}

/// What both roles do.
class Player {
 public:
  Player(Account& account, Board& board) : party_(account), account_(account), board_(board) {}

 protected:
  bool open(const EndpointOptions& options) {
    party_.step(opening);
    return party_.open(options);
  }
  bool inject(Bytes message) {
    return party_.insist("inject", [&] { return party_->inject(peer_, tag, message); });
  }
  bool send(Bytes message, Level level = Level::reusable) {
    return party_.run("send", message.size(), [&](void* context) {
      return party_->send(peer_, tag, message, {.context = context, .level = level});
    });
  }
  /// A list cannot be pulled.
  bool send_in_pieces(Bytes message) {
    const std::array pieces{message.first(100), message.subspan(100)};
    return party_.run("send", message.size(),
                      [&](void* context) { return party_->send(peer_, tag, pieces, {.context = context}); });
  }
  const Party::Op* post_receive() {
    return party_.post(
        "receive", [&](void* context) { return party_->receive(peer_, tag, buffer_, {.context = context}); });
  }
  bool receive(Bytes expected) {
    return party_.await("receive", post_receive(), expected.size()) && holds(expected);
  }
  bool holds(Bytes expected) {
    return party_.expect(equal(Bytes(buffer_).first(expected.size()), expected), "wrong bytes have come");
  }
  /// Long enough for the peer to fall asleep.
  static void dawdle() { usleep(3000); }

  Party party_;
  Account& account_;
  Board& board_;
  Peer peer_ = any_peer;
  Buffer buffer_ = Buffer(long_size);
};

class Client : Player {
 public:
  using Player::Player;

  void play(const EndpointOptions& options, const Layout& layout) {
    if (open(options) && meet(layout)) {
      exchange_messages();
      use_regions();
      make_calls();
      party_.step(waiting);
      dawdle();
      if (inject(content(4, 8))) receive(content(5, 8));
      party_.step(inspection);
      if (layout.full_server && party_.is_well()) look_at_server();
      party_.step(closing);
      inject(content(6, short_size));
      party_.post("send", [&](void* context) {
        return party_->send(peer_, tag, content(7, long_size), {.context = context});
      });
    }
    party_.leave();
  }

 private:
  bool meet(const Layout& layout) {
    while (board_.server.state == Account::State::opening) usleep(100);
    party_.step(first_contact);
    if (board_.server.failure != Errc::ok) party_.fail("the server's start", Errc::peer_died);
    // The port is the third and fourth bytes of an address.
    std::uint16_t port = 0;
    std::memcpy(&port, &board_.server.address[2], sizeof port);
    std::array<char, 32> location{};
    std::snprintf(location.data(), location.size(), "127.0.0.1:%d", port);
    party_.insist("add_peer", [&] {
      const Result<Address> address =
          layout.full_server ? Address::resolve(location.data()) : Address::from_bytes(board_.server.address);
      const Result<Peer> peer = address ? party_->add_peer(*address) : address.status().code();
      if (peer) peer_ = *peer;
      return Status(peer.status().code());
    });
    return party_.watch(peer_) && send(content(0, 8), Level::delivered);
  }

  void exchange_messages() {
    party_.step(short_messages);
    for (std::size_t i = 0; i < burst; ++i) inject(content(i, short_size));
    party_.step(long_messages);
    send(content(1, long_size));
    send_in_pieces(content(2, long_size));
    receive(content(3, long_size));
  }

  void use_regions() {
    party_.step(one_sided);
    const auto get = [&](Key key, Bytes expected) {
      const MutableBytes room = MutableBytes(buffer_).first(expected.size());
      std::ranges::fill(room.first(8), std::byte{});
      if (party_.run("get", room.size(),
                     [&](void* context) { return party_->get(peer_, {key}, room, {.context = context}); }))
        holds(expected);
    };
    for (const Key key : {exposed_key, allocated_key}) {
      const Bytes bytes = content(static_cast<std::size_t>(key), long_size);
      party_.run("put", bytes.size(),
                 [&](void* context) { return party_->put(peer_, {key}, bytes, {.context = context}); });
      get(key, bytes);
      const std::uint64_t one = 1;
      std::uint64_t old = one;
      const Atomic increment{AtomicOp::sum, AtomicType::uint64, bytes_of(one)};
      if (party_.run("fetch_atomic", sizeof old, [&](void* context) {
            return party_->fetch_atomic(peer_, {key, long_size}, increment, room_of(old),
                                        {.context = context});
          }))
        party_.expect(old == 0, "an atomic has fetched a wrong value");
    }
    for (int twice = 0; twice < 2; ++twice) get(read_only_key, content(9, short_size));
  }

  void make_calls() {
    party_.step(calls);
    for (const std::size_t size : {short_size, long_size}) {
      if (party_.run("call", size, [&](void* context) {
            return party_->call(peer_, {}, content(8, size), buffer_, {.context = context});
          }))
        holds(content(8, size));
    }
  }

  /// This may fail, but a snapshot must be the server's.
  void look_at_server() {
    mark_stack();
    const auto snapshots = inspect(board_.server.pid, 200ms);
    if (snapshots && snapshots->front())
      party_.expect(snapshots->front()->peers.size() == 1, "a snapshot is wrong");
  }
};

class Server : Player {
 public:
  using Player::Player;

  void play(const EndpointOptions& options) {
    if (open(options)) prepare();
    account_.state = Account::State::open;
    if (party_.is_well() && meet()) {
      party_.step(short_messages);
      for (std::size_t i = 0; i < burst; ++i) receive(content(i, short_size));
      party_.step(long_messages);
      receive(content(1, long_size));
      receive(content(2, long_size));
      send_in_pieces(content(3, long_size));
      party_.step(one_sided);
      if (receive(content(4, 8))) check_regions();
      party_.step(waiting);
      dawdle();
      inject(content(5, 8));
      party_.step(closing);
      board_.all_received = receive(content(6, short_size)) && receive(content(7, long_size));
      party_.await_departure();
    }
    party_.leave();
  }

 private:
  void prepare() {
    party_.insist("expose",
                  [&] { return Status(party_->expose(exposed_, {.key = exposed_key}).status().code()); });
    allocated_ = allocate({.sparse = true, .key = allocated_key});
    if (const MutableBytes fixed = allocate({.writable = false, .key = read_only_key}); !fixed.empty())
      std::ranges::copy(content(9, short_size), fixed.begin());
    party_.insist("set_handler", [&] {
      return party_->set_handler({}, [this](ActiveMessage& call) {
        Errc code = Errc::no_resources;
        for (int tries = 0; tries < 10 && code == Errc::no_resources; ++tries)
          code = party_->reply(call.ticket, call.bytes).code();
      });
    });
  }

  MutableBytes allocate(const RegionOptions& options) {
    MutableBytes memory;
    party_.insist("allocate", [&] {
      const Result<Allocated> region = party_->allocate(exposed_.size(), options);
      if (region) memory = region->memory;
      return Status(region.status().code());
    });
    return memory;
  }

  /// The server does not know its client beforehand, so it is the answer that makes the way back.
  bool meet() {
    party_.step(first_contact);
    const Party::Op* first = post_receive();
    while (first != nullptr && first->completions == 0) {
      const bool too_late = board_.client.state == Account::State::finished;
      party_.turn(20ms);
      if (!too_late || first->completions > 0) continue;
      party_.fail("first contact", Errc::peer_died);
      return false;
    }
    if (!party_.await("receive", first, 8) || !holds(content(0, 8))) return false;
    peer_ = first->done.peer;
    return party_.watch(peer_);
  }

  void check_regions() {
    for (const auto& [key, memory] :
         {std::pair(exposed_key, Bytes(exposed_)), std::pair(allocated_key, Bytes(allocated_))}) {
      party_.expect(equal(memory.first(long_size), content(static_cast<std::size_t>(key), long_size)) &&
                        equal(memory.subspan(long_size), bytes_of(std::uint64_t{1})),
                    "a put or an atomic has succeeded without its effect");
    }
  }

  Buffer exposed_ = Buffer(long_size + sizeof(std::uint64_t));
  MutableBytes allocated_;
};

EndpointOptions options_for(Role role, const Layout& layout, Account& account) {
  const bool full_server = role == Role::server && layout.full_server;
  return {.settings = {{"SENNIT_LINKS", layout.link}, {"SENNIT_INTERFACES", "lo"}, {"SENNIT_LOG", "info"}},
          .background_progress = full_server || (role == Role::client && !layout.full_server),
          .listen = full_server ? "127.0.0.1:0" : "",
          .log = [&account](LogLevel, std::string_view line) {
            const std::size_t at = account.log_size.fetch_add(line.size() + 1);
            if (at + line.size() + 1 < account.log.size())
              account.log[at + line.copy(&account.log[at], line.size())] = '\n';
          }};
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace

void play(Role role, const Layout& layout, const Fault& fault, Board& board) {
  Account& account = role == Role::client ? board.client : board.server;
  const EndpointOptions options = options_for(role, layout, account);
  const std::ptrdiff_t before = open_descriptors();
  Client client(account, board);
  Server server(account, board);
  if (role == layout.victim) begin_injection(fault, board.observations);
  role == Role::client ? client.play(options, layout) : server.play(options);
  end_injection();
  if (open_descriptors() != before) account.wrong = "a descriptor has leaked";
  account.state = Account::State::finished;
}

const char* name_of_step(int step) {
  return std::array{"opening", "first contact", "short messages", "long messages", "one-sided operations",
                    "calls",   "waiting",       "inspection",     "closing"}
      .at(static_cast<std::size_t>(step));
}

}  // namespace sennit::test
