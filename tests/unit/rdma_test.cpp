// The parts of rc and ud that need no device.

#include <gmock/gmock.h>

#include <deque>
#include <fstream>
#include <random>

#include "link/locality.hpp"
#include "link/verbs/ports.hpp"
#include "link/verbs/rc/rc_credit.hpp"

namespace sennit::detail::verbs {
namespace {

/// One direction of a connection, and the end that sends on it.
struct Half {
  explicit Half(std::uint32_t& pool) : credit(pool) {}
  RcCredit credit;
  std::deque<std::pair<std::uint32_t, bool>> wire;
};

TEST(RcCredit, NeverLetsMorePacketsFlyThanThereAreBuffersAndNeverRunsDry) {
  constexpr std::uint32_t pooled = 96;
  constexpr std::size_t peers = 6;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    std::array<std::uint32_t, peers + 1> pools{};
    pools.fill(pooled);
    std::deque<Half> halves;  // The even ones are one endpoint's.
    for (std::size_t i = 0; i < 2 * peers; ++i) halves.emplace_back(pools[i % 2 == 0 ? peers : i / 2]);
    const auto deliver = [&](std::size_t i) {
      ASSERT_TRUE(halves[i ^ 1].credit.receive(halves[i].wire.front().first, halves[i].wire.front().second));
      halves[i].wire.pop_front();
    };
    const auto grant = [&](Half& half, bool open) {
      if (const auto word = half.credit.grant(open)) half.wire.emplace_back(*word, false);
    };
    for (int step = 0; step < 20'000 && !HasFailure(); ++step) {
      const std::size_t i = random() % halves.size();
      Half& half = halves[i];
      const bool open = random() % 8 != 0;
      const auto action = random() % 64;
      if (action < 20 + seed % 20 && half.credit.available() > 0)
        half.wire.emplace_back(half.credit.spend(open), true);
      if (action == 0 && half.credit.has_surplus()) half.wire.emplace_back(half.credit.waive(open), false);
      if (action >= 40 && !half.wire.empty()) deliver(i);
      if (action % 3 == 0) grant(half, open);
      std::size_t inbound = 0;
      for (std::size_t from = 1; from < halves.size(); from += 2) inbound += halves[from].wire.size();
      ASSERT_LE(pools[peers], pooled);
      ASSERT_LE(inbound, peers * RcCredit::buffers + pooled - pools[peers]);
    }
    for (std::size_t i = 0; i < 4 * halves.size(); ++i) {
      grant(halves[i % halves.size()], true);
      while (!halves[i % halves.size()].wire.empty() && !HasFailure()) deliver(i % halves.size());
    }
    for (const Half& half : halves) ASSERT_GT(half.credit.available(), 0U);
  }
}

TEST(RcCredit, RefusesAPacketThatHadNone) {
  std::uint32_t pool = 0;
  EXPECT_FALSE(RcCredit(pool).receive(RcCredit::least_window + 1 + (RcCredit::least_window << 12), true));
}

ibv_gid_entry gid(std::uint32_t index, const char* ip, ibv_gid_type type) {
  return {std::bit_cast<ibv_gid>(*Ip::parse(ip)), index, 1, type, 0};
}

Port roce(const char* device, std::uint8_t speed) {
  Port port{device, 1, {}, {}, {0xffff}};
  port.attributes.state = IBV_PORT_ACTIVE;
  port.attributes.link_layer = IBV_LINK_LAYER_ETHERNET;
  port.attributes.active_mtu = IBV_MTU_4096;
  port.attributes.active_width = 2;
  port.attributes.active_speed = speed;
  port.gids = {gid(0, "fe80::1", IBV_GID_TYPE_ROCE_V1), gid(1, "fe80::1", IBV_GID_TYPE_ROCE_V2),
               gid(2, "192.0.2.1", IBV_GID_TYPE_ROCE_V1), gid(3, "192.0.2.1", IBV_GID_TYPE_ROCE_V2)};
  return port;
}

Port infiniband(const char* device, std::uint16_t lid) {
  Port port = roce(device, 1);
  port.attributes.link_layer = IBV_LINK_LAYER_INFINIBAND;
  port.attributes.lid = lid;
  port.gids = {gid(0, "fe80::2", IBV_GID_TYPE_IB)};
  return port;
}

Result<Choice> choose(const std::vector<Port>& ports,
                      const std::map<std::string, std::string>& settings = {}) {
  const auto chosen = choose_ports(ports, read_settings(settings).value());
  return chosen ? Result<Choice>(chosen->front()) : chosen.status();
}

TEST(RdmaPorts, TheChoiceIsInfiniBandThenTheFastestThenRoceV2OverIpv4) {
  Port down = infiniband("down", 1);
  down.attributes.state = IBV_PORT_DOWN;
  EXPECT_EQ(choose({down}).status(), Errc::not_found);
  EXPECT_EQ(choose({down, roce("a", 4), roce("b", 32)})->description, "b:1, RoCE v2 192.0.2.1, MTU 4096");
  EXPECT_EQ(choose({roce("a", 32), infiniband("b", 7)})->description, "b:1, InfiniBand LID 7, MTU 4096");
}

TEST(RdmaPorts, OfThoseThatAreAsFastTheNearestComesFirstAndAListLimitsThem) {
  std::vector ports{roce("a", 32), roce("b", 32), roce("c", 4)};
  ports[0].distance = 32;
  ports[1].distance = 12;
  const auto order = [&](const char* devices) {
    std::string names;
    const auto chosen = choose_ports(ports, read_settings({{"SENNIT_RDMA_DEVICE", devices}}).value());
    for (const Choice& each : chosen.value()) names += each.device;
    return names;
  };
  EXPECT_EQ(order("auto"), "bac");
  for (const char* list : {"c,a", " A:1, c\n", "a c:1", "[\"a\"; 'c']"}) EXPECT_EQ(order(list), "ac") << list;
}

TEST(RdmaPorts, AProposalIsAnsweredInItsSubnetAndThenByTheNamesake) {
  std::vector ports{roce("a", 32), roce("b", 32), roce("c", 32), infiniband("d", 1), roce("e", 32)};
  ports[4].gids = {gid(0, "198.51.100.1", IBV_GID_TYPE_ROCE_V2)};
  const std::vector<Choice> own = choose_ports(ports, read_settings({}).value()).value();
  const auto order = [&](Port theirs) {
    std::string names;
    for (const std::size_t place : match_ports(own, Proposer::of(*choose({std::move(theirs)}), false)))
      names += own[place].device;
    return names;
  };
  EXPECT_EQ(order(ports[2]), "acbe");
  EXPECT_EQ(order(ports[4]), "eabc");
  EXPECT_EQ(order(ports[3]), "d");
}

class Sysfs : public testing::Test {
 protected:
  ~Sysfs() override { remove_all(root); }

  void write(const std::filesystem::path& file, const char* text) const {
    create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  }

  const std::filesystem::path root = testing::TempDir() + "sennit-sysfs-" + std::to_string(getpid());
};

TEST_F(Sysfs, GivesTheDistanceFromANicToTheNearestCpuThatMayBeUsed) {
  write("nic/numa_node", "1");
  write("online", "0-1,8");
  write("node1/distance", "12 10 32");
  write("node0/cpulist", "0-3,16-19");
  write("node1/cpulist", "4-7");
  write("node8/cpulist", "8");
  cpu_set_t cpus{};
  for (const auto& [cpu, distance] : {std::pair(8U, 32), std::pair(17U, 12), std::pair(7U, 10)}) {
    CPU_SET(cpu, &cpus);
    EXPECT_EQ(numa_distance(root / "nic", cpus, root), distance);
  }
  write("nic/numa_node", "-1");
  EXPECT_EQ(numa_distance(root / "nic", cpus, root), 0);
}

TEST_F(Sysfs, NamesTheProviderThatANicNeeds) {
  using testing::ElementsAre;
  const auto with_driver = [&](const char* driver) {
    remove_all(root);
    write("infiniband/nic0/device/vendor", "");
    std::filesystem::create_symlink(std::string("../../bus/pci/drivers/") + driver,
                                    root / "infiniband/nic0/device/driver");
    return providers_for_nics(root);
  };
  EXPECT_THAT(providers_for_nics(root), ElementsAre());
  EXPECT_THAT(with_driver("efa"), ElementsAre("efa"));
  EXPECT_THAT(with_driver("hfi1"), ElementsAre("opx", "psm2"));
  EXPECT_THAT(with_driver("mlx5_core"), ElementsAre());
  write("cxi/cxi0/uevent", "");
  EXPECT_THAT(providers_for_nics(root), ElementsAre("cxi"));
}

TEST(RdmaPorts, SettingsOverrideItOrSayWhatThereIs) {
  const std::vector ports{roce("mlx5_0", 4), roce("mlx5_1", 32)};
  EXPECT_EQ(
      choose(ports,
             {{"SENNIT_RDMA_DEVICE", " MLX5_0:1\n"}, {"SENNIT_RDMA_GID", "2"}, {"SENNIT_RDMA_MTU", "1k"}})
          ->description,
      "mlx5_0:1, RoCE v1 192.0.2.1, MTU 1024");
  EXPECT_THAT(choose(ports, {{"SENNIT_RDMA_DEVICE", "mlx5_0:2"}}).status().message(),
              testing::HasSubstr("mlx5_0:1, mlx5_1:1"));
  EXPECT_THAT(choose(ports, {{"SENNIT_RDMA_GID", "9"}}).status().message(),
              testing::HasSubstr("3 (RoCE v2 192.0.2.1)"));
}

TEST(RdmaPorts, InfiniBandIsRoutedByLidWithinASubnetAndNeverToRoce) {
  const Choice own = *choose({infiniband("a", 7)});
  PortAddress other = choose({infiniband("b", 9)})->address;
  EXPECT_EQ(std::pair(route(own, other)->dlid, route(own, other)->is_global),
            (std::pair<std::uint16_t, std::uint8_t>(9, 0)));
  ++other.gid.raw[7];
  EXPECT_EQ(route(own, other)->is_global, 1);
  EXPECT_EQ(route(own, choose({roce("c", 4)})->address).status(), Errc::peer_unreachable);
}

TEST(RdmaPorts, ThePartitionIsTheFirstWithFullMembershipOrTheOneThatIsNamed) {
  Port port = infiniband("a", 7);
  port.partitions = {0x7fff, 0x8000, 0x800b, 0x800c, 0};
  const Choice full = *choose({port});
  EXPECT_EQ(full.partition_index, 2);
  EXPECT_THAT(full.description, testing::EndsWith("partition key 0x800b"));
  for (const char* key : {"0x800C", " 0xc\n", "12"})
    EXPECT_EQ(choose({port}, {{"SENNIT_RDMA_PKEY", key}})->partition_index, 3) << key;
  EXPECT_THAT(choose({port}, {{"SENNIT_RDMA_PKEY", "0x8001"}}).status().message(),
              testing::EndsWith("are: 0x7fff, 0x800b, 0x800c"));

  const Choice limited = *choose({port}, {{"SENNIT_RDMA_PKEY", "0xffff"}});
  EXPECT_TRUE(route(limited, choose({infiniband("b", 9)})->address).ok());
  for (const Choice& other : {full, limited})
    EXPECT_THAT(route(limited, other.address).status().message(), testing::HasSubstr("SENNIT_RDMA_PKEY"));
  port.partitions = {0, 0x8000};
  EXPECT_EQ(choose({port}).status().message(), "a:1 is in no partition");
}

TEST(RdmaPorts, APortThatComesBackKeepsItsGidOrOneOfThatKind) {
  const Choice chosen = *choose({roce("a", 4)});
  const auto after = [&](std::vector<ibv_gid_entry> gids) {
    Port port = roce("a", 4);
    port.gids = std::move(gids);
    keep_gids_like(chosen, port);
    const Result<Choice> present = choose({port});
    return present ? present->gid_index : -1;
  };
  constexpr auto v2 = IBV_GID_TYPE_ROCE_V2;
  EXPECT_EQ(after({gid(1, "fe80::1", v2), gid(2, "192.0.2.1", IBV_GID_TYPE_ROCE_V1)}), -1);
  EXPECT_EQ(after({gid(1, "fe80::1", v2), gid(3, "192.0.2.9", v2)}), 3);
  EXPECT_EQ(after({gid(3, "192.0.2.9", v2), gid(5, "192.0.2.1", v2)}), 5);
}

TEST(RdmaPorts, ARouteHasTheServiceLevelAndTrafficClass) {
  const Choice own = *choose({roce("a", 4)}, {{"SENNIT_RDMA_SL", "3"}, {"SENNIT_RDMA_TC", "0x6a"}});
  EXPECT_EQ(route(own, own.address)->sl, 3);
  EXPECT_EQ(route(own, own.address)->grh.traffic_class, 106);
  for (const auto& [name, value] : std::map<std::string, std::string>{
           {"SENNIT_RDMA_SL", "16"}, {"SENNIT_RDMA_TC", "256"}, {"SENNIT_RDMA_PKEY", "0x18001"}})
    EXPECT_THAT(read_settings({{name, value}}).status().message(), testing::HasSubstr(name));
}

}  // namespace
}  // namespace sennit::detail::verbs
