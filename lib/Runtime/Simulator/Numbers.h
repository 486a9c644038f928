//===- Numbers.h - Narrow numbers, and products of matrices ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_NUMBERS_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_NUMBERS_H

#include "Runtime/Simulator/Interface.h"

#include <bit>

namespace sluice::simulator {

/// Reads elements of one format, exactly.
class Decoder {
public:
  explicit Decoder(Format format);

  uint32_t getBytes() const { return bytes; }

  /// Element `index` of the packed `elements`.
  float operator()(const void *elements, size_t index) const {
    const auto *first = static_cast<const uint8_t *>(elements) + index * bytes;
    return values[bytes == 1 ? first[0] : first[0] | first[1] << 8];
  }

private:
  const float *values;
  uint32_t bytes;
};

/// Sets `product[m][n]` to the sum of `a[m][k] * b[k][n]`, in `f32`. That is
/// exact for 8-bit integers up to a depth of 256. `columns` is a multiple of 8.
void multiply(const float *a, const float *b, float *product, size_t rows,
              size_t columns, size_t depth);

/// Adds `term` to the bits of a sum: an integer if its factors were integers,
/// and else an `f32`.
inline void accumulate(uint32_t &sum, float term, Format factors) {
  sum = factors >= Format::S8
            ? sum + static_cast<int32_t>(term)
            : std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + term);
}

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_NUMBERS_H
