#include "buffer.hpp"

#include <fmt/format.h>

#include <cstring>

namespace sennit::python {
namespace {

using Kind = Element::Kind;

struct NumberType {
  Element element;
  const char* name;
  DataType reduced;
  std::optional<AtomicType> atomic;
};

const std::array<NumberType, 16> number_types{{
    {{Kind::signed_integer, 1}, "int8", DataType::int8, AtomicType::int8},
    {{Kind::unsigned_integer, 1}, "uint8", DataType::uint8, AtomicType::uint8},
    {{Kind::signed_integer, 2}, "int16", DataType::int16, AtomicType::int16},
    {{Kind::unsigned_integer, 2}, "uint16", DataType::uint16, AtomicType::uint16},
    {{Kind::signed_integer, 4}, "int32", DataType::int32, AtomicType::int32},
    {{Kind::unsigned_integer, 4}, "uint32", DataType::uint32, AtomicType::uint32},
    {{Kind::signed_integer, 8}, "int64", DataType::int64, AtomicType::int64},
    {{Kind::unsigned_integer, 8}, "uint64", DataType::uint64, AtomicType::uint64},
    {{Kind::real, 2}, "float16", DataType::float16, {}},
    {{Kind::brain_float, 2}, "bfloat16", DataType::bfloat16, {}},
    {{Kind::real, 4}, "float32", DataType::float32, AtomicType::float32},
    {{Kind::real, 8}, "float64", DataType::float64, AtomicType::float64},
    {{Kind::real, sizeof(long double)}, "longdouble", DataType::long_double, AtomicType::long_double},
    {{Kind::complex, 8}, "complex64", DataType::complex_float32, AtomicType::complex_float32},
    {{Kind::complex, 16}, "complex128", DataType::complex_float64, AtomicType::complex_float64},
    {{Kind::complex, 2 * sizeof(long double)},
     "clongdouble",
     DataType::complex_long_double,
     AtomicType::complex_long_double},
}};

const NumberType* find_number(Element element) {
  const auto* const found = std::ranges::find(number_types, element, &NumberType::element);
  return found != number_types.end() ? found : nullptr;
}

/// Of a format in the notation of Python's struct module. Big-endian numbers are `other`.
Kind kind_of(std::string_view format) {
  if (format.find_first_of("@=<^") == 0) format.remove_prefix(1);
  const auto is_one_of = [&](std::string_view codes) {
    return format.size() == 1 && codes.find(format[0]) != std::string_view::npos;
  };
  if (is_one_of("bhilqn")) return Kind::signed_integer;
  if (is_one_of("BHILQN")) return Kind::unsigned_integer;
  if (is_one_of("efdg")) return Kind::real;
  if (is_one_of("FDG") || format == "Zf" || format == "Zd" || format == "Zg") return Kind::complex;
  return format == "?" ? Kind::boolean : Kind::other;
}

Kind kind_of(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  switch (static_cast<Code>(type.code)) {
    case Code::Int: return Kind::signed_integer;
    case Code::UInt: return Kind::unsigned_integer;
    case Code::Float: return Kind::real;
    case Code::Bfloat: return Kind::brain_float;
    case Code::Complex: return Kind::complex;
    case Code::Bool: return Kind::boolean;
    default: return Kind::other;
  }
}

bool has_objects(const char* format) {
  bool in_name = false;  // A field's name stands between colons.
  for (; format != nullptr && *format != 0; ++format) {
    in_name ^= *format == ':';
    if (*format == 'O' && !in_name) return true;
  }
  return false;
}

bool is_contiguous(const nb::ndarray<nb::ro>& array) {
  std::int64_t expected = 1;
  for (std::size_t axis = array.ndim(); axis-- > 0 && array.size() > 0;) {
    if (array.shape(axis) != 1 && array.stride(axis) != expected) return false;
    expected *= static_cast<std::int64_t>(array.shape(axis));
  }
  return true;
}

[[noreturn]] void refuse_strided(const char* role) {
  throw nb::buffer_error(fmt::format("the {} is not contiguous in C order; make it so with "
                                     "numpy.ascontiguousarray() or Tensor.contiguous()",
                                     role)
                             .c_str());
}

nb::object capsule_of(nb::handle given) {
  if (PyCapsule_CheckExact(given.ptr())) return nb::borrow(given);
  // PyTorch's capsule keeps the tensor, which may be given another storage. An alias keeps this storage.
  const nb::object object = nb::hasattr(given, "detach") ? given.attr("detach")() : nb::borrow(given);
  const nb::object exporter = object.attr("__dlpack__");
  const nb::dict options;
  // Without a stream, PyTorch orders nothing. 1 is CUDA's default one.
  if (nb::hasattr(object, "__dlpack_device__") &&
      nb::int_(object.attr("__dlpack_device__")()[0]).equal(nb::int_(nb::device::cuda::value)))
    options["stream"] = 1;
  // nanobind would hide the exporter's reason for a refusal, and then try another way.
  try {
    return exporter(nb::arg("max_version") = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return exporter(**options);  // As DLPack has a consumer do for an exporter from before 1.0.
}

template <typename Integer>
void append_integers(std::vector<std::uint64_t>& all, Bytes bytes) {
  all.resize(bytes.size() / sizeof(Integer));
  for (std::size_t i = 0; i < all.size(); ++i) {
    Integer value = 0;
    std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
    if (std::cmp_less(+value, 0)) throw nb::value_error("offsets, sizes and indices cannot be negative");
    all[i] = static_cast<std::make_unsigned_t<Integer>>(value);
  }
}

std::uint64_t integer_of(nb::handle number) {
  const auto index = nb::steal(PyNumber_Index(number.ptr()));
  const std::uint64_t value = index.is_valid() ? PyLong_AsUnsignedLongLong(index.ptr()) : 0;
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

}  // namespace

std::optional<DataType> Element::for_reductions() const {
  const NumberType* type = find_number(*this);
  return type != nullptr ? std::optional(type->reduced) : std::nullopt;
}

std::optional<AtomicType> Element::for_atomics() const {
  const NumberType* type = find_number(*this);
  return type != nullptr ? type->atomic : std::nullopt;
}

std::string Element::name() const {
  if (const NumberType* type = find_number(*this)) return type->name;
  return kind == Kind::boolean
             ? "bool"
             : fmt::format("{}-byte elements that are not numbers in this machine's form", size);
}

bool Buffer::can_hold(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 || PyCapsule_CheckExact(object.ptr()) ||
         nb::hasattr(object, "__dlpack__");
}

Bytes Buffer::hold(nb::handle object, const char* role) {
  if (!can_hold(object))
    throw nb::type_error(fmt::format("the {} must have the buffer protocol or DLPack, and {} has neither",
                                     role, Py_TYPE(object.ptr())->tp_name)
                             .c_str());
  PyObject_CheckBuffer(object.ptr()) != 0 ? hold_view(object, role) : hold_array(object, role);
  return bytes_;
}

MutableBytes Buffer::hold_writable(nb::handle object, const char* role) {
  hold(object, role);
  if (!writable_)
    throw nb::buffer_error(fmt::format("the {} is read-only, and has to be written", role).c_str());
  return {const_cast<std::byte*>(bytes_.data()), bytes_.size()};
}

void Buffer::hold_view(nb::handle object, const char* role) {
  if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_RECORDS_RO) != 0) throw nb::python_error();
  has_view_ = true;
  if (PyBuffer_IsContiguous(&view_, 'C') == 0) refuse_strided(role);
  if (has_objects(view_.format))
    throw nb::type_error(
        fmt::format("the {} holds Python objects, which mean nothing in another process; pickle them", role)
            .c_str());
  bytes_ = {static_cast<const std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  writable_ = view_.readonly == 0;
}

void Buffer::hold_array(nb::handle object, const char* role) {
  const nb::object capsule = capsule_of(object);
  nb::ndarray<> writable;
  writable_ = nb::try_cast(capsule, writable, false);
  if (writable_) {
    array_ = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(capsule, array_, false)) {
    throw nb::type_error(fmt::format("the {} is no DLPack tensor, or one that has been used", role).c_str());
  }
  const int device = array_.device_type();
  const void* const start = array_.data();
  const bool in_cuda = device == nb::device::cuda::value && (array_.size() == 0 || is_gpu_memory(start));
  if (device != nb::device::cpu::value && device != nb::device::cuda_host::value && !in_cuda)
    throw nb::buffer_error(
        fmt::format("the {} is in a device's memory that Sennit cannot reach; copy it to the host", role)
            .c_str());
  // The exporter has made the default stream wait for its own.
  if (in_cuda && array_.size() > 0 && !without_gil([&] { return await_default_stream(start); }))
    throw nb::buffer_error(fmt::format("CUDA has failed in the work before the {}", role).c_str());
  if (!is_contiguous(array_)) refuse_strided(role);
  bytes_ = {static_cast<const std::byte*>(array_.data()), array_.nbytes() * array_.dtype().lanes};
}

/// The exporter's code may give up the GIL, and another thread may then call this too.
void Buffer::release() noexcept {
  const nb::ndarray<nb::ro> array = std::move(array_);
  if (std::exchange(has_view_, false)) PyBuffer_Release(&view_);
}

Element Buffer::element() const {
  if (array_.is_valid()) {
    const std::size_t lanes = array_.dtype().lanes;
    return {lanes == 1 ? kind_of(array_.dtype()) : Kind::other, (array_.dtype().bits * lanes + 7) / 8};
  }
  return {kind_of(view_.format != nullptr ? view_.format : "B"), static_cast<std::size_t>(view_.itemsize)};
}

std::size_t Buffer::width() const {
  if (array_.is_valid()) return array_.ndim() > 0 ? array_.shape(array_.ndim() - 1) : 1;
  return view_.ndim > 0 ? static_cast<std::size_t>(view_.shape[view_.ndim - 1]) : 1;
}

std::vector<std::uint64_t> integers_of(nb::handle object, const char* role, std::size_t width) {
  const auto require_width = [&](std::size_t found) {
    if (found != width)
      throw nb::value_error(
          fmt::format("the {} need rows of {} numbers, and not of {}", role, width, found).c_str());
  };
  std::vector<std::uint64_t> all;
  if (!Buffer::can_hold(object)) {
    for (const nb::handle item : object) {
      if (width == 1) {
        all.push_back(integer_of(item));
        continue;
      }
      require_width(nb::len(item));
      for (const nb::handle number : item) all.push_back(integer_of(number));
    }
    return all;
  }
  Buffer buffer;
  const Bytes bytes = buffer.hold(object, role);
  if (bytes.empty()) return all;
  if (is_gpu_memory(bytes.data()))
    throw nb::buffer_error(fmt::format("the {} cannot be on a GPU", role).c_str());
  if (width > 1) require_width(buffer.width());
  switch (buffer.element().for_reductions().value_or(DataType::float64)) {
    case DataType::int8: append_integers<std::int8_t>(all, bytes); break;
    case DataType::uint8: append_integers<std::uint8_t>(all, bytes); break;
    case DataType::int16: append_integers<std::int16_t>(all, bytes); break;
    case DataType::uint16: append_integers<std::uint16_t>(all, bytes); break;
    case DataType::int32: append_integers<std::int32_t>(all, bytes); break;
    case DataType::uint32: append_integers<std::uint32_t>(all, bytes); break;
    case DataType::int64: append_integers<std::int64_t>(all, bytes); break;
    case DataType::uint64: append_integers<std::uint64_t>(all, bytes); break;
    default:
      throw nb::type_error(
          fmt::format("the {} must be integers, and not {}", role, buffer.element().name()).c_str());
  }
  return all;
}

}  // namespace sennit::python
