#include "support/node.hpp"

namespace sennit::test {
namespace {

/// Every other byte of a buffer, which must be asked for once and in order.
struct Alternate {
  explicit Alternate(Buffer with) : bytes(std::move(with)) {}

  template <typename Visit>
  void walk(std::size_t offset, std::size_t size, Visit visit) {
    EXPECT_EQ(offset, next);
    for (std::size_t i = 0; i < size; ++i) visit(bytes.at(2 * (offset + i)), i);
    next = offset + size;
  }
  Packer packer() {
    return {bytes.size() / 2,
            [](void* self, std::size_t offset, void* into, std::size_t size) {
              static_cast<Alternate*>(self)->walk(offset, size, [&](std::byte own, std::size_t i) {
                static_cast<std::byte*>(into)[i] = own;
              });
            },
            this};
  }
  Unpacker unpacker() {
    return {bytes.size() / 2,
            [](void* self, std::size_t offset, const void* from, std::size_t size) {
              static_cast<Alternate*>(self)->walk(offset, size, [&](std::byte& own, std::size_t i) {
                own = static_cast<const std::byte*>(from)[i];
              });
            },
            this};
  }
  [[nodiscard]] Buffer packed() const {
    Buffer all(bytes.size() / 2);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = bytes[2 * i];
    return all;
  }

  Buffer bytes;
  std::size_t next = 0;
};

class Packing : public PairTest {};
ON_LINKS(Packing, all_links());

constexpr std::array<std::size_t, 6> packed_sizes{0, 9, 5000, 64 << 10, (64 << 10) + 1, 1'700'001};

TEST_P(Packing, EachByteIsPackedAndUnpackedOnceWhicheverSideIsFirst) {
  for (const bool posted_first : {true, false}) {
    for (const std::size_t size : packed_sizes) {
      Alternate from(pattern(2 * size, size));
      Alternate into{Buffer(2 * size)};
      Op sent;
      Op received;
      if (posted_first) {
        ASSERT_OK(b.receive_packed(to_a, 1, into.unpacker(), {.context = &received}));
      }
      ASSERT_OK(a.send_packed(to_b, 1, from.packer(), {.context = &sent}));
      if (!posted_first) {
        until([&] { return b.probe(to_a, 1).ok(); });
        ASSERT_OK(b.receive_packed(b.claim(to_a, 1).value(), into.unpacker(), {.context = &received}));
      }
      EXPECT_EQ(await(sent).size, size);
      EXPECT_EQ(await(received).size, size);
      EXPECT_TRUE(same(into.packed(), from.packed())) << size;
      EXPECT_EQ(from.next, size);
      EXPECT_EQ(into.next, size);
    }
  }
}

TEST_P(Packing, ThePeerSeesAnOrdinaryMessageWhichMayBeTruncated) {
  for (const std::size_t size : std::span(packed_sizes).subspan(1)) {
    Alternate from(pattern(2 * size, size));
    Buffer plain(size);
    Alternate shorter{Buffer(2 * (size - 4))};
    std::array<Op, 4> ops;
    ASSERT_OK(a.send_packed(to_b, 1, from.packer(), {.context = &ops[0]}));
    ASSERT_OK(b.receive(to_a, 1, plain, {.context = &ops[1]}));
    EXPECT_OK(await(ops[1]).status);
    EXPECT_TRUE(same(plain, from.packed()));

    ASSERT_OK(a.receive_packed(to_b, 2, shorter.unpacker(), {.context = &ops[2]}));
    ASSERT_OK(b.send(to_a, 2, plain, {.context = &ops[3]}));
    EXPECT_EQ(await(ops[2]).status, Errc::truncated);
    EXPECT_EQ(await(ops[2]).cut, 4);
    EXPECT_TRUE(same(shorter.packed(), Bytes(plain).first(size - 4)));
    EXPECT_OK(await(ops[0]).status);
    EXPECT_OK(await(ops[3]).status);
  }
}

TEST_P(Packing, AMissingFunctionIsRefused) {
  EXPECT_EQ(a.send_packed(to_b, 1, {.size = 8}), Errc::invalid_argument);
  EXPECT_EQ(a.receive_packed(to_b, 1, {.size = 8}), Errc::invalid_argument);
}

}  // namespace
}  // namespace sennit::test
