// What clients other than MPI and ADIOS2 ask of the provider.

#include <gmock/gmock.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "support/fabric.hpp"

namespace sennit::test {
namespace {

using testing::ElementsAre;

class Clients : public testing::Test {
 protected:
  static constexpr PortOptions one_sided{.caps = FI_MSG | FI_RMA | FI_ATOMIC | FI_RMA_EVENT};

  void expect_nothing_more() const {
    check(fi_read(a.ep, nullptr, 0, nullptr, to_b, 0, 1, nullptr));
    EXPECT_EQ(a.next(b).op_context, nullptr);
  }

  Port a{one_sided};
  Port b{one_sided};
  fi_addr_t to_b = a.insert(b);
  std::array<std::uint32_t, 4> first{1, 2, 3, 4};
  std::array<std::uint32_t, 4> second{5, 6, 7, 8};
  Region one{b, room_of(first), 1};
  Region two{b, room_of(second), 2};
};

TEST_F(Clients, AWriteAndAReadTakeSeveralRangesAndEndOnce) {
  std::array<std::uint32_t, 4> words{10, 20, 30, 40};
  const std::array local{iovec{words.data(), 6}, iovec{reinterpret_cast<char*>(words.data()) + 6, 10}};
  const std::array remote{fi_rma_iov{12, 4, 1}, fi_rma_iov{0, 8, 2}, fi_rma_iov{0, 4, 1}};
  const fi_msg_rma message{local.data(), nullptr, 2, to_b, remote.data(), 3, this, 77};
  check(fi_writemsg(a.ep, &message, FI_INJECT | FI_REMOTE_CQ_DATA));
  words = {};
  const fi_cq_err_entry written = a.next(b);
  EXPECT_EQ(std::tuple(written.err, written.op_context, written.flags),
            std::tuple(0, this, FI_RMA | FI_WRITE));
  EXPECT_EQ(b.next(a).data, 77U);
  EXPECT_THAT(first, ElementsAre(40, 2, 3, 10));
  EXPECT_THAT(second, ElementsAre(20, 30, 7, 8));
  check(fi_readmsg(a.ep, &message, 0));
  const fi_cq_err_entry read = a.next(b);
  EXPECT_EQ(std::tuple(read.err, read.op_context, read.len), std::tuple(0, this, 16U));
  EXPECT_THAT(words, ElementsAre(10, 20, 30, 40));
  expect_nothing_more();
}

TEST_F(Clients, ARangeThatIsRefusedFailsTheWholeOnceAndGivesNoNotice) {
  std::array<std::uint32_t, 3> words{};
  const iovec local{words.data(), sizeof words};
  const std::array remote{fi_rma_iov{0, 4, 1}, fi_rma_iov{0, 4, 99}, fi_rma_iov{0, 4, 2}};
  const fi_msg_rma message{&local, nullptr, 1, to_b, remote.data(), 3, this, 77};
  check(fi_writemsg(a.ep, &message, FI_REMOTE_CQ_DATA));
  const fi_cq_err_entry entry = a.next(b);
  EXPECT_EQ(std::pair(entry.err, entry.op_context), std::pair(FI_EKEYREJECTED, static_cast<void*>(this)));
  expect_nothing_more();
  fi_cq_tagged_entry notice{};
  EXPECT_EQ(fi_cq_read(b.cq, &notice, 1), -FI_EAGAIN);
}

TEST_F(Clients, SeveralRangesAreTakenWholeOrRefusedWholeByAFullQueue) {
  const std::array<std::uint32_t, 3> ones{1, 1, 1};
  const fi_ioc local{const_cast<std::uint32_t*>(ones.data()), 3};
  const std::array remote{fi_rma_ioc{0, 1, 1}, fi_rma_ioc{4, 1, 1}, fi_rma_ioc{0, 1, 2}};
  const fi_msg_atomic message{&local, nullptr, 1, to_b, remote.data(), 3, FI_UINT32, FI_SUM, this, 0};
  std::uint32_t taken = 0;
  ssize_t error = 0;
  while ((error = fi_atomicmsg(a.ep, &message, 0)) == 0) ++taken;  // The target does not poll.
  ASSERT_EQ(error, -FI_EAGAIN);
  for (std::uint32_t i = 0; i < taken; ++i) ASSERT_EQ(a.next(b).err, 0);
  EXPECT_THAT(first, ElementsAre(1 + taken, 2 + taken, 3, 4));
  EXPECT_THAT(second, ElementsAre(5 + taken, 6, 7, 8));
}

TEST_F(Clients, AnAtomicTakesSeveralRanges) {
  std::array<std::uint32_t, 3> operands{10, 20, 30};
  std::array<std::uint32_t, 3> old{};
  const fi_ioc local{operands.data(), 3};
  std::array results{fi_ioc{old.data(), 1}, fi_ioc{&old[1], 2}};
  std::array remote{fi_rma_ioc{8, 2, 2}, fi_rma_ioc{4, 1, 1}};
  const fi_msg_atomic message{&local, nullptr, 1, to_b, remote.data(), 2, FI_UINT32, FI_SUM, this, 0};
  check(fi_fetch_atomicmsg(a.ep, &message, results.data(), nullptr, 2, 0));
  EXPECT_EQ(a.next(b).op_context, this);
  EXPECT_THAT(old, ElementsAre(7, 8, 2));
  EXPECT_THAT(first, ElementsAre(1, 32, 3, 4));
  EXPECT_THAT(second, ElementsAre(5, 6, 17, 28));
  expect_nothing_more();
  remote[1].count = 2;
  EXPECT_EQ(fi_atomicmsg(a.ep, &message, 0), -FI_EINVAL);
}

TEST_F(Clients, CountersMayBeBoundAfterEnabling) {
  for (auto [port, counter, flag] :
       {std::tuple(&a, &a.sends, FI_SEND | FI_WRITE), {&b, &b.remote_writes, FI_REMOTE_WRITE}}) {
    check(fi_cntr_open(port->domain, nullptr, counter, nullptr));
    check(fi_ep_bind(port->ep, &(*counter)->fid, flag));
  }
  check(fi_inject(a.ep, nullptr, 0, to_b));
  check(fi_write(a.ep, first.data(), 4, nullptr, to_b, 0, 2, nullptr));
  EXPECT_EQ(a.next(b).err, 0);
  EXPECT_EQ(fi_cntr_read(b.remote_writes), 1U);
  const iovec local{first.data(), 8};
  const std::array remote{fi_rma_iov{0, 4, 2}, fi_rma_iov{8, 4, 2}};
  const fi_msg_rma message{&local, nullptr, 1, to_b, remote.data(), 2, nullptr, 0};
  check(fi_writemsg(a.ep, &message, 0));
  EXPECT_EQ(a.next(b).err, 0);
  EXPECT_EQ(fi_cntr_read(a.sends), 3U);
}

TEST_F(Clients, ARawKeyMapsToTheKey) {
  std::array<std::uint8_t, 16> raw{};
  std::uint64_t base = 1;
  std::size_t size = 0;
  EXPECT_EQ(fi_mr_raw_attr(two.mr, &base, raw.data(), &size, 0), -FI_ETOOSMALL);
  check(fi_mr_raw_attr(two.mr, &base, raw.data(), &size, 0));
  std::uint64_t key = 0;
  check(fi_mr_map_raw(a.domain, base, raw.data(), size, &key, 0));
  std::uint32_t word = 0;
  check(fi_read(a.ep, &word, sizeof word, nullptr, to_b, base, key, nullptr));
  EXPECT_EQ(a.next(b).err, 0);
  EXPECT_EQ(word, 5U);
  EXPECT_EQ(fi_mr_unmap_key(a.domain, key), 0);
}

TEST_F(Clients, EndpointsShareATransmitContext) {
  const Info hints = hints_for(one_sided.caps);
  hints->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
  const Info info = answer_to(*hints);
  ASSERT_NE(info, nullptr);
  fid_stx* shared = nullptr;
  check(fi_stx_context(a.domain, nullptr, &shared, nullptr));
  std::array<fid_ep*, 2> sharers{};
  for (std::size_t i = 0; i < sharers.size(); ++i) {
    check(fi_endpoint(a.domain, info.get(), &sharers[i], nullptr));
    check(fi_ep_bind(sharers[i], &a.av->fid, 0));
    if (i == 0) check(fi_ep_bind(sharers[i], &shared->fid, 0));
    check(fi_ep_bind(sharers[i], &a.cq->fid, FI_TRANSMIT));
    check(fi_enable(sharers[i]));
    if (i == 1) check(fi_ep_bind(sharers[i], &shared->fid, 0));  // As Sandia OpenSHMEM does.
    check(fi_write(sharers[i], &first[i], 4, nullptr, to_b, 4 * i, 2, nullptr));
    EXPECT_EQ(a.next(b).err, 0);
  }
  EXPECT_THAT(second, ElementsAre(1, 2, 7, 8));
  EXPECT_EQ(fi_close(&shared->fid), 0);
  for (fid_ep* each : sharers) EXPECT_EQ(fi_close(&each->fid), 0);
}

TEST_F(Clients, OptionsGiveTheLimitsAndRefuseWhatCannotBeDone) {
  const auto set = [&](int option, auto value) {
    return fi_setopt(&a.ep->fid, FI_OPT_ENDPOINT, option, &value, sizeof value);
  };
  constexpr int inject_rma_size = fi2::opt_max_msg_size + 6;
  std::size_t value = 0;
  std::size_t size = sizeof value;
  check(fi_getopt(&a.ep->fid, FI_OPT_ENDPOINT, inject_rma_size, &value, &size));
  EXPECT_EQ(value, a.info->tx_attr->inject_size);
  EXPECT_EQ(set(inject_rma_size, value + 1), -FI_EINVAL);
  EXPECT_EQ(set(fi2::opt_max_msg_size, std::size_t{8192}), 0);
  EXPECT_EQ(set(fi2::opt_cuda_api_permitted, false), 0);
  EXPECT_EQ(set(fi2::opt_shared_memory_permitted, false), -FI_EOPNOTSUPP);
  EXPECT_EQ(set(FI_OPT_FI_HMEM_P2P, int{FI_HMEM_P2P_REQUIRED}), -FI_EOPNOTSUPP);
  EXPECT_EQ(set(FI_OPT_FI_HMEM_P2P, int{FI_HMEM_P2P_DISABLED}), 0);
}

TEST_F(Clients, TheHintsOfAwsOfiNcclsSendAndReceiveProtocolAreAccepted) {
  for (const int progress : {int{FI_PROGRESS_UNSPEC}, fi2::progress_control_unified}) {
    const Info hints = hints_for(FI_LOCAL_COMM | FI_REMOTE_COMM | FI_TAGGED | FI_MSG);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    fi_domain_attr& domain = *hints->domain_attr;
    domain.mr_mode = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    domain.mr_key_size = 2;
    domain.threading = FI_THREAD_SAFE;
    domain.control_progress = domain.data_progress = static_cast<fi_progress>(progress);
    const Port port(answer_to(*hints), {});
    EXPECT_LE(port.info->src_addrlen, 48U);
  }
}

}  // namespace
}  // namespace sennit::test
