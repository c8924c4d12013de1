#include "completion/counter.hpp"

#include "endpoint.hpp"

namespace sennit::provider {

Counter::Counter(std::shared_ptr<Shared> domain, void* context)
    : Object(std::move(domain), context), Waitable(mutex()) {
  constexpr Count succeeded = &sennit::Counter::succeeded;
  constexpr Count failed = &sennit::Counter::failed;
  static fi_ops_cntr table{.size = sizeof table,
                           .read = method<&Counter::read<succeeded>>,
                           .readerr = method<&Counter::read<failed>>,
                           .add = method<&Counter::add<succeeded>>,
                           .set = method<&Counter::set<succeeded>>,
                           .wait = method<&Counter::wait>,
                           .adderr = method<&Counter::add<failed>>,
                           .seterr = method<&Counter::set<failed>>};
  ops = &table;
}

template <Counter::Count count>
std::uint64_t Counter::read() {
  for (Endpoint* endpoint : endpoints.all()) endpoint->progress();
  ring_if_moved();  // For a sleeper on another thread.
  total_seen_ = total();
  return counts.*count;
}

template <Counter::Count count>
int Counter::add(std::uint64_t value) {
  counts.*count += value;
  ring();
  return 0;
}

template <Counter::Count count>
int Counter::set(std::uint64_t value) {
  counts.*count = value;
  ring();
  return 0;
}

int Counter::wait(std::uint64_t threshold, int timeout) {
  const std::uint64_t failed = counts.failed;
  const auto ended = [&] {
    return read<&sennit::Counter::succeeded>() >= threshold || counts.failed != failed;
  };
  if (const int error = wait_until(timeout, ended)) return error;
  return counts.succeeded >= threshold ? 0 : -FI_EAVAIL;
}

}  // namespace sennit::provider
