// Whatever fi_getinfo advertises is tried here, and a capability without a trial fails the test.

#include <poll.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "support/fabric.hpp"
#include "support/network.hpp"

namespace sennit::test {
namespace {

/// Two endpoints of one info. `b` exposes `word`.
struct Trial {
  explicit Trial(const fi_info& info)
      : a(copy(info), {.counters = true}), b(copy(info), {.counters = true}) {}
  static Info copy(const fi_info& info) { return {fi_dupinfo(&info), fi_freeinfo}; }

  /// `post` sends from `a` what `receive` takes into `word`.
  fi_cq_err_entry message(ssize_t received, ssize_t sent) {
    check(received);
    check(sent);
    EXPECT_EQ(a.next(b).err, 0);
    const fi_cq_err_entry entry = b.next(a);
    EXPECT_EQ(std::pair(entry.err, word), std::pair(0, value));
    return entry;
  }
  ssize_t receive(fi_addr_t from = FI_ADDR_UNSPEC) { return fi_recv(b.ep, &word, 8, nullptr, from, nullptr); }
  ssize_t send() { return fi_send(a.ep, &value, 8, nullptr, to_b, nullptr); }
  void done(ssize_t posted) const {
    check(posted);
    EXPECT_EQ(a.next(b).err, 0);
  }

  Port a;
  Port b;
  fi_addr_t to_b = a.insert(b);
  fi_addr_t to_a = b.insert(a);
  std::uint64_t value = 5;
  std::uint64_t word = 2;
  Region region{b, room_of(word), 9};
  std::uint64_t key = fi_mr_key(region.mr);
  std::uint64_t at =
      b.info->domain_attr->mr_mode == fi1::mr_basic ? reinterpret_cast<std::uintptr_t>(&word) : 0;
};

void send_over(const char* link, const fi_info& info) {
  setenv("SENNIT_LINKS", link, 1);
  Trial it(info);
  unsetenv("SENNIT_LINKS");
  it.message(it.receive(), it.send());
}

const std::map<std::uint64_t, void (*)(Trial&)> trials{
    {FI_MSG | FI_SEND | FI_RECV, [](Trial& it) { it.message(it.receive(), it.send()); }},
    {FI_LOCAL_COMM, [](Trial& it) { send_over("shm", *it.a.info); }},
    {FI_REMOTE_COMM, [](Trial& it) { send_over("tcp", *it.a.info); }},
    {FI_TAGGED,
     [](Trial& it) {
       const ssize_t received = fi_trecv(it.b.ep, &it.word, 8, nullptr, FI_ADDR_UNSPEC, 4, 3, nullptr);
       EXPECT_EQ(it.message(received, fi_tsend(it.a.ep, &it.value, 8, nullptr, it.to_b, 7, nullptr)).tag, 7U);
     }},
    {FI_REMOTE_CQ_DATA,
     [](Trial& it) {
       EXPECT_EQ(
           it.message(it.receive(), fi_senddata(it.a.ep, &it.value, 8, nullptr, ~0ULL, it.to_b, nullptr))
               .data,
           ~0ULL);
     }},
    {FI_DIRECTED_RECV,
     [](Trial& it) {
       check(fi_recv(it.b.ep, nullptr, 0, nullptr, it.b.insert(it.b), nullptr));
       it.message(it.receive(it.to_a), it.send());
     }},
    {FI_MULTI_RECV,
     [](Trial& it) {
       const iovec buffer{&it.word, 8};
       const fi_msg message{&buffer, nullptr, 1, FI_ADDR_UNSPEC, nullptr, 0};
       EXPECT_NE(it.message(fi_recvmsg(it.b.ep, &message, FI_MULTI_RECV), it.send()).flags & FI_MULTI_RECV,
                 0U);
     }},
    {FI_SOURCE,
     [](Trial& it) {
       check(it.receive());
       it.done(it.send());
       fi_cq_tagged_entry entry{};
       fi_addr_t source = FI_ADDR_NOTAVAIL;
       EXPECT_EQ(fi_cq_sreadfrom(it.b.cq, &entry, 1, &source, nullptr, patience / 1ms), 1);
       EXPECT_EQ(source, it.to_a);
     }},
    {FI_SOURCE_ERR,
     [](Trial& it) {
       check(fi_av_remove(it.b.av, &it.to_a, 1, 0));
       check(it.receive());
       it.done(it.send());
       const fi_cq_err_entry entry = it.b.next(it.a);
       ASSERT_EQ(std::tuple(entry.err, entry.len, it.word), std::tuple(FI_EADDRNOTAVAIL, 8U, it.value));
       ASSERT_EQ(fi_av_insert(it.b.av, entry.err_data, 1, &it.to_a, 0, nullptr), 1);
       check(fi_inject(it.b.ep, nullptr, 0, it.to_a));
       it.done(fi_recv(it.a.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr));
     }},
    {FI_RMA | FI_WRITE | FI_REMOTE_WRITE,
     [](Trial& it) {
       it.done(fi_write(it.a.ep, &it.value, 8, nullptr, it.to_b, it.at, it.key, nullptr));
       EXPECT_EQ(it.word, 5U);
     }},
    {FI_RMA | FI_READ | FI_REMOTE_READ,
     [](Trial& it) {
       it.done(fi_read(it.a.ep, &it.value, 8, nullptr, it.to_b, it.at, it.key, nullptr));
       EXPECT_EQ(it.value, 2U);
     }},
    {FI_ATOMIC,
     [](Trial& it) {
       std::uint64_t old = 0;
       it.done(fi_fetch_atomic(it.a.ep, &it.value, 1, nullptr, &old, nullptr, it.to_b, it.at, it.key,
                               FI_UINT64, FI_SUM, nullptr));
       EXPECT_EQ(std::pair(old, it.word), std::pair(2UL, 7UL));
     }},
    {FI_FENCE,
     [](Trial& it) {
       Buffer memory = pattern(4 << 20);
       Buffer copy(memory.size());
       const Region large(it.b, memory, 10);
       const std::uint64_t start = it.at != 0 ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0;
       const iovec last{&it.value, 8};
       const fi_rma_iov end{start + memory.size() - 8, 8, fi_mr_key(large.mr)};
       const fi_msg_rma write{&last, nullptr, 1, it.to_b, &end, 1, nullptr, 0};
       check(fi_read(it.a.ep, copy.data(), copy.size(), nullptr, it.to_b, start, end.key, nullptr));
       it.done(fi_writemsg(it.a.ep, &write, FI_FENCE));
       it.done(0);
       EXPECT_TRUE(same(copy, pattern(copy.size())));
       EXPECT_TRUE(same(Bytes(memory).last(8), bytes_of(it.value)));
     }},
    {FI_RMA_EVENT, [](Trial& it) {
       fid_cntr* counter = nullptr;
       check(fi_cntr_open(it.b.domain, nullptr, &counter, nullptr));
       {
         const Region counted(it.b, room_of(it.word), 11);
         check(fi_mr_bind(counted.mr, &counter->fid, FI_REMOTE_WRITE));
         it.done(fi_write(it.a.ep, &it.value, 8, nullptr, it.to_b, it.at, it.key, nullptr));
         check(fi_inject_write(it.a.ep, &it.value, 8, it.to_b, it.at, fi_mr_key(counted.mr)));
         EXPECT_EQ(fi_cntr_wait(counter, 1, patience / 1ms), 0);
         EXPECT_EQ(std::pair(fi_cntr_read(counter), fi_cntr_read(it.b.remote_writes)), std::pair(1UL, 2UL));
         std::uint64_t old = 0;
         it.done(fi_fetch_atomic(it.a.ep, &it.value, 1, nullptr, &old, nullptr, it.to_b, it.at,
                                 fi_mr_key(counted.mr), FI_UINT64, FI_SUM, nullptr));
         EXPECT_EQ(fi_cntr_read(counter), 2U);
       }
       EXPECT_EQ(fi_close(&counter->fid), 0);
     }}};

class Capabilities : public testing::TestWithParam<void (*)(fi_info&)> {};
INSTANTIATE_TEST_SUITE_P(, Capabilities,
                         testing::Values(
                             +[](fi_info&) {},
                             +[](fi_info& hints) {
                               hints.caps = answer_to(hints)->caps | FI_SOURCE_ERR | FI_REMOTE_CQ_DATA;
                             },
                             +[](fi_info& hints) { hints.domain_attr->mr_mode = fi1::mr_basic; },
                             +[](fi_info& hints) { hints.domain_attr->av_type = FI_AV_MAP; },
                             +[](fi_info& hints) { hints.domain_attr->threading = FI_THREAD_SAFE; },
                             +[](fi_info& hints) { hints.domain_attr->data_progress = FI_PROGRESS_AUTO; }));

TEST_P(Capabilities, EveryOneOfEveryEntryWorks) {
  const Info hints = hints_for(0);
  GetParam()(*hints);
  const Info entries = answer_to(*hints);
  ASSERT_NE(entries, nullptr);
  for (const fi_info* entry = entries.get(); entry != nullptr; entry = entry->next) {
    std::uint64_t untried =
        entry->caps | entry->tx_attr->caps | entry->rx_attr->caps | entry->domain_attr->caps;
    for (const auto& [caps, trial] : trials) {
      if ((entry->caps & caps) != caps) continue;
      SCOPED_TRACE(fi_tostr(&caps, FI_TYPE_CAPS));
      Trial fresh(*entry);
      trial(fresh);
      untried &= ~caps;
    }
    EXPECT_EQ(untried, 0U) << fi_tostr(&untried, FI_TYPE_CAPS);
  }
}

TEST(NodeAndService, NameAServerToItsClients) {
  const std::string service = free_port().substr(std::strlen("127.0.0.1:"));
  const auto open = [&](std::uint64_t flags) {
    fi_info* info = nullptr;
    check(fi_getinfo(api, "localhost", service.c_str(), flags, hints_for(FI_MSG).get(), &info));
    return Port({info, fi_freeinfo}, {});
  };
  const Port server = open(FI_SOURCE);
  const Port client = open(0);
  std::array<fi_addr_t, 2> names{};
  ASSERT_EQ(fi_av_insert(client.av, client.info->dest_addr, 1, &names[0], 0, nullptr), 1);
  ASSERT_EQ(fi_av_insertsvc(client.av, "127.0.0.1", service.c_str(), &names[1], 0, nullptr), 1);
  for (const fi_addr_t name : names) {
    fi_addr_t heard = FI_ADDR_NOTAVAIL;
    check(fi_recv(server.ep, &heard, sizeof heard, nullptr, FI_ADDR_UNSPEC, nullptr));
    check(fi_inject(client.ep, &name, sizeof name, name));
    EXPECT_EQ(server.next(client).err, 0);
    EXPECT_EQ(heard, name);
  }
}

Port listening_at(const std::string& where) {
  fi_info* info = nullptr;
  check(fi_getinfo(api, where.c_str(), nullptr, FI_SOURCE, hints_for(FI_MSG | FI_SOURCE).get(), &info));
  return {{info, fi_freeinfo}, {}};
}

TEST(NodeAndService, NameTheSourceOfAMessageAndOutliveARestart) {
  const std::array ports{free_port(), free_port()};
  const Port steady = listening_at(ports[0]);
  fi_addr_t to_other = 0;
  fi_addr_t to_steady = 0;
  ASSERT_EQ(fi_av_insertsvc(steady.av, ports[1].c_str(), nullptr, &to_other, 0, nullptr), 1);
  for (int life = 0; life < 2; ++life) {
    {
      const Port other = listening_at(ports[1]);
      ASSERT_EQ(fi_av_insertsvc(other.av, ports[0].c_str(), nullptr, &to_steady, 0, nullptr), 1);
      // The other speaks first, and so is a peer before it is found at its port.
      for (const auto& [from, to, peer] :
           {std::tuple(&other, &steady, to_steady), {&steady, &other, to_other}}) {
        check(fi_recv(to->ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr));
        check(fi_inject(from->ep, nullptr, 0, peer));
        EXPECT_EQ(to->next(*from).err, 0);
      }
      check(fi_recv(steady.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr));
      check(fi_inject(other.ep, nullptr, 0, to_steady));
      fi_cq_tagged_entry entry{};
      fi_addr_t source = FI_ADDR_NOTAVAIL;
      ASSERT_EQ(fi_cq_sreadfrom(steady.cq, &entry, 1, &source, nullptr, patience / 1ms), 1);
      EXPECT_EQ(source, to_other);
    }
    fi_cq_read(steady.cq, nullptr, 0);
    EXPECT_EQ(fi_inject(steady.ep, nullptr, 0, to_other), -FI_ESHUTDOWN);
  }
}

TEST(Cancel, EndsASendThatNobodyReceives) {
  Trial it(*answer_to(*hints_for(0)));
  Buffer message(never_eager);
  check(fi_send(it.a.ep, message.data(), message.size(), nullptr, it.to_b, &message));
  check(fi_cancel(&it.a.ep->fid, &message));
  const fi_cq_err_entry entry = it.a.next(it.b);
  EXPECT_EQ(std::pair(entry.err, entry.op_context), std::pair(FI_ECANCELED, static_cast<void*>(&message)));
}

TEST(AddressVector, FindsASourceAfterOneOfItsEntriesIsRemoved) {
  Trial it(*answer_to(*hints_for(0)));
  const fi_addr_t second = it.b.insert(it.a);
  check(fi_av_remove(it.b.av, &it.to_a, 1, 0));
  std::array<std::byte, Address::size> name{};
  std::size_t size = name.size();
  EXPECT_EQ(fi_av_lookup(it.b.av, it.to_a, name.data(), &size), -FI_EINVAL);
  EXPECT_EQ(it.b.insert(it.b), std::exchange(it.to_a, second));
  trials.at(FI_SOURCE)(it);
}

TEST(AddressVector, HoldsAMillionAddressesInUnder64Megabytes) {
  Trial it(*answer_to(*hints_for(0)));
  constexpr std::size_t count = 1'000'000;
  const Buffer addresses = made_up_addresses(Node().address(), count);
  const auto before = std::pair(heap_bytes(), entries_of("/proc/self/fd"));
  ASSERT_EQ(fi_av_insert(it.a.av, addresses.data(), count, nullptr, 0, nullptr), int{count});
  EXPECT_LT(heap_bytes(), before.first + 64'000'000);
  EXPECT_EQ(entries_of("/proc/self/fd"), before.second);
  std::array<std::byte, Address::size> last{};
  std::size_t size = last.size();
  check(fi_av_lookup(it.a.av, count, last.data(), &size));
  EXPECT_TRUE(same(last, Bytes(addresses).last(size)));
  it.to_b = it.a.insert(it.b);
  it.message(it.receive(), it.send());
}

TEST(EventQueue, GivesBackWhatIsWrittenAndWakesItsDescriptor) {
  const Port port;
  fi_eq_attr attributes{};
  attributes.flags = FI_WRITE;
  attributes.wait_obj = FI_WAIT_FD;
  fid_eq* queue = nullptr;
  check(fi_eq_open(port.fabric, &attributes, &queue, nullptr));
  pollfd ready{-1, POLLIN, 0};
  check(fi_control(&queue->fid, FI_GETWAIT, &ready.fd));
  fi_eq_entry entry{.fid = nullptr, .context = nullptr, .data = 8};
  std::uint32_t kind = 0;
  check(fi_eq_write(queue, FI_MR_COMPLETE, &entry, sizeof entry, 0));
  entry = {};
  EXPECT_EQ(poll(&ready, 1, 0), 1);
  EXPECT_EQ(fi_eq_read(queue, &kind, &entry, sizeof entry, FI_PEEK), ssize_t{sizeof entry});
  EXPECT_EQ(fi_eq_sread(queue, &kind, &entry, sizeof entry, -1, 0), ssize_t{sizeof entry});
  EXPECT_EQ(std::pair(kind, entry.data), std::pair(std::uint32_t{FI_MR_COMPLETE}, 8UL));
  EXPECT_EQ(poll(&ready, 1, 0), 0);
  EXPECT_EQ(fi_eq_sread(queue, &kind, &entry, sizeof entry, 1, 0), -FI_EAGAIN);
  EXPECT_EQ(fi_close(&queue->fid), 0);
}

}  // namespace
}  // namespace sennit::test
