//===- Numbers.cpp - Narrow numbers, and products of matrices -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

using namespace sluice;
using namespace sluice::simulator;

namespace {
/// How a floating-point format spends its bits.
struct Encoding {
  int bits;
  int mantissaBits;
  int bias;
  /// The code of the largest finite value. Those above are not numbers, except
  /// that the first may be infinity.
  uint32_t largest;
  bool hasInfinity;
  /// If not, that code is the only NaN.
  bool hasNegativeZero;
};
} // namespace

/// In the order of `Format`.
static constexpr auto kEncodings =
    std::to_array<Encoding>({{16, 10, 15, 0x7BFF, true, true},
                             {16, 7, 127, 0x7F7F, true, true},
                             {8, 3, 7, 0x7E, false, true},
                             {8, 2, 15, 0x7B, true, true},
                             {8, 3, 8, 0x7F, false, false},
                             {8, 2, 16, 0x7F, false, false}});

static float decode(uint32_t code, Format format) {
  if (format == Format::S8)
    return static_cast<int8_t>(code);
  if (format == Format::U8)
    return static_cast<float>(code);
  const Encoding &type = kEncodings[static_cast<size_t>(format)];
  uint32_t signBit = 1 << (type.bits - 1), magnitude = code & ~signBit;
  float sign = code & signBit ? -1 : 1;
  if (magnitude == type.largest + 1 && type.hasInfinity)
    return sign * INFINITY;
  if (magnitude > type.largest || (code == signBit && !type.hasNegativeZero))
    return std::copysign(NAN, sign);
  // Subnormals have the exponent of the lowest normal values.
  int exponent = std::max<int>(magnitude >> type.mantissaBits, 1);
  uint32_t steps = magnitude - ((exponent - 1) << type.mantissaBits);
  return sign * std::ldexp(static_cast<float>(steps),
                           exponent - type.bias - type.mantissaBits);
}

static uint32_t countBytes(Format format) {
  return format <= Format::BF16 ? 2 : 1;
}

/// The value of each code, for each format.
/// Never destroyed, as a library may be called while the process exits.
static const auto &kValues = *new auto([] {
  std::array<std::vector<float>, static_cast<size_t>(Format::U8) + 1> tables;
  for (uint32_t i = 0; i < tables.size(); ++i)
    for (uint32_t code = 0; code >> 8 * countBytes(Format{i}) == 0; ++code)
      tables[i].push_back(decode(code, Format{i}));
  return tables;
}());

Decoder::Decoder(Format format)
    : values(kValues[static_cast<size_t>(format)].data()),
      bytes(countBytes(format)) {}

static uint32_t encode(double value, Format format, bool saturates) {
  constexpr int kMantissaBits = 52, kBias = 1023;
  const Encoding &type = kEncodings[static_cast<size_t>(format)];
  uint32_t signBit = 1 << (type.bits - 1);
  if (std::isnan(value))
    return signBit - 1;
  // Every format overflows well below this.
  double magnitude = std::min(std::abs(value), 0x1p200);
  int64_t exponent = std::max<int64_t>(
      (std::bit_cast<int64_t>(magnitude) >> kMantissaBits) - kBias,
      1 - type.bias);
  // Adding a number whose last bit is worth one step rounds to a count of
  // steps.
  int64_t offset = (exponent - type.mantissaBits + kMantissaBits + kBias)
                   << kMantissaBits;
  int64_t steps =
      std::bit_cast<int64_t>(magnitude + std::bit_cast<double>(offset)) -
      offset;
  // A mantissa that rounds up to 2 carries into the exponent.
  uint32_t code = ((exponent + type.bias - 1) << type.mantissaBits) + steps;
  return (std::signbit(value) ? signBit : 0) |
         std::min(code, type.largest + (saturates ? 0 : 1));
}

double simulator::sluiceSimDecode(uint32_t bits, Format format) {
  return Decoder(format)(&bits, 0);
}

uint32_t simulator::sluiceSimEncode(double value, Format format,
                                    uint32_t saturates) {
  return encode(value, format, saturates);
}

uint32_t simulator::sluiceSimWidenPair(uint32_t pair, Format format) {
  auto widen = [&](size_t i) {
    return encode(Decoder(format)(&pair, i), Format::F16, /*saturates=*/false);
  };
  return widen(0) | widen(1) << 16;
}

uint32_t simulator::sluiceSimMultiplyPairs(uint32_t lhs, uint32_t rhs,
                                           Format format) {
  Decoder read(format);
  auto multiply = [&](size_t i) {
    return encode(double{read(&lhs, i)} * read(&rhs, i), format,
                  /*saturates=*/false);
  };
  return multiply(0) | multiply(1) << 16;
}

void simulator::multiply(const float *a, const float *b, float *product,
                         size_t rows, size_t columns, size_t depth) {
  constexpr size_t kStrip = 8;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; column += kStrip) {
      std::array<float, kStrip> sums{};
      for (size_t k = 0; k < depth; ++k)
        for (size_t i = 0; i < kStrip; ++i)
          sums[i] += a[row * depth + k] * b[k * columns + column + i];
      std::ranges::copy(sums, product + row * columns + column);
    }
  }
}

float simulator::sluiceSimApproximate(Approximation function, float x) {
  auto flush = [](float value) {
    return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value)
                                                  : value;
  };
  if (function == Approximation::Tanh)
    return std::tanh(x);
  return flush(function == Approximation::Exp2 ? std::exp2(x) : 1 / flush(x));
}
