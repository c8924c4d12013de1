#include "link/verbs/rc/loans.hpp"

namespace sennit::detail::verbs {
namespace {

struct Pinned final : PinnedBuffer {
  Pinned(Loan& its, Loans::Registrations kept) : loan(its), registrations(std::move(kept)) {}
  ~Pinned() override {
    loan.guard = 0;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  Loan& loan;
  Loans::Registrations registrations;
};

}  // namespace

Status Loans::start(const Device& device) {
  Result<Mapping> table = Mapping::pinnable(count * sizeof(Loan));
  if (!table) return table.status();
  table_ = std::move(*table);
  port_ = device.place;
  registration_ = device.register_memory({table_.data(), count * sizeof(Loan)},
                                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  return registration_ != nullptr ? Status() : verbs_failure("register memory");
}

std::unique_ptr<PinnedBuffer> Loans::lend(Bytes bytes, const Registrations& registrations) {
  const std::span loans(reinterpret_cast<Loan*>(table_.data()), count);
  const auto loan = std::ranges::find(loans, 0, &Loan::guard);
  if (loan == loans.end()) return nullptr;
  auto pinned = std::make_unique<Pinned>(*loan, registrations);
  std::ranges::transform(registrations, loan->keys.begin(),
                         [](const auto& each) { return each != nullptr ? each->rkey : 0; });
  loan->guard = ++serial_;
  pinned->buffer = {reinterpret_cast<std::uintptr_t>(bytes.data()), reinterpret_cast<std::uintptr_t>(&*loan),
                    serial_, key_for(port_, loan->keys[port_])};
  return pinned;
}

}  // namespace sennit::detail::verbs
