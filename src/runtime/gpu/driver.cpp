#include "runtime/gpu/driver.hpp"

#include "base/log.hpp"
#include "base/os/shared_library.hpp"
#include "base/settings/settings.hpp"

namespace sennit::detail::cuda {
namespace {

constexpr int out_of_memory = 2;
constexpr int already_registered = 712;

}  // namespace

bool Driver::load() {
  SharedLibrary file("libcuda.so.1");
  file.find(get_attributes_, "cuPointerGetAttributes");
  file.find(set_attribute, "cuPointerSetAttribute");
  file.find(retain_primary_, "cuDevicePrimaryCtxRetain");
  file.find(context_id, "cuCtxGetId");
  file.find(flush, "cuFlushGPUDirectRDMAWrites");
  file.find(get_flags, "cuCtxGetFlags");
  file.find(push, "cuCtxPushCurrent_v2");
  file.find(pop_, "cuCtxPopCurrent_v2");
  file.find(exchange_capture_mode_, "cuThreadExchangeStreamCaptureMode");
  file.find(is_capturing, "cuStreamIsCapturing");
  file.find(create_stream_, "cuStreamCreate");
  file.find(register_, "cuMemHostRegister_v2");
  file.find(copy_, "cuMemcpyAsync");
  file.find(synchronize, "cuStreamSynchronize");
  file.find(query, "cuStreamQuery");
  file.find(export_ipc, "cuIpcGetMemHandle");
  file.find(import_ipc, "cuIpcOpenMemHandle_v2");
  file.find(close_ipc, "cuIpcCloseMemHandle");
  file.find(export_range, "cuMemGetHandleForAddressRange");
  const bool loaded = file.failure().empty();
  file.find(set_flags, "cuCtxSetFlags");
  return loaded;
}

int Driver::find_primary(int device, void*& context) try {
  const std::lock_guard lock(mutex_);
  void*& known = primaries_[device];
  const int error = known == nullptr ? retain_primary_(&known, device) : 0;
  context = known;
  return error;
} catch (const std::bad_alloc&) {
  return out_of_memory;
}

int Driver::find_stream(unsigned long long id, void*& stream) try {
  constexpr unsigned non_blocking = 1;
  constexpr unsigned portable = 1;
  const std::lock_guard lock(mutex_);
  void*& known = streams_[id];
  if ((stream = known) != nullptr) return 0;
  if (!pinned_) {
    free_chunks_.reserve(chunk_count);
    Result<Mapping> memory = Mapping::pinnable(chunk_count * chunk_size);
    if (!memory) return out_of_memory;
    pinned_ = std::move(*memory);
    for (std::size_t i = 1; i < chunk_count; ++i) free_chunks_.push_back(pinned_.data() + i * chunk_size);
  }
  // A reset of the context that registered it has undone that.
  int error = register_(pinned_.data(), chunk_count * chunk_size, portable);
  if (error == 0 || error == already_registered) error = create_stream_(&known, non_blocking);
  stream = known;
  return error;
} catch (const std::bad_alloc&) {
  return out_of_memory;
}

std::byte* Driver::take_chunk() {
  const std::lock_guard lock(mutex_);
  if (free_chunks_.empty()) return nullptr;
  std::byte* const chunk = free_chunks_.back();
  free_chunks_.pop_back();
  return chunk;
}

void Driver::give_chunk(std::byte* chunk) {
  const std::lock_guard lock(mutex_);
  if (chunk != nullptr) free_chunks_.push_back(chunk);
}

[[gnu::noinline]] Driver::Scope::Scope(Driver& driver, const void* on_gpu)
    : context(driver.attribute<void*>(owning_context, on_gpu)), driver_(driver) {
  driver.exchange_capture_mode_(&capture_mode_);
  // Memory from a pool belongs to no context.
  if (context == nullptr) error = driver.find_primary(driver.attribute<int>(device_ordinal, on_gpu), context);
  if (error == 0) pushed_ = (error = driver.push(context)) == 0;
  if (error == 0) error = driver.context_id(context, &context_id);
  if (error == 0) error = driver.find_stream(context_id, stream_);
}

[[gnu::noinline]] Driver::Scope::~Scope() {
  if (pushed_) driver_.pop_(&context);
  driver_.exchange_capture_mode_(&capture_mode_);
}

[[gnu::noinline]] void Driver::Scope::start_copy(void* to, Bytes from) {
  if (error == 0 && !from.empty()) error = driver_.copy_(to, from.data(), from.size(), stream_);
}

[[gnu::noinline]] bool Driver::Scope::wait() {
  const int waited = stream_ != nullptr ? driver_.synchronize(stream_) : 0;
  if (error == 0) error = waited;
  if (error != 0) UserLog(log_level_from_environment()).warn("cannot copy GPU memory: CUDA error {}", error);
  return error == 0;
}

}  // namespace sennit::detail::cuda
