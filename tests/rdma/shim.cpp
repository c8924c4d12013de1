// What a real NIC does and Soft-RoCE does not:
//
// - The only partition of which a port is a full member is at index 2, and a queue pair in another is
// refused.
// - A retry count of 7 runs out too.
// - It registers the mock CUDA driver's dmabufs, and passes for an mlx5 device.
// - Registering takes time, at 5 GB/s.
// - On request, or with TEST_FLAP_SEED, ports flap. What a device sends for the next 30 ms is lost on `ud`,
// and
//   on `rc` runs out of retries, perhaps after a part of it has arrived. The device reports both events.
//
// Sennit finds libibverbs' functions with dlsym(), so that is the one function to be replaced.

#include "rdma/shim.hpp"

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <deque>
#include <mutex>
#include <random>
#include <set>
#include <string_view>
#include <thread>
#include <utility>

namespace sennit::test::shim {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::array<std::uint16_t, 3> partitions{0x7fff, 0, 0x8012};
constexpr std::uint16_t full_partition = 2;

struct Device {
  Clock::time_point down_until;
  std::deque<ibv_event_type> events;
  std::set<std::uint32_t> relaxed_keys;
  std::set<std::uint32_t> out_of_retries;  ///< Queue pairs whose first flush is to say so.
};

struct State {
  State() {
    pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); }, [] { get().mutex.unlock(); });
    if (const char* seed = std::getenv("TEST_FLAP_SEED")) {
      odds = 40;
      random.seed(std::stoul(seed));
    }
  }
  static State& get() {
    static auto* const state = new State;
    return *state;
  }

  std::mutex mutex;
  Counts counts;
  std::map<ibv_context*, Device> devices;
  ibv_context_ops real_ops{};
  unsigned odds = 0;
  std::minstd_rand random;
  Clock::time_point next_flap;
};

template <typename Use>
auto with_state(Use use) {
  State& state = State::get();
  const std::lock_guard lock(state.mutex);
  return use(state);
}

/// libibverbs' own version of a function here.
template <auto Replacement>
decltype(Replacement) real = nullptr;

int modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int mask) {
  ibv_qp_attr passed = *attributes;
  if ((mask & IBV_QP_PKEY_INDEX) != 0 && std::exchange(passed.pkey_index, 0) != full_partition) return EINVAL;
  passed.retry_cnt = std::min<std::uint8_t>(passed.retry_cnt, 6);
  return real<modify_qp>(pair, &passed, mask);
}

void count_request(State& state, ibv_context* context, const ibv_send_wr& work) {
  const std::uint32_t size = work.num_sge > 0 ? work.sg_list->length : 0;
  if (work.opcode == IBV_WR_RDMA_READ) {
    state.counts.read_bytes[context->device->name] += size;
    state.counts.strict_reads += state.devices[context].relaxed_keys.contains(work.sg_list->lkey) ? 0 : 1;
  } else if (work.opcode == IBV_WR_RDMA_WRITE) {
    state.counts.writes += size > 0 ? 1 : 0;
  } else {
    state.counts.sent_bytes += size;
  }
}

bool is_down(State& state, Device& device) {
  const Clock::time_point now = Clock::now();
  if (state.odds > 0 && now >= state.next_flap && state.random() % state.odds == 0) {
    state.next_flap = now + 500ms;
    device.down_until = now + 30ms;
    device.events.insert(device.events.end(), {IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE});
    ++state.counts.flaps;
  }
  return now < device.down_until;
}

int post_send(ibv_qp* pair, ibv_send_wr* chain, ibv_send_wr** refused) {
  const bool down = with_state([&](State& state) {
    for (const ibv_send_wr* work = chain; work != nullptr; work = work->next)
      count_request(state, pair->context, *work);
    Device& device = state.devices[pair->context];
    const bool lost = is_down(state, device);
    if (lost && pair->qp_type == IBV_QPT_RC) device.out_of_retries.insert(pair->qp_num);
    return lost;
  });
  for (ibv_send_wr* work = chain; down && pair->qp_type == IBV_QPT_UD && work != nullptr; work = work->next)
    ++work->wr.ud.remote_qkey;
  const int error = State::get().real_ops.post_send(pair, chain, refused);
  if (down && pair->qp_type == IBV_QPT_RC) {
    ibv_qp_attr failed{};
    failed.qp_state = IBV_QPS_ERR;
    real<modify_qp>(pair, &failed, IBV_QP_STATE);
  }
  return error;
}

int poll_cq(ibv_cq* queue, int most, ibv_wc* done) {
  const int count = State::get().real_ops.poll_cq(queue, most, done);
  for (int i = 0; i < count; ++i) {
    if (done[i].status == IBV_WC_WR_FLUSH_ERR &&
        with_state([&](State& state) {
          return state.devices[queue->context].out_of_retries.erase(done[i].qp_num);
        }) > 0)
      done[i].status = IBV_WC_RETRY_EXC_ERR;
  }
  return count;
}

ibv_context* open_device(ibv_device* device) {
  ibv_context* context = real<open_device>(device);
  if (context == nullptr) return nullptr;
  with_state([&](State& state) {
    state.devices[context] = {};
    if (state.real_ops.post_send == nullptr) state.real_ops = context->ops;
  });
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}

int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr* attributes) {
  const int error = real<query_port>(context, port, attributes);
  attributes->pkey_tbl_len = partitions.size();
  return error;
}

int query_pkey(ibv_context* /*context*/, std::uint8_t /*port*/, int index, __be16* key) {
  *key = htobe16(partitions.at(static_cast<std::size_t>(index)));
  return 0;
}

int get_async_event(ibv_context* context, ibv_async_event* event) {
  const bool made_up = with_state([&](State& state) {
    std::deque<ibv_event_type>& events = state.devices[context].events;
    if (events.empty()) return false;
    *event = {.element = {.port_num = 1}, .event_type = events.front()};
    events.pop_front();
    return true;
  });
  return made_up ? 0 : real<get_async_event>(context, event);
}

ibv_mr* reg_mr_iova2(ibv_pd* domain, void* memory, std::size_t size, std::uint64_t address, unsigned access) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(size / 5));
  ibv_mr* region = real<reg_mr_iova2>(domain, memory, size, address, access);
  if (region == nullptr) return nullptr;
  const bool relaxed = (access & IBV_ACCESS_RELAXED_ORDERING) != 0;
  with_state([&](State& state) {
    ++state.counts.registrations;
    state.counts.registered_bytes += size;
    state.counts.relaxed_writable += relaxed && (access & IBV_ACCESS_REMOTE_WRITE) != 0 ? 1 : 0;
    std::set<std::uint32_t>& keys = state.devices[domain->context].relaxed_keys;
    relaxed ? void(keys.insert(region->lkey)) : void(keys.erase(region->lkey));
  });
  return region;
}

/// The mapping is never undone.
ibv_mr* reg_dmabuf_mr(ibv_pd* domain, std::uint64_t offset, std::size_t size, std::uint64_t address, int file,
                      int access) {
  void* const start =
      mmap(nullptr, offset + size, PROT_READ | PROT_WRITE, MAP_SHARED, file, lseek(file, 0, SEEK_CUR));
  if (start == MAP_FAILED) return nullptr;
  return reg_mr_iova2(domain, static_cast<char*>(start) + offset, size, address,
                      static_cast<unsigned>(access));
}

bool is_mlx5(ibv_device* /*device*/) { return true; }

int dereg_mr(ibv_mr* region) {
  with_state([&](State& state) { state.counts.registered_bytes -= region->length; });
  return real<dereg_mr>(region);
}

ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  ibv_qp* pair = real<create_qp>(domain, attributes);
  if (pair != nullptr && pair->qp_type == IBV_QPT_RC)
    with_state([](State& state) { ++state.counts.rc_pairs; });
  return pair;
}

int destroy_qp(ibv_qp* pair) {
  end_software_nic(pair);
  if (pair->qp_type == IBV_QPT_RC) with_state([](State& state) { --state.counts.rc_pairs; });
  return real<destroy_qp>(pair);
}

template <auto Replacement>
void* replace(void* found) {
  real<Replacement> = reinterpret_cast<decltype(Replacement)>(found);
  return reinterpret_cast<void*>(Replacement);
}

void* stand_in(std::string_view name, void* found) {
  const std::map<std::string_view, void* (*)(void*)> replaced{
      {"ibv_open_device", replace<open_device>},   {"ibv_query_port", replace<query_port>},
      {"ibv_query_pkey", replace<query_pkey>},     {"ibv_get_async_event", replace<get_async_event>},
      {"ibv_reg_mr_iova2", replace<reg_mr_iova2>}, {"ibv_dereg_mr", replace<dereg_mr>},
      {"ibv_create_qp", replace<create_qp>},       {"ibv_modify_qp", replace<modify_qp>},
      {"ibv_destroy_qp", replace<destroy_qp>},     {"ibv_reg_dmabuf_mr", replace<reg_dmabuf_mr>},
      {"mlx5dv_is_supported", replace<is_mlx5>},   {"mlx5dv_init_obj", replace<init_mlx5_objects>}};
  const auto entry = replaced.find(name);
  return entry != replaced.end() ? entry->second(found) : found;
}

}  // namespace

Counts counts() {
  return with_state([](State& state) { return state.counts; });
}

void flap(unsigned odds, unsigned seed) {
  with_state([&](State& state) {
    state.odds = odds;
    state.random.seed(seed);
  });
}

}  // namespace sennit::test::shim

extern "C" __attribute__((visibility("default"))) void* dlsym(void* handle, const char* name) noexcept {
  static const auto next = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  void* const found = next(handle, name);
  return found != nullptr ? sennit::test::shim::stand_in(name, found) : nullptr;
}
