#include "link/net/farewells.hpp"

#include <thread>

namespace sennit::detail::net {

Farewells::~Farewells() {
  // A close that has run out of time can spare a round trip, but cannot wait for a host that does not answer.
  const Time deadline = SystemClock().now() + 200ms;
  while (!farewells_.empty()) {
    const Time now = SystemClock().now();
    farewells_.remove_if([&](Farewell& farewell) {
      try {
        return farewell.dial.advance(now) > Dial::State::greeting || now >= deadline;
      } catch (const std::bad_alloc&) {
        return true;
      }
    });
    if (!farewells_.empty()) std::this_thread::sleep_for(retry_delay);
  }
}

}  // namespace sennit::detail::net
