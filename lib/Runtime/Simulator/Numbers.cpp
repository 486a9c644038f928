//===- Numbers.cpp - Narrow numbers, and products of matrices -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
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

Decoder::Decoder(Format format) : bytes(format <= Format::BF16 ? 2 : 1) {
  struct Table {
    std::once_flag once;
    std::vector<float> values;
  };
  static std::array<Table, static_cast<size_t>(Format::U8) + 1> tables;
  Table &table = tables[static_cast<size_t>(format)];
  std::call_once(table.once, [&] {
    for (uint32_t code = 0; code >> 8 * bytes == 0; ++code)
      table.values.push_back(decode(code, format));
  });
  values = table.values.data();
}

double simulator::sluiceSimDecode(uint32_t bits, Format format) {
  return Decoder(format)(&bits, 0);
}

uint32_t simulator::sluiceSimEncode(double value, Format format,
                                    uint32_t saturates) {
  const Encoding &type = kEncodings[static_cast<size_t>(format)];
  uint32_t signBit = 1 << (type.bits - 1);
  if (std::isnan(value))
    return signBit - 1;
  uint32_t code = type.largest + 1;
  if (!std::isinf(value)) {
    int exponent = std::max(std::ilogb(value), 1 - type.bias);
    double steps = std::ldexp(std::abs(value), type.mantissaBits - exponent);
    // A mantissa that rounds up to 2 carries into the exponent.
    code =
        ((exponent + type.bias - 1) << type.mantissaBits) + std::lrint(steps);
  }
  return (std::signbit(value) ? signBit : 0) |
         std::min(code, type.largest + (saturates ? 0 : 1));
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
