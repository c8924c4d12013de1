// A peer that sends anything, through TCP's framing, to an engine that has one of each operation waiting.

#include "fuzz/fuzz.hpp"
#include "link/stream/framing.hpp"
#include "support/scripted.hpp"

namespace sennit::detail {
namespace {

struct Victim : Scripted {
  explicit Victim(std::uint8_t cancellations)
      : Scripted({.credit_bytes = 512, .credit_envelopes = 8, .unexpected_bytes = 20'000}) {
    const auto post = [&](const Status& status) { open += status ? 1U : 0U; };
    const auto buffer = [&](std::size_t size) {
      return std::array{MutableBytes(buffers.emplace_back(size))};
    };
    const auto source = [&](std::size_t size) { return std::array{Bytes(buffers.emplace_back(size))}; };
    require(engine.expose(buffer(100)[0], {.key = Key{0}}).ok());
    engine
        .set_handler(
            {}, [this](ActiveMessage& call) { buffers.emplace_back(call.bytes.begin(), call.bytes.end()); })
        .check();
    post(engine.send(peer, 0, source(5000), {.context = this, .level = Level::delivered}));
    post(engine.call(peer, {}, source(1), buffer(20), {.context = this}));
    post(engine.put(peer, {}, source(8), {.context = this}));
    post(engine.get(peer, {}, buffer(16), {.context = this}));
    const Batch batch =
        engine.prepare(Key{0}, peer, {}, std::array{Range{90, 0, 10}, Range{3, 7, 5}}).value();
    post(engine.transfer(Operation::get, batch, {}, {.context = this}));
    post(engine.get(peer, {}, buffer(100), {.context = this}));
    post(engine.receive(peer, 0, buffer(30), {.context = this}));
    post(engine.receive_many(any_peer, untagged, buffer(64)[0], 8, {}));
    for (int i = 0; i < cancellations % 8; ++i) (void)engine.cancel(this, {});
  }

  void read(Bytes stream) {
    while (!stream.empty() && intact) {
      const ReadBuffers plan = reader.plan(link->sink(), peer, scratch);
      const std::size_t size = std::min(stream.size(), plan.direct.size() + plan.ahead.size());
      scatter(std::array{plan.direct, plan.ahead}, stream.first(size));
      intact = reader.consume(link->sink(), peer, plan, size);
      stream = stream.subspan(size);
    }
  }

  std::list<std::vector<std::byte>> buffers;
  std::vector<std::byte> scratch = std::vector<std::byte>(200);
  stream::FrameReader reader;
  std::size_t open = 0;
  bool intact = true;
};

}  // namespace

void fuzz(Bytes input) {
  std::uint8_t cancellations = 0;
  take(input, cancellations);
  Victim victim(cancellations);
  // A piece is raw bytes of the stream, or else is wrapped as a frame or a slice, to get past the framing.
  for (std::uint8_t form = 0; take(input, form) && !victim.link->disconnected;) {
    Bytes piece = take_piece(input);
    Slice slice;
    const bool is_slice = form % 4 == 1 && take(piece, slice);
    const stream::Wrapping wrapping(is_slice ? &slice : nullptr, piece.size(), 0, nullptr);
    for (const Bytes part :
         {form % 4 != 0 ? wrapping.head() : Bytes(), piece, form % 4 != 0 ? wrapping.tail() : Bytes()})
      victim.read(part);
    victim.pass(1ms);
  }
  (void)victim.engine.begin_close(true);
  (void)victim.engine.finish_close();
  for (std::array<Completion, 1> done; !victim.engine.completions().pop(done).empty();) {
    if (done[0].context == &victim || done[0].released) --victim.open;
  }
  require(victim.open == 0);
}

}  // namespace sennit::detail
