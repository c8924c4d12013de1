#include <gmock/gmock.h>

#include "engine/peer/directory.hpp"
#include "link/hello.hpp"
#include "link/net/interfaces.hpp"
#include "support/data.hpp"

namespace sennit::detail {
namespace {

using testing::HasSubstr;

const std::string stored =
    "sennit://0203 2aa0 00020000 0807060504030201 110000000000000022000000 c0000201 "
    "20010db8000000000000000000000001";

TEST(Address, HasTheDocumentedLayout) {
  const Contact contact = Contact::of(Address::parse(stored).value());
  EXPECT_EQ(contact.links, Contact::has_shm | Contact::has_tcp);
  EXPECT_EQ(contact.place, 0x0102030405060708U);
  EXPECT_EQ(contact.incarnation, (Incarnation{0x11, 0x22}));
  EXPECT_EQ(contact.location(), "192.0.2.1:41002");
  EXPECT_EQ(contact.ips[1].to_string(), "[2001:db8::1]");
  std::string compact = stored;
  std::erase(compact, ' ');
  EXPECT_EQ(contact.address().to_string(), compact);
}

TEST(Address, HoldsFiveIpv4AddressesOrOneOfEachFamily) {
  const auto v4 = [](std::uint8_t last) { return Ip::v4({192, 0, 2, last}); };
  const Ip v6 = Ip::parse("2001:db8::1").value();
  const auto kept = [](const Ips& ips) { return Contact::of(Contact{.ips = ips}.address()).ips; };
  const Ips five{v4(1), v4(2), v4(3), v4(4), v4(5)};
  EXPECT_EQ(kept(five), five);
  EXPECT_EQ(kept({v6, v4(1), v4(2)}), (Ips{v6, v4(1)}));
  EXPECT_EQ(kept({v4(1), v4(2), v6, v4(3)}), (Ips{v4(1), v4(2), v4(3)}));
  EXPECT_EQ(kept({v6, Ip::loopback_v6()}), Ips{v6});
  EXPECT_EQ(kept({}), Ips{});
}

TEST(Address, SurvivesBeingPasted) {
  std::string shouted = "  " + stored + "\r\n";
  std::ranges::transform(shouted, shouted.begin(), toupper);
  EXPECT_EQ(Address::parse(shouted).value(), Address::parse(stored).value());
}

TEST(Address, ARefusalSaysWhatIsWrong) {
  const auto why = [](const std::string& text) {
    return std::string(Address::parse(text).status().message());
  };
  EXPECT_THAT(why("http://example"), HasSubstr("does not start with sennit://"));
  EXPECT_THAT(why(stored.substr(0, stored.size() - 3)), HasSubstr("has 93 digits, not 96"));
  EXPECT_THAT(why(stored + "."), HasSubstr(R"("." is not a hexadecimal digit)"));
  EXPECT_THAT(why("sennit://09" + stored.substr(11)),
              HasSubstr("has format 9 and this library reads format 2"));
  EXPECT_THAT(why("sennit://01" + std::string(126, '0')),
              HasSubstr("has format 1 and this library reads format 2"));
  EXPECT_THROW(Address::parse("").value(), Error);
}

TEST(Hello, IsGoodOnlyUnalteredAndForItsTarget) {
  using Fault = Hello::Fault;
  const Identity speaker{{.incarnation = {3, 4}}};
  const Identity target{{.incarnation = {1, 2}}};
  const Hello hello = speaker.hello_to({1, 2});
  EXPECT_EQ(target.check(hello), Fault::none);
  EXPECT_EQ(Identity({{.incarnation = {1, 3}}}).check(hello), Fault::target);
  const Identity keyed{target.contact, {std::byte{1}}};
  EXPECT_NE(keyed.check(hello), Fault::none);
  EXPECT_EQ(keyed.check(speaker.hello_to({})), Fault::key);
  EXPECT_EQ(target.check(target.hello_to({1, 2})), Fault::foreign);
  EXPECT_EQ(speaker.check_answer(target.answer_to({3, 4}), {1, 2}), Fault::none);
  EXPECT_EQ(speaker.check(target.answer_to({3, 4})), Fault::foreign);
  Hello altered = hello;
  altered.from.port = 1;
  EXPECT_NE(target.check(altered), Fault::none);
  altered.version = 9;
  EXPECT_THAT(altered.explain(target.check(altered)).message(),
              HasSubstr("speaks protocol 9 and this library speaks 8"));
}

TEST(Address, ResolvesAPortAsPeopleTypeIt) {
  for (const auto& [typed, location] : {std::pair{" 127.0.0.1:7000\n", "127.0.0.1:7000"},
                                        {"LocalHost : 80", "127.0.0.1:80"},
                                        {"[::1]:65535", "[::1]:65535"},
                                        {":9", ":9"},
                                        {"0.0.0.0:9", ":9"}}) {
    const Address address = Address::resolve(typed).value();
    EXPECT_TRUE(address.names_port());
    EXPECT_EQ(address.location(), location);
    EXPECT_EQ(Address::resolve(address.to_string()).value(), address);
  }
  for (const auto& [typed, cause] : {std::pair{"localhost", "host:port"},
                                     {"localhost:65536", "65535"},
                                     {"localhost:http", "number"},
                                     {"::1:80", "brackets"},
                                     {"tcp://localhost:80", "host:port"},
                                     {"", "host:port"}}) {
    EXPECT_THAT(Address::resolve(typed).status().message(), HasSubstr(cause)) << typed;
  }
}

TEST(Directory, GivesEachAddressOnePeerAndGivesItBack) {
  Directory directory;
  const auto contact = [](std::uint32_t i) {
    return Contact{.links = 3, .port = static_cast<std::uint16_t>(i), .place = i / 64, .incarnation = {i, 7}};
  };
  for (int pass = 0; pass < 2; ++pass) {
    for (std::uint32_t i = 0; i < 5000; ++i) ASSERT_EQ(directory.intern(contact(i)), Peer{i});
  }
  for (std::uint32_t i = 0; i < 5000; ++i)
    ASSERT_EQ(directory.contact(Peer{i}).address(), contact(i).address());
}

net::Interface interface(const char* name, std::array<std::uint8_t, 4> ip) {
  return {.name = name, .ip = Ip::v4(ip), .mask = Ip::v4({255, 255, 255, 0}), .loopback = ip[0] == 127};
}

const std::vector host{interface("lo", {127, 0, 0, 1}), interface("docker0", {203, 0, 113, 1}),
                       interface("eth0", {192, 0, 2, 1}), interface("ib0", {198, 51, 100, 1})};

InterfaceFilter filter(const char* text) { return InterfaceFilter::parse(text).value(); }

Ips advertised(const char* text) {
  return net::choose_advertised(net::choose_interfaces(host, filter(text)).value());
}

TEST(Interfaces, RealOnesAreAdvertisedUnlessOthersAreNamed) {
  EXPECT_EQ(advertised("all"), (Ips{host[2].ip, host[3].ip, host[1].ip}));
  EXPECT_EQ(advertised("IB0,eth0"), (Ips{host[3].ip, host[2].ip}));
  EXPECT_THAT(
      net::choose_interfaces(host, filter("eth9")).status().message(),
      HasSubstr(
          R"(names "eth9", but the interfaces that are up and have an address are: docker0, eth0, ib0, lo)"));
}

TEST(Interfaces, AreNamedAsOtherLibrariesNameThem) {
  for (const char* text :
       {"eth*", "ETH?", "eth[0-3]", "=eth0", "192.0.2.0/24", "192.0.3.7/23", "192.0.2.1", "^docker0,ib0",
        "^docker*,^ib*,^lo", "^ docker0 ib0", "all,^docker0,^198.51.100.0/24", "['eth0']", "eth0;"})
    EXPECT_EQ(advertised(text), (Ips{host[2].ip, Ip{}})) << text;
  for (const char* text : {"192.0.2.0/33", "192.0.2/24", "eth0/24", "::/129", "^", ","})
    EXPECT_FALSE(InterfaceFilter::parse(text)) << text;
  const Ip v6 = Ip::parse("2001:db8::1").value();
  EXPECT_TRUE(filter("2001:DB8::/32").rank("eth0", v6));
  EXPECT_FALSE(filter("0.0.0.0/0").rank("eth0", v6));
  EXPECT_FALSE(filter("::/0").rank("eth0", host[2].ip));
}

TEST(Interfaces, AMisspeltOneIsReported) {
  using testing::ElementsAre;
  const auto remarks = [](const char* text) { return net::unmatched_interfaces(host, filter(text)); };
  EXPECT_THAT(remarks("eht0,ib0"),
              ElementsAre(testing::AllOf(HasSubstr("eht0"), HasSubstr("did you mean eth0?"))));
  EXPECT_THAT(remarks("wlan*,ib0"), ElementsAre(HasSubstr("there are docker0, eth0, ib0, lo")));
  EXPECT_THAT(remarks("^docker"), ElementsAre(HasSubstr("did you mean docker0?")));
  EXPECT_THAT(remarks("^virbr0"), ElementsAre());
}

TEST(Interfaces, APeersAddressInOurSubnetComesFirstAndOurOwnNever) {
  const Ip routed = Ip::v4({198, 18, 0, 2});
  const Ip near = Ip::v4({198, 51, 100, 2});
  const auto dialled = [](Ip first, Ip second) {
    std::vector<Ip> ips;
    for (const auto& each : net::choose_candidates(host, {}, {.place = 1, .ips = {first, second}}))
      ips.push_back(each.ip);
    return ips;
  };
  EXPECT_EQ(dialled(routed, near), (std::vector{near, routed}));
  EXPECT_EQ(dialled(host[1].ip, routed), std::vector{routed});
}

TEST(Interfaces, APeerOfThisPlaceIsTakenToBeHereOnlyIfItsAddressesAre) {
  const Contact self{.port = 5000, .ips = {host[2].ip}};
  const auto here = net::choose_candidates(host, self, {.port = 5001, .ips = {host[2].ip, host[3].ip}});
  ASSERT_EQ(here.size(), 1U);
  EXPECT_EQ(std::pair(here[0].ip, here[0].doubtful), std::pair(Ip::loopback_v4(), false));
  const Ip near = Ip::v4({192, 0, 2, 2});
  const auto clone = net::choose_candidates(host, self, {.port = 5001, .ips = {near}});
  ASSERT_EQ(clone.size(), 2U);
  EXPECT_EQ(clone[0].ip, near);
  EXPECT_EQ(std::pair(clone[1].ip, clone[1].doubtful), std::pair(Ip::loopback_v4(), true));
}

}  // namespace
}  // namespace sennit::detail
