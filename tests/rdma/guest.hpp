#pragma once

// For tests that rely on the devices of tests/rdma/guest, and may change its network.

#include <filesystem>
#include <fstream>
#include <thread>

#include "rdma/shim.hpp"
#include "support/child.hpp"
#include "support/network.hpp"

namespace sennit::test {

template <typename Base>
class InGuest : public Base {
 protected:
  void SetUp() override { ASSERT_TRUE(emulated()) << "run this through tests/rdma/guest"; }
};

/// One of Soft-RoCE's counters, summed over both devices.
inline std::uint64_t nic_count(const std::string& name) {
  std::this_thread::sleep_for(20ms);  // The kernel keeps a reading for 10 ms.
  const std::filesystem::path devices = "/sys/class/infiniband";
  std::uint64_t sum = 0;
  for (const char* device : {"rxe0", "rxe1"}) {
    std::uint64_t count = 0;
    if (!(std::ifstream(devices / device / "ports/1/hw_counters" / name) >> count))
      throw std::runtime_error("no counter " + name);
    sum += count;
  }
  return sum;
}

/// Makes both ends of a veth pair misbehave, as netem's words say.
class BadWire {
 public:
  explicit BadWire(const std::string& faults, const std::string& ends = "veth0 veth1")
      : each_("for end in " + ends + "; do tc qdisc ") {
    shell(each_ + "add dev $end root netem " + faults + "; done");
  }
  ~BadWire() { EXPECT_NO_THROW(shell(each_ + "del dev $end root; done")); }

 private:
  std::string each_;
};

inline constexpr std::uint64_t just_one = 1;
inline const Atomic add_one{AtomicOp::sum, AtomicType::uint64, bytes_of(just_one)};

}  // namespace sennit::test
