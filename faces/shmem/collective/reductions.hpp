#pragma once

#include <bit>

#include "collective/collectives.hpp"

namespace sennit::shmem {

template <typename T>
constexpr DataType data_type_of() {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<DataType>(2 * std::countr_zero(sizeof(T)) + (std::is_unsigned_v<T> ? 1 : 0));
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::is_same_v<T, float>    ? DataType::float32
           : std::is_same_v<T, double> ? DataType::float64
                                       : DataType::long_double;
  } else {
    return sizeof(T) == 2 * sizeof(float) ? DataType::complex_float32 : DataType::complex_float64;
  }
}
static_assert(data_type_of<std::int8_t>() == DataType::int8 &&
              data_type_of<std::uint64_t>() == DataType::uint64);

template <typename T>
Outcome reduce(const Team& team, T* dest, const T* source, std::size_t count, ReduceOp op) {
  return all_reduce(team, dest, source, bytes_in(count, sizeof(T)), {op, data_type_of<T>()});
}

template <typename T>
Outcome sum_scan(const Team& team, T* dest, const T* source, std::size_t count, Collective::Kind kind) {
  return scan(team, dest, source, bytes_in(count, sizeof(T)), data_type_of<T>(), kind);
}

}  // namespace sennit::shmem
