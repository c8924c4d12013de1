#pragma once

// What every object of the provider needs: its name, its log, and the way across the C boundary.

#include <fmt/format.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <new>
#include <string>

#include "sennit/sennit.hpp"
#include "shared.hpp"

#include "libfabric1.hpp"

namespace sennit::provider {

/// Of the provider, its fabric and its domain. ADIOS2 needs the last to equal FABRIC_IFACE.
inline constexpr const char* name = "sennit";
/// Both the address format and the protocol.
inline constexpr std::uint32_t own_format = fi1::prov_specific | 0x534e;

/// Writes to Sennit's log and to libfabric's.
void say(LogLevel level, const std::string& text);

/// Logs why a call is refused. Returns `-error`.
template <typename... Values>
[[gnu::cold, gnu::noinline]] int refuse(int error, fmt::format_string<Values...> why, Values&&... values) {
  say(LogLevel::warn, fmt::format(why, std::forward<Values>(values)...));
  return -error;
}

/// The positive libfabric error for a status.
int error_of(Errc code);

/// libfabric's names for a value, or for the bits of one.
template <typename Value>
[[gnu::cold, gnu::noinline]] std::string spell(Value value, fi_type type) {
  std::array<char, 1024> text{};
  fi_tostr_r(text.data(), text.size(), &value, type);
  if (text[0] != '\0') return text.data();
  return fmt::format("{:#x}", static_cast<std::uint64_t>(value));
}

/// libfabric lets a null pointer stand for attributes that are all 0.
template <typename Attributes>
Attributes or_blank(const Attributes* given) {
  return given != nullptr ? *given : Attributes{};
}

/// Copies as much of `text` as fits, with a NUL.
void copy_text(std::string_view text, char* buffer, std::size_t size);
/// Copies as much of an address as fits, and sets `*size` to its whole size. Returns whether that fitted.
bool copy_address(const Address& address, void* buffer, std::size_t* size);

/// Reads the address at `index` in an array of them.
Result<Address> read_address(const void* addresses, std::size_t index = 0);
/// libfabric's node and service, either of which may be null. The node may also be an address as text.
Result<Address> resolve(const char* node, const char* service);
/// The source address that leaves everything open. An endpoint with it is reached only by its own address.
inline Address any_source() { return resolve(nullptr, nullptr).value(); }

/// The strerror of a queue. Its provider errors are values of Errc.
template <typename Queue>
const char* explain(Queue* /*queue*/, int error, const void* /*data*/, char* buffer, std::size_t size) {
  const std::string_view text = describe(static_cast<Errc>(error));
  copy_text(text, buffer, size);
  return buffer != nullptr && size > 0 ? buffer : text.data();
}

/// Fills any slot of an ops table with a function that answers -FI_ENOSYS, or null.
struct Unsupported {
  template <typename Return, typename... Arguments>
  using Function = Return (*)(Arguments...);

  template <typename Return, typename... Arguments>
  constexpr operator Function<Return, Arguments...>() const {  // NOLINT(google-explicit-constructor)
    return [](Arguments...) -> Return {
      if constexpr (std::is_pointer_v<Return>) {
        return nullptr;
      } else {
        return -FI_ENOSYS;
      }
    };
  }
};
inline constexpr Unsupported unsupported{};

/// Fills a slot of an ops table with a member function of the object that the first argument stands for.
template <auto member>
struct Method;

template <typename Class, typename Return, typename... Arguments, Return (Class::*member)(Arguments...)>
struct Method<member> {
  template <typename Handle>
  using Function = Return (*)(Handle*, Arguments...);

  template <typename Handle>
  constexpr operator Function<Handle>() const {  // NOLINT(google-explicit-constructor)
    return [](Handle* handle, Arguments... arguments) -> Return {
      try {
        auto& object = Class::of(handle);
        const Hold hold(object.mutex());
        return (object.*member)(arguments...);
      } catch (const std::bad_alloc&) {
        if constexpr (std::is_pointer_v<Return>) {
          return nullptr;
        } else {
          return static_cast<Return>(-FI_ENOMEM);
        }
      }
    };
  }
};
template <auto member>
inline constexpr Method<member> method{};

/// A libfabric object. `Self` derives from this. Closing asks in_use(), and calls detach(); then, without the
/// domain's mutex, it calls finish() and deletes the object.
template <typename Self, typename Handle, std::size_t kind>
class Object : public Handle {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  static Self& of(Handle* handle) { return static_cast<Self&>(*handle); }
  static Self& of(::fid* handle) { return of(reinterpret_cast<Handle*>(handle)); }
  /// Null unless `handle` is one of these.
  static Self* from(::fid* handle) {
    return handle != nullptr && handle->ops == &base_ops ? &of(handle) : nullptr;
  }

  /// Null unless calls must take it.
  [[nodiscard]] std::mutex* mutex() const { return mutex_; }

  // What `Self` gets unless it has its own.
  int in_use() { return 0; }
  bool is_last_handle() { return true; }
  void detach() {}
  int finish() { return 0; }
  int bind(::fid* /*other*/, std::uint64_t /*flags*/) { return -FI_ENOSYS; }
  int control(int /*command*/, void* /*argument*/) { return -FI_ENOSYS; }

 protected:
  explicit Object(void* context) : Handle{} { this->fid = {kind, context, &base_ops}; }
  Object(std::shared_ptr<Shared> shared, void* context) : Object(context) {
    shared_ = std::move(shared);
    if (shared_->threaded) mutex_ = &shared_->mutex;
  }
  ~Object() = default;

  [[nodiscard]] Shared& shared() const { return *shared_; }
  [[nodiscard]] const std::shared_ptr<Shared>& share() const { return shared_; }

 private:
  static int close(::fid* handle) {
    Self& self = of(handle);
    {
      const Hold hold(self.mutex());
      if (const int error = self.in_use()) return error;
      if (!self.is_last_handle()) return 0;
      self.detach();
    }
    const int result = self.finish();
    delete &self;
    return result;
  }
  int do_bind(::fid* other, std::uint64_t flags) { return of(this).bind(other, flags); }
  int do_control(int command, void* argument) { return of(this).control(command, argument); }

  static fi_ops base_ops;
  std::mutex* mutex_ = nullptr;
  std::shared_ptr<Shared> shared_;
};

template <typename Self, typename Handle, std::size_t kind>
fi_ops Object<Self, Handle, kind>::base_ops{
    sizeof(fi_ops), close,      method<&Object::do_bind>, method<&Object::do_control>, unsupported,
    unsupported,    unsupported};

}  // namespace sennit::provider
