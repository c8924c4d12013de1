#include "link/stream/framing.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "support/data.hpp"

namespace sennit::detail::stream {
namespace {

using test::Buffer;

/// Keeps frames, and the slices of even-numbered transfers, which it has placed a few bytes at a time.
struct Recorder final : Sink {
  std::optional<Peer> on_hello(const Contact& /*contact*/) override { return {}; }
  void on_frame(Peer /*peer*/, Bytes frame) override { frames.emplace_back(frame.begin(), frame.end()); }
  Placement place(Peer /*peer*/, Slice slice, std::size_t size) override {
    if (slice.transfer % 2 != 0) return {nullptr, size};
    return {&transfers.at(slice.transfer).at(slice.offset), std::min<std::size_t>(size, 777)};
  }
  void on_placed(Peer /*peer*/, Slice /*slice*/, std::size_t size) override { placed += size; }
  void on_window(Peer, std::unique_ptr<Window>) override {}
  void on_found(Peer, const Contact&, const Contact&) override {}
  void on_writable(Peer /*peer*/) override {}
  void on_gone(Peer /*peer*/, Errc /*how*/) override {}

  std::vector<Buffer> frames;
  std::map<std::uint64_t, Buffer> transfers;
  std::size_t placed = 0;
};

/// Feeds a stream to a reader in reads no longer than `read_size` says.
template <typename ReadSize>
bool feed(Bytes stream, Recorder& sink, ReadSize read_size) {
  FrameReader reader;
  Buffer scratch(4096);
  while (!stream.empty()) {
    const ReadBuffers plan = reader.plan(sink, Peer{}, scratch);
    const std::size_t size = std::min({read_size(), stream.size(), plan.direct.size() + plan.ahead.size()});
    const std::size_t direct = std::min(size, plan.direct.size());
    copy_bytes(plan.direct.data(), stream.data(), direct);
    copy_bytes(plan.ahead.data(), stream.data() + direct, size - direct);
    if (!reader.consume(sink, Peer{}, plan, size)) return false;
    std::ranges::fill(scratch, std::byte{0xee});  // As another stream would.
    stream = stream.subspan(size);
  }
  return true;
}

RC_GTEST_PROP(Framing, SurvivesAnySplitOfTheStream, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  Buffer stream;
  Recorder expected;
  Recorder sink;
  for (std::uint64_t i = 0; i < 20; ++i) {
    const Buffer source = test::pattern(33 + random() % (1U << random() % 14), i);
    const Bytes body = Bytes(source).subspan(random() % 32);
    const Slice slice{i, 0};
    const bool is_slice = random() % 2 == 0;
    const Wrapping wrapping(is_slice ? &slice : nullptr, body.size(), 0, body.data());
    RC_ASSERT((stream.size() + wrapping.head().size() - reinterpret_cast<std::uintptr_t>(body.data())) %
                  record_alignment ==
              0U);
    for (const Bytes piece : {wrapping.head(), body, wrapping.tail()})
      stream.insert(stream.end(), piece.begin(), piece.end());
    sink.transfers[i].resize(body.size());
    expected.transfers[i].resize(body.size());
    is_slice ? expected.copy_slice(Peer{}, slice, body) : expected.on_frame(Peer{}, body);
  }
  const std::size_t longest = std::size_t{2} << random() % 14;
  RC_ASSERT(feed(stream, sink, [&] { return 1 + random() % longest; }));
  RC_ASSERT(sink.frames == expected.frames);
  RC_ASSERT(sink.transfers == expected.transfers);
  RC_ASSERT(sink.placed == expected.placed);
}

TEST(FramingLimits, ALengthThatNoSenderUsesIsRefused) {
  for (const Prefix prefix : {Prefix{0}, Prefix{max_frame + 1}, Prefix{slice_limit + 1} | slice_bit}) {
    Buffer stream(64);
    store(stream.data(), prefix);
    Recorder sink;
    EXPECT_FALSE(feed(stream, sink, [] { return SIZE_MAX; })) << prefix;
  }
}

}  // namespace
}  // namespace sennit::detail::stream
