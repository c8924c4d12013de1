#include "collective/combine.hpp"

#include <cmath>
#include <complex>

#include "base/bytes.hpp"
#include "support/data.hpp"

namespace sennit::test {
namespace {

using detail::InstructionSet;

template <typename T>
T combined(ReduceOp op, DataType type, T left, T right) {
  T result;
  detail::combine_for({op, type})(room_of(result).data(), bytes_of(left).data(), bytes_of(right).data(), 1);
  return result;
}

TEST(Combine, EachOperationDoesWhatItsNameSays) {
  using enum ReduceOp;
  const std::vector<std::pair<ReduceOp, std::int16_t>> cases{
      {min, -6},        {max, 3},         {sum, -3},    {product, -18}, {logical_or, 1},
      {logical_and, 1}, {logical_xor, 0}, {bit_or, -5}, {bit_and, 2},   {bit_xor, -7}};
  for (const auto& [op, expected] : cases)
    EXPECT_EQ(combined<std::int16_t>(op, DataType::int16, -6, 3), expected);
  EXPECT_EQ(combined<std::uint16_t>(min, DataType::uint16, 65530, 3), 3);
  EXPECT_EQ(combined<std::uint16_t>(product, DataType::uint16, 65535, 65535), 1);
  EXPECT_EQ(combined<std::int64_t>(sum, DataType::int64, INT64_MAX, 1), INT64_MIN);
  EXPECT_EQ(combined(max, DataType::long_double, 1.0L, 2.5L), 2.5L);
  EXPECT_EQ(combined<std::complex<float>>(product, DataType::complex_float32, {1, 2}, {3, 4}),
            std::complex<float>(-5, 10));
  EXPECT_EQ(element_size({min, DataType::complex_float64}), 0);
  EXPECT_EQ(element_size({bit_or, DataType::bfloat16}), 0);
  EXPECT_EQ(element_size({sum, DataType{99}}), 0);
}

/// By the definition of a format with that many bits of fraction. Infinity counts as the next power of two.
double value_of(unsigned bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = static_cast<int>((bits & 0x7fff) >> fraction_bits);
  const unsigned significand =
      (bits & ((1U << fraction_bits) - 1)) | (exponent > 0 ? 1U << fraction_bits : 0);
  return std::ldexp((bits & 0x8000) != 0 ? -1.0 * significand : significand,
                    std::max(exponent, 1) - bias - fraction_bits);
}

TEST(Combine, SixteenBitFloatsRoundToTheNearestAndTiesToEven) {
  for (const auto& [type, fraction_bits] :
       {std::pair(DataType::float16, 10), std::pair(DataType::bfloat16, 7)}) {
    const auto infinity = static_cast<std::uint16_t>(0x7fff >> fraction_bits << fraction_bits);
    const Buffer others = pattern(2 << 16);
    for (unsigned left = 0; left < 1 << 16; ++left) {
      const auto right = detail::load<std::uint16_t>(&others[2 * left]);
      if ((left & 0x7fff) >= infinity || (right & 0x7fff) >= infinity) continue;
      const double exact = value_of(left, fraction_bits) * value_of(right, fraction_bits);
      const unsigned got = combined(ReduceOp::product, type, static_cast<std::uint16_t>(left), right);
      const double error = std::abs(value_of(got, fraction_bits) - exact);
      for (const unsigned neighbour :
           {got - ((got & 0x7fff) > 0 ? 1 : 0), got + ((got & 0x7fff) < infinity ? 1 : 0)}) {
        const double other_error = std::abs(value_of(neighbour, fraction_bits) - exact);
        // Far past the largest number, all errors look alike.
        ASSERT_TRUE(neighbour == got || error < other_error || (error == other_error && got % 2 == 0))
            << left << " " << right;
      }
    }
    EXPECT_GT(combined<std::uint16_t>(ReduceOp::sum, type, infinity, infinity | 0x8000) & 0x7fff, infinity);
  }
}

TEST(Combine, EveryInstructionSetGivesTheSameBitsInPlaceAndUnaligned) {
  constexpr std::size_t count = 203;
  for (unsigned each = 0; each < 16 * 10; ++each) {
    const Reduction reduction{static_cast<ReduceOp>(each % 10), static_cast<DataType>(each / 10)};
    const std::size_t size = element_size(reduction);
    if (size == 0 || size > 8) continue;
    std::array operands{pattern(1 + count * size, each), pattern(1 + count * size, each + 1000)};
    // With this bit clear, no float is a NaN, whose bits are the CPU's choice.
    for (std::size_t at = 2; at < operands[0].size() && reduction.type >= DataType::float32; at += 2) {
      for (Buffer& operand : operands) operand[at] &= std::byte{0xbf};
    }
    Buffer expected = operands[0];
    for (std::size_t at = 1; at < expected.size(); at += size)
      detail::combine_for(reduction, InstructionSet::baseline)(&expected[at], &operands[0][at],
                                                               &operands[1][at], 1);
    for (const InstructionSet set :
         {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
      if (set > detail::best_instruction_set()) break;
      Buffer result = operands[0];
      detail::combine_for(reduction, set)(&result[1], &result[1], &operands[1][1], count);
      EXPECT_TRUE(same(result, expected)) << each;
    }
  }
}

}  // namespace
}  // namespace sennit::test
