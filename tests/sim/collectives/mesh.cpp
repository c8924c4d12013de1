#include "sim/collectives/mesh.hpp"

namespace sennit::sim {
namespace {

/// Its memory lasts for as long as anybody has it mapped.
struct SharedMemory final : Allocation {
  struct alignas(128) Lines {
    std::array<std::byte, 128> bytes;
  };

  explicit SharedMemory(std::size_t size)
      : lines(std::make_shared<std::vector<Lines>>(size / sizeof(Lines) + 1)) {}
  [[nodiscard]] std::byte* data() const override { return lines->front().bytes.data(); }
  void publish(const Terms& its) override { terms = its; }

  std::shared_ptr<std::vector<Lines>> lines;
  Terms terms;
};

class MeshConnection final : public Connection {
 public:
  MeshConnection(Mesh& mesh, Mesh::Wire& wire) : mesh_(mesh), wire_(wire) {
    traits_.eager_limit = mesh.eager_limit;
  }

  std::byte* reserve(std::size_t size, FrameClass /*frame_class*/) override {
    frame_.resize(size);
    return frame_.data();
  }
  void commit(std::size_t /*size*/, FrameClass /*frame_class*/) override {
    wire_.packets.push_back({{}, std::move(frame_)});
  }
  std::size_t send_slice(Slice slice, Bytes bytes) override {
    bytes = bytes.first(std::min(bytes.size(), mesh_.slice_limit));
    wire_.packets.push_back({slice, {bytes.begin(), bytes.end()}});
    return bytes.size();
  }
  bool share(const Allocation& memory) override {
    static const std::atomic<std::uint32_t> open{0};
    if (mesh_.dice.one_in(100)) return false;
    const auto& shared = static_cast<const SharedMemory&>(memory);
    auto window = std::make_unique<Window>();
    window->terms = shared.terms;
    window->view = {{shared.data(), shared.terms.size}, {&open}, {&open}, shared.lines};
    wire_.packets.push_back({{}, {}, std::move(window)});
    return true;
  }
  bool takes_at_once(std::size_t /*size*/) override { return mesh_.dice.one_in(3); }
  bool payload_drained() override { return drained(); }
  bool drained() override { return wire_.arrived == wire_.packets.size(); }

 private:
  Mesh& mesh_;
  Mesh::Wire& wire_;
  std::vector<std::byte> frame_;
};

class MeshLink final : public Link {
 public:
  MeshLink(Mesh& mesh, std::size_t self) : mesh_(mesh), self_(self) { dormant_ = false; }

  [[nodiscard]] std::string_view name() const override { return "mesh"; }
  Result<Route> connect(Peer peer, const Contact& /*contact*/) override {
    const auto other = static_cast<std::size_t>(peer);
    if (!mesh_.alive(other) && mesh_.dice.one_in(2)) return Errc::peer_died;
    ++mesh_.processes[self_].connections;
    return Route{&connections_.try_emplace(other, mesh_, mesh_.processes[other].inbound[self_]).first->second,
                 ""};
  }
  Result<std::unique_ptr<Allocation>> allocate(std::size_t size, bool /*sparse*/) override {
    return std::unique_ptr<Allocation>(std::make_unique<SharedMemory>(size));
  }
  void disconnect(Peer peer, Errc /*fate*/) override {
    connections_.erase(static_cast<std::size_t>(peer));
    mesh_.processes[self_].inbound.erase(static_cast<std::size_t>(peer));
  }
  [[nodiscard]] bool receiving_from(Peer peer) const override {
    const auto found = mesh_.processes[self_].inbound.find(static_cast<std::size_t>(peer));
    return found != mesh_.processes[self_].inbound.end() && !found->second.packets.empty();
  }
  bool poll() override {
    for (auto& [other, wire] : mesh_.processes[self_].inbound) {
      const std::optional<Peer> peer = sink_->on_hello(mesh_.contact(other));
      while (peer && wire.arrived > 0 && (mesh_.lockstep || !mesh_.dice.one_in(8))) {
        Mesh::Packet packet = std::move(wire.packets.front());
        wire.packets.pop_front();
        --wire.arrived;
        deliver(*peer, packet);
      }
      if (peer && !mesh_.alive(other)) sink_->on_gone(*peer, Errc::peer_died);
    }
    for (const auto& [other, connection] : connections_) {
      if (!mesh_.alive(other)) sink_->on_gone(static_cast<Peer>(other), Errc::peer_died);
    }
    return true;
  }
  bool arm() override { return true; }

 private:
  void deliver(Peer peer, Mesh::Packet& packet) {
    if (packet.window != nullptr) return sink_->on_window(peer, std::move(packet.window));
    if (!packet.slice) return sink_->on_frame(peer, packet.bytes);
    // The second is how a link that reads from a socket does it.
    mesh_.dice.one_in(2) ? sink_->copy_slice(peer, *packet.slice, packet.bytes)
                         : sink_->Sink::copy_slice(peer, *packet.slice, packet.bytes);
  }

  Mesh& mesh_;
  std::size_t self_;
  std::map<std::size_t, MeshConnection> connections_;
};

}  // namespace

Mesh::Mesh(Dice& its, std::span<const std::uint64_t> hosts, bool in_lockstep, bool verbose)
    : Log(verbose ? LogLevel::debug : LogLevel::off),
      dice(its),
      lockstep(in_lockstep),
      eager_limit(dice.pick<std::size_t>({max_inject_size, 32 << 10})),
      slice_limit(dice.pick<std::size_t>({2999, 20'001, 1 << 20})) {
  const Limits limits{.collectives_before_board = in_lockstep ? 1 : dice.below(3)};
  for (const std::uint64_t host : hosts) processes.emplace_back().host = host;
  for (std::size_t self = 0; self < processes.size(); ++self) {
    std::vector<std::unique_ptr<Link>> links;
    links.push_back(std::make_unique<MeshLink>(*this, self));
    Process& it = processes[self];
    it.engine = std::make_unique<Engine>(limits, static_cast<Log&>(*this), dice, *this, std::move(links));
    it.groups = std::make_unique<Groups>(*it.engine);
    for (std::size_t other = 0; other < processes.size(); ++other)
      (void)it.engine->add_peer(contact(other)).value();
  }
}

bool Mesh::flow(Duration span) {
  now_ += span;
  bool any = false;
  for (Process& process : processes) {
    if (process.engine == nullptr) continue;
    for (auto& [other, wire] : process.inbound) {
      any |= !wire.packets.empty();
      const std::size_t waiting = wire.packets.size() - wire.arrived;
      if (waiting > 0) wire.arrived += lockstep ? waiting : dice.below(waiting + 1);
    }
  }
  return any;
}

void Mesh::kill(std::size_t process) {
  processes[process].groups.reset();
  processes[process].engine.reset();
  for (Process& other : processes) {
    if (const auto found = other.inbound.find(process); found != other.inbound.end())
      found->second.packets.resize(found->second.arrived);
  }
}

}  // namespace sennit::sim
