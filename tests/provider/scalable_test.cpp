// Scalable endpoints.

#include <rdma/fi_rma.h>

#include <thread>

#include "support/fabric.hpp"

namespace sennit::test {
namespace {

constexpr int context_bits = 3;

/// Its transmit and receive contexts each have a queue.
struct Scalable {
  static constexpr std::size_t count = 3;

  explicit Scalable(const Port& port) {
    fi_av_attr table{};
    table.rx_ctx_bits = context_bits;
    check(fi_av_open(port.domain, &table, &av, nullptr));
    const Info hints = hints_for(FI_MSG | FI_RMA | FI_NAMED_RX_CTX | FI_DIRECTED_RECV);
    hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = count + 1;  // The last is never opened.
    check(fi_scalable_ep(port.domain, answer_to(*hints).get(), &whole, nullptr));
    check(fi_scalable_ep_bind(whole, &av->fid, 0));
    for (std::size_t i = 0; i < 2 * count; ++i) {
      const int number = static_cast<int>(i % count);
      check(i < count ? fi_tx_context(whole, number, nullptr, &contexts[i], nullptr)
                      : fi_rx_context(whole, number, nullptr, &contexts[i], nullptr));
      fi_cq_attr queue{};
      queue.format = FI_CQ_FORMAT_TAGGED;
      check(fi_cq_open(port.domain, &queue, &queues[i], nullptr));
      check(fi_ep_bind(contexts[i], &queues[i]->fid, i < count ? FI_TRANSMIT : FI_RECV));
      check(fi_enable(contexts[i]));
    }
    check(fi_enable(whole));
  }
  Scalable(const Scalable&) = delete;
  Scalable& operator=(const Scalable&) = delete;
  ~Scalable() {
    EXPECT_EQ(fi_close(&whole->fid), -FI_EBUSY);
    for (fid_ep* each : contexts) EXPECT_EQ(fi_close(&each->fid), 0);
    for (fid_cq* each : queues) EXPECT_EQ(fi_close(&each->fid), 0);
    EXPECT_EQ(fi_close(&whole->fid), 0);
    EXPECT_EQ(fi_close(&av->fid), 0);
  }

  fi_addr_t insert(fid_ep* other) const {
    std::array<char, 48> name{};
    std::size_t size = name.size();
    check(fi_getname(&other->fid, name.data(), &size));
    fi_addr_t index = FI_ADDR_NOTAVAIL;
    check(fi_av_insert(av, name.data(), 1, &index, 0, nullptr));
    return index;
  }

  fid_av* av = nullptr;
  fid_ep* whole = nullptr;
  std::array<fid_ep*, 2 * count> contexts{};  ///< Those that transmit come first.
  std::array<fid_cq*, 2 * count> queues{};
};

class ScalableEndpoints : public testing::Test {
 protected:
  Port one{{.caps = FI_MSG | FI_RMA}};
  Port two{{.caps = FI_MSG | FI_RMA}};
  Scalable a{one};
  Scalable b{two};
  fi_addr_t to_b = a.insert(b.whole);
  fi_addr_t to_a = b.insert(a.whole);
};

TEST_F(ScalableEndpoints, EachTransmitContextReachesEachReceiveContext) {
  for (std::size_t i = 0; i < Scalable::count * Scalable::count; ++i) {
    const std::size_t from = i / Scalable::count;
    const std::size_t to = i % Scalable::count;
    std::size_t word = SIZE_MAX;
    check(fi_recv(b.contexts[Scalable::count + to], &word, sizeof word, nullptr,
                  fi_rx_addr(to_a, static_cast<int>(from), context_bits), &word));
    check(fi_send(a.contexts[from], &i, sizeof i, nullptr,
                  fi_rx_addr(to_b, static_cast<int>(to), context_bits), &i));
    EXPECT_EQ(one.next(two, a.queues[from]).op_context, &i);
    EXPECT_EQ(two.next(one, b.queues[Scalable::count + to]).op_context, &word);
    EXPECT_EQ(word, i);
  }
}

TEST_F(ScalableEndpoints, AContextThatIsNotThereIsRefusedAndGivesNoCompletion) {
  const Port plain(answer_to(*hints_for(FI_MSG | FI_RMA)), {});
  std::atomic<bool> done = false;
  std::thread serving([&] {
    while (!done) fi_cq_read(plain.cq, nullptr, 0);
  });
  for (const fi_addr_t to :
       {fi_rx_addr(to_b, 7, context_bits), fi_rx_addr(a.insert(plain.ep), 1, context_bits)}) {
    ssize_t result = -FI_EAGAIN;
    while (result == -FI_EAGAIN) result = fi_inject(a.contexts[1], nullptr, 0, to);
    EXPECT_EQ(result, -FI_EINVAL);
  }
  done = true;
  serving.join();
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_read(a.queues[1], &entry, 1), -FI_EAGAIN);
  fid_ep* beyond = nullptr;
  EXPECT_EQ(fi_tx_context(a.whole, Scalable::count + 1, nullptr, &beyond, nullptr), -FI_EINVAL);
}

}  // namespace
}  // namespace sennit::test
