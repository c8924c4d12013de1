#include <gmock/gmock.h>
#include <rdma/fi_collective.h>

#include <thread>

#include "support/fabric.hpp"

namespace sennit::test {
namespace {

struct Ports {
  explicit Ports(const PortOptions& options = {})
      : a(options), b(options), to_b(a.insert(b)), to_a(b.insert(a)) {}

  /// fi_trecvmsg on `b`.
  ssize_t receive(MutableBytes buffer, std::uint64_t tag, void* its_context, std::uint64_t flags) const {
    const iovec piece{buffer.data(), buffer.size()};
    const fi_msg_tagged message{&piece, nullptr, 1, to_a, tag, 0, its_context, 0};
    return fi_trecvmsg(b.ep, &message, flags);
  }

  Port a;
  Port b;
  fi_addr_t to_b;
  fi_addr_t to_a;
  fi_context context{};
};

class Provider : public testing::Test, protected Ports {};

TEST_F(Provider, CompletesATaggedMessageWithAllItsFields) {
  const Buffer message = pattern(100'000);
  Buffer buffer(message.size());
  ASSERT_EQ(fi_trecv(b.ep, buffer.data(), buffer.size(), nullptr, to_a, 0x10, 0xf, &context), 0);
  ASSERT_EQ(fi_tsenddata(a.ep, message.data(), message.size(), nullptr, 1ULL << 40, to_b, 0x13, &a), 0);
  const fi_cq_err_entry received = b.next(a);
  EXPECT_EQ(received.err, 0);
  EXPECT_EQ(received.op_context, &context);
  EXPECT_EQ(received.flags, FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA);
  EXPECT_EQ(received.len, message.size());
  EXPECT_EQ(received.tag, 0x13U);
  EXPECT_EQ(received.data, 1ULL << 40);
  EXPECT_TRUE(same(buffer, message));
  const fi_cq_err_entry sent = a.next(b);
  EXPECT_EQ(sent.op_context, &a);
  EXPECT_EQ(sent.flags, FI_SEND | FI_TAGGED);
}

TEST_F(Provider, TakesTheFirst64InjectsWithoutEagain) {
  const Buffer message(a.info->tx_attr->inject_size);
  for (int i = 0; i < 64; ++i) ASSERT_EQ(fi_inject(a.ep, message.data(), message.size(), to_b), 0);
  Buffer buffer(message.size());
  for (int i = 0; i < 64; ++i) {
    ASSERT_EQ(fi_recv(b.ep, buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, nullptr), 0);
    EXPECT_EQ(b.next(a).flags, FI_RECV | FI_MSG);
  }
}

TEST_F(Provider, GathersAndScatters) {
  std::string one = "scatter ";
  std::string two = "gather";
  std::string head(3, ' ');
  std::string tail(11, ' ');
  const std::array<iovec, 2> from{{{one.data(), one.size()}, {two.data(), two.size()}}};
  const std::array<iovec, 2> to{{{head.data(), head.size()}, {tail.data(), tail.size()}}};
  ASSERT_EQ(fi_recvv(b.ep, to.data(), nullptr, 2, to_a, nullptr), 0);
  ASSERT_EQ(fi_sendv(a.ep, from.data(), nullptr, 2, to_b, nullptr), 0);
  EXPECT_EQ(b.next(a).len, 14U);
  EXPECT_EQ(head + tail, one + two);
}

TEST_F(Provider, ReportsTruncationLikeACompletionAndKeepsTheOrder) {
  std::array<char, 4> buffer{};
  ASSERT_EQ(fi_trecv(b.ep, buffer.data(), buffer.size(), nullptr, to_a, 5, 0, &context), 0);
  ASSERT_EQ(fi_trecv(b.ep, nullptr, 0, nullptr, to_a, 6, 0, nullptr), 0);
  ASSERT_EQ(fi_tinjectdata(a.ep, "0123456789", 10, 9, to_b, 5), 0);
  ASSERT_EQ(fi_tinject(a.ep, nullptr, 0, to_b, 6), 0);
  const fi_cq_err_entry cut = b.next(a);
  EXPECT_EQ(cut.err, FI_ETRUNC);
  EXPECT_EQ(std::tuple(cut.len, cut.olen, cut.tag, cut.data), std::tuple(4U, 6U, 5U, 9U));
  EXPECT_EQ(cut.flags, FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA);
  EXPECT_THAT(fi_cq_strerror(b.cq, cut.prov_errno, cut.err_data, nullptr, 0),
              testing::HasSubstr("longer than"));
  EXPECT_EQ(b.next(a).tag, 6U);
}

TEST_F(Provider, PeeksClaimsAndDiscards) {
  ASSERT_EQ(receive({}, 1, &context, FI_PEEK), 0);
  EXPECT_EQ(b.next(a).err, FI_ENOMSG);
  for (const char* text : {"first", "other", "third"}) ASSERT_EQ(fi_tinject(a.ep, text, 5, to_b, 1), 0);
  const auto peek = [&](std::uint64_t flags) {
    for (const auto end = Clock::now() + patience; Clock::now() < end;) {
      check(receive({}, 1, &context, FI_PEEK | flags));
      if (const fi_cq_err_entry found = b.next(a); found.err == 0) return found.len;
    }
    return std::size_t{0};
  };
  EXPECT_EQ(peek(0), 5U);
  EXPECT_EQ(peek(FI_DISCARD), 5U);
  EXPECT_EQ(peek(FI_CLAIM), 5U);
  std::string text(5, ' ');
  for (const auto& [flags, expected] : {std::pair(0ULL, "third"), {FI_CLAIM, "other"}}) {
    ASSERT_EQ(receive(std::as_writable_bytes(std::span(text)), 1, &context, flags), 0);
    EXPECT_EQ(b.next(a).err, 0);
    EXPECT_EQ(text, expected);
  }
}

TEST_F(Provider, ALoopOfPeeksStarvesNoOtherCompletion) {
  ASSERT_EQ(receive({}, 1, &context, 0), 0);
  ASSERT_EQ(fi_tinject(a.ep, nullptr, 0, to_b, 1), 0);
  fi_cq_err_entry entry{};
  for (const auto end = Clock::now() + patience; entry.op_context != &context && Clock::now() < end;) {
    ASSERT_EQ(receive({}, 2, nullptr, FI_PEEK), 0);
    if (fi_cq_read(b.cq, &entry, 1) == -FI_EAVAIL) fi_cq_readerr(b.cq, &entry, 0);
  }
  EXPECT_EQ(entry.op_context, &context);
}

TEST_F(Provider, CancelsAReceive) {
  ASSERT_EQ(receive({}, 1, &context, 0), 0);
  EXPECT_EQ(fi_cancel(&b.ep->fid, &context), 0);
  const fi_cq_err_entry entry = b.next(a);
  EXPECT_EQ(entry.err, FI_ECANCELED);
  EXPECT_EQ(entry.op_context, &context);
}

TEST_F(Provider, FillsAndReleasesAMultiReceiveBuffer) {
  const std::size_t least = 4;
  ASSERT_EQ(fi_setopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof least), 0);
  std::array<char, 10> buffer{};
  const iovec piece{buffer.data(), buffer.size()};
  const fi_msg message{&piece, nullptr, 1, FI_ADDR_UNSPEC, &context, 0};
  ASSERT_EQ(fi_recvmsg(b.ep, &message, FI_MULTI_RECV), 0);
  for (const char* text : {"abcd", "efgh"}) ASSERT_EQ(fi_inject(a.ep, text, 4, to_b), 0);
  EXPECT_EQ(b.next(a).flags, FI_RECV | FI_MSG);
  const fi_cq_err_entry last = b.next(a);
  EXPECT_EQ(last.flags, FI_RECV | FI_MSG | FI_MULTI_RECV);
  EXPECT_EQ(last.buf, &buffer[4]);
  EXPECT_STREQ(buffer.data(), "abcdefgh");
}

TEST_F(Provider, FailsOperationsOnAPeerThatHasClosed) {
  const Buffer message(never_eager);
  ASSERT_EQ(fi_send(a.ep, message.data(), message.size(), nullptr, to_b, &context), 0);
  ASSERT_EQ(fi_close(&std::exchange(b.ep, nullptr)->fid), 0);
  const fi_cq_err_entry entry = a.next(b);
  EXPECT_EQ(entry.err, FI_ESHUTDOWN);
  EXPECT_EQ(entry.op_context, &context);
  EXPECT_EQ(fi_inject(a.ep, nullptr, 0, to_b), -FI_ESHUTDOWN);
}

TEST_F(Provider, ABlockingReadEndsWithAMessageATimeoutOrASignal) {
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_sread(b.cq, &entry, 1, nullptr, 10), -FI_EAGAIN);
  ASSERT_EQ(receive({}, 1, &context, 0), 0);
  ASSERT_EQ(fi_tinject(a.ep, nullptr, 0, to_b, 1), 0);
  EXPECT_EQ(fi_cq_sread(b.cq, &entry, 1, nullptr, -1), 1);
  const std::jthread signaller([&] {
    std::this_thread::sleep_for(20ms);
    fi_cq_signal(b.cq);
  });
  EXPECT_EQ(fi_cq_sread(b.cq, &entry, 1, nullptr, -1), -FI_EAGAIN);
}

TEST_F(Provider, KeepsAnAddressVector) {
  std::array<char, 128> names{};
  std::size_t size = 0;
  EXPECT_EQ(fi_getname(&b.ep->fid, nullptr, &size), -FI_ETOOSMALL);
  ASSERT_EQ(size, 48U);
  ASSERT_EQ(fi_av_lookup(a.av, to_b, &names[48], &size), 0);
  std::array<char, 200> text{};
  size = text.size();
  EXPECT_THAT(fi_av_straddr(a.av, &names[48], text.data(), &size), testing::StartsWith("sennit://"));

  ASSERT_EQ(fi_av_remove(a.av, &to_b, 1, 0), 0);
  EXPECT_EQ(fi_inject(a.ep, nullptr, 0, to_b), -FI_EINVAL);
  std::array<fi_addr_t, 2> indices{};
  std::array<int, 2> errors{};
  EXPECT_EQ(fi_av_insert(a.av, names.data(), 2, indices.data(), FI_SYNC_ERR, errors.data()), 1);
  EXPECT_THAT(indices, testing::ElementsAre(FI_ADDR_NOTAVAIL, to_b));
  EXPECT_THAT(errors, testing::ElementsAre(FI_EINVAL, 0));
  EXPECT_EQ(fi_inject(a.ep, nullptr, 0, to_b), 0);
}

TEST_F(Provider, AnswersWhatItDoesNotOfferWithEnosys) {
  EXPECT_EQ(fi_barrier(a.ep, 0, nullptr), -FI_ENOSYS);
  EXPECT_EQ(fi_connect(a.ep, nullptr, nullptr, 0), -FI_ENOSYS);
  EXPECT_EQ(fi_srx_context(a.domain, a.info->rx_attr, nullptr, nullptr), -FI_ENOSYS);
}

TEST(Completions, SelectiveOnesAreCountedButWrittenOnlyOnRequest) {
  Ports it({.bind_flags = FI_SELECTIVE_COMPLETION, .counters = true});
  ASSERT_EQ(it.receive({}, 1, nullptr, 0), 0);
  ASSERT_EQ(it.receive({}, 1, &it.context, FI_COMPLETION), 0);
  ASSERT_EQ(fi_tsend(it.a.ep, nullptr, 0, nullptr, it.to_b, 1, nullptr), 0);
  ASSERT_EQ(fi_tinject(it.a.ep, nullptr, 0, it.to_b, 1), 0);
  EXPECT_EQ(fi_cntr_wait(it.a.sends, 2, -1), 0);
  EXPECT_EQ(fi_cntr_wait(it.b.receives, 2, -1), 0);
  EXPECT_EQ(fi_cntr_wait(it.b.receives, 3, 0), -FI_ETIMEDOUT);
  EXPECT_EQ(it.b.next(it.a).op_context, &it.context);
  fi_cq_tagged_entry entry{};
  for (fid_cq* queue : {it.a.cq, it.b.cq}) EXPECT_EQ(fi_cq_read(queue, &entry, 1), -FI_EAGAIN);
}

TEST(Completions, EachGoesToTheQueueOfItsDirection) {
  const Port port({.separate_queues = true});
  const fi_addr_t self = port.insert(port);
  for (int i = 0; i < 200; ++i) {
    ASSERT_EQ(fi_send(port.ep, nullptr, 0, nullptr, self, nullptr), 0);
    ASSERT_EQ(fi_recv(port.ep, nullptr, 0, nullptr, self, nullptr), 0);
  }
  for (int i = 0; i < 200; ++i) ASSERT_EQ(port.next(port).flags, FI_RECV | FI_MSG);
  for (int i = 0; i < 200; ++i) ASSERT_EQ(port.next(port, port.send_cq).flags, FI_SEND | FI_MSG);
}

TEST(Completions, EachFormatWritesItsOwnSizeAndNoMore) {
  for (const auto& [format, size] : {std::pair(FI_CQ_FORMAT_CONTEXT, sizeof(fi_cq_entry)),
                                     {FI_CQ_FORMAT_MSG, sizeof(fi_cq_msg_entry)},
                                     {FI_CQ_FORMAT_DATA, sizeof(fi_cq_data_entry)},
                                     {FI_CQ_FORMAT_TAGGED, sizeof(fi_cq_tagged_entry)}}) {
    Port port({.format = format});
    const fi_addr_t self = port.insert(port);
    for (int i = 0; i < 2; ++i) ASSERT_EQ(fi_send(port.ep, nullptr, 0, nullptr, self, &port), 0);
    std::vector<void*> words(2 * size / sizeof(void*) + 1);
    words.back() = &words;
    ASSERT_EQ(fi_cq_read(port.cq, words.data(), 2), 2);
    EXPECT_EQ(words[size / sizeof(void*)], &port);
    EXPECT_EQ(words.back(), &words);
  }
}

}  // namespace
}  // namespace sennit::test
