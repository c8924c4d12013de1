#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "interpreter.hpp"

namespace sennit::python {

/// The type of a buffer's elements.
struct Element {
  enum class Kind : std::uint8_t {
    other,
    signed_integer,
    unsigned_integer,
    real,
    brain_float,
    complex,
    boolean
  };

  Kind kind = Kind::other;
  std::size_t size = 1;

  friend bool operator==(const Element&, const Element&) = default;
  /// These are nothing for a type that the core cannot compute with.
  [[nodiscard]] std::optional<DataType> for_reductions() const;
  [[nodiscard]] std::optional<AtomicType> for_atomics() const;
  [[nodiscard]] std::string name() const;
};

/// A hold on the memory of an object that has the buffer protocol or DLPack. It needs the GIL.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  /// `role` names the argument in exceptions.
  Bytes hold(nb::handle object, const char* role);
  MutableBytes hold_writable(nb::handle object, const char* role);
  void release() noexcept;

  static bool can_hold(nb::handle object);
  [[nodiscard]] bool writable() const { return writable_; }
  [[nodiscard]] Element element() const;
  /// The length of its last dimension.
  [[nodiscard]] std::size_t width() const;

 private:
  void hold_view(nb::handle object, const char* role);
  void hold_array(nb::handle object, const char* role);

  Py_buffer view_{};
  nb::ndarray<nb::ro> array_;
  Bytes bytes_;
  bool has_view_ = false;
  bool writable_ = false;
};

/// The numbers in an array of integers or in a sequence. With a `width` above 1, they are in rows of that
/// many.
std::vector<std::uint64_t> integers_of(nb::handle object, const char* role, std::size_t width = 1);

}  // namespace sennit::python
