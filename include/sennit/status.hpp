#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "sennit/export.hpp"

namespace sennit {
inline namespace v1 {

/// Why a call was refused or an operation failed. The values never change; new ones may be added.
enum class Errc : std::uint8_t {
  ok = 0,
  busy = 1,              ///< Back-pressure. Nothing happened: poll or wait, then try again.
  truncated = 2,         ///< The message was longer than the receive buffer.
  cancelled = 3,         ///< Ended by cancel() or by close().
  not_found = 4,         ///< No such message or operation.
  timed_out = 5,         ///< A deadline passed.
  peer_closed = 6,       ///< The peer closed its endpoint.
  peer_died = 7,         ///< The peer's process ended or aborted, or nothing listens at its address.
  peer_unreachable = 8,  ///< No link reaches the peer, or its host stopped answering.
  invalid_argument = 9,
  too_large = 10,       ///< Past a stated limit of size or count.
  no_resources = 11,    ///< The system refused memory, a descriptor or a thread.
  flooded = 12,         ///< Unwanted messages reached SENNIT_UNEXPECTED_LIMIT and block this receive.
  protocol_error = 13,  ///< The peer sent something that is not Sennit's protocol.
  closed = 14,          ///< This endpoint is closed.
  bad_key = 15,         ///< The peer has no region with that key, or has revoked it.
  access_denied = 16,   ///< The region does not allow that.
  out_of_bounds = 17,   ///< The range is not all within the region.
  no_handler = 18,      ///< The peer has no handler with that id.
  handler_failed = 19,  ///< The peer's handler threw an exception.
  abandoned = 20,       ///< The peer cancelled its side of the transfer, or let its deadline pass.
  after_failure = 21,   ///< It vouches for earlier operations to its peer, and one of those has failed.
  mismatch = 22,        ///< The members of a group posted collectives of different kinds or sizes.
};

/// A sentence that describes `code`. It is a literal, so it ends with a NUL and lives for ever.
SENNIT_API std::string_view describe(Errc code) noexcept;

/// The outcome of a call. Success and `busy` allocate nothing.
class [[nodiscard]] Status {
 public:
  Status() noexcept = default;
  Status(Errc code) noexcept : code_(code) {}  // NOLINT(google-explicit-constructor)
  Status(Errc code, std::string message)
      : code_(code), message_(std::make_unique<std::string>(std::move(message))) {}

  Status(const Status& other)
      : code_(other.code_),
        message_(other.message_ ? std::make_unique<std::string>(*other.message_) : nullptr) {}
  Status& operator=(const Status& other) { return *this = Status(other); }
  Status(Status&&) noexcept = default;
  Status& operator=(Status&&) noexcept = default;
  ~Status() = default;

  [[nodiscard]] bool ok() const noexcept { return code_ == Errc::ok; }
  explicit operator bool() const noexcept { return ok(); }
  [[nodiscard]] Errc code() const noexcept { return code_; }
  /// The fact and, where they are known, its cause and cure. Valid as long as this status.
  [[nodiscard]] std::string_view message() const noexcept { return message_ ? *message_ : describe(code_); }

  /// Throws Error unless this is a success.
  void check() const;

  friend bool operator==(const Status& status, Errc code) noexcept { return status.code_ == code; }

 private:
  Errc code_ = Errc::ok;
  std::unique_ptr<std::string> message_;
};

/// Thrown by Status::check() and Result::value(), and by nothing else.
class SENNIT_API Error : public std::runtime_error {
 public:
  explicit Error(const Status& status)
      : std::runtime_error(std::string(status.message())), code_(status.code()) {}
  [[nodiscard]] Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

inline void Status::check() const {
  if (!ok()) throw Error(*this);
}

/// A value, or the status that says why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}
  Result(Errc failure) : status_(failure) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] bool ok() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return ok(); }
  const Status& status() const noexcept { return status_; }

  /// The value. Throws Error if there is none.
  T& value() & { return checked(*this); }
  const T& value() const& { return checked(*this); }
  T value() && { return std::move(checked(*this)); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  template <typename Self>
  static auto& checked(Self& self) {
    if (!self.value_) throw Error(self.status_);
    return *self.value_;
  }

  Status status_;
  std::optional<T> value_;
};

}  // namespace v1
}  // namespace sennit
