// Any bytes on two rails, in any pieces, must give a stream without gaps or repeats, or be refused.

#include "fuzz/fuzz.hpp"
#include "link/resume/resumable_stream.hpp"

namespace sennit::detail {
namespace {

struct Fed final : Duplex {
  std::ptrdiff_t write(std::span<const Bytes> pieces) override {
    return static_cast<std::ptrdiff_t>(std::min<std::size_t>(total_size(pieces), 50));
  }
  std::ptrdiff_t read(const ReadBuffers& into) override {
    const std::size_t size = std::min(waiting.size(), into.size());
    scatter(std::array{into.direct, into.ahead}, waiting.first(size));
    waiting = waiting.subspan(size);
    return static_cast<std::ptrdiff_t>(size);
  }
  bool flush() override { return true; }
  [[nodiscard]] std::size_t room() const override { return 0; }
  [[nodiscard]] std::optional<std::size_t> unacknowledged() const override { return 7; }

  Bytes waiting;
};

struct Counting final : resume::ResumableStream::Reader {
  ReadBuffers plan(MutableBytes scratch) override {
    return {MutableBytes(room).first(count % room.size()), scratch};
  }
  void on_direct(std::size_t size) override { count += size; }
  bool on_bytes(Bytes bytes) override { return count += bytes.size(), true; }

  std::array<std::byte, 16> room{};
  std::uint64_t count = 0;
};

}  // namespace

void fuzz(Bytes input) {
  const SystemClock clock;
  ChunkPool pool;
  resume::RailCounters counters;
  std::array<Fed, 2> pipes;
  std::array rails{resume::Rail(pipes[0], counters, 0), resume::Rail(pipes[1], counters, 1)};
  resume::ResumableStream stream(clock, pool, {.window = 300, .ack_interval = 20, .stripe = 40});
  for (resume::Rail& rail : rails) {
    stream.reserve_rail();
    stream.attach(rail);
  }
  Counting reader;
  std::array<std::byte, 100> scratch{};
  for (std::size_t turn = 0; !input.empty(); ++turn) {
    const Bytes piece = pipes[turn % 2].waiting = take_piece(input);
    if (stream.read(reader, scratch).corrupt) return;
    require(reader.count == stream.received());
    stream.write({&piece, 1});
    stream.acknowledge();
    require(stream.acknowledged() <= stream.confirm() && stream.confirm() <= stream.written());
  }
}

}  // namespace sennit::detail
