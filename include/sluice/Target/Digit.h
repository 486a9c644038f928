//===- Digit.h - How a layout is written down -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A layout says which element of a tile each register of each lane holds. It
// writes a register's, a lane's and a warp's number in mixed radix, lowest
// digit first. Raising a digit by one moves a fixed step through the tile, and
// an element's position is the sum over all digits.
//
// One warp's share of a tensor core's 16x8 result has
//
//   registers = [2 by [0, 1], 2 by [8, 0]], lanes = [4 by [0, 2], 8 by [1, 0]]
//
// which is this table, where 5.1 is lane 5's register 1:
//
//   column   0     1     2     3     4     5     6     7
//   row 0   0.0   0.1   1.0   1.1   2.0   2.1   3.0   3.1
//   row 1   4.0   4.1   5.0   5.1   6.0   6.1   7.0   7.1
//   ...
//   row 8   0.2   0.3   1.2   1.3   2.2   2.3   3.2   3.3
//   ...
//
// Lanes or warps that differ only in a digit of step [0, 0] hold copies.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_TARGET_DIGIT_H
#define SLUICE_TARGET_DIGIT_H

#include "llvm/ADT/Hashing.h"

#include <array>
#include <cstdint>

namespace mlir::sluice {

/// A row and a column.
using Position = std::array<int64_t, 2>;

struct Digit {
  int64_t size;
  Position step;

  bool replicates() const { return step == Position{0, 0}; }
  bool operator==(const Digit &) const = default;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM looks this name up.
inline llvm::hash_code hash_value(const Digit &digit) {
  return llvm::hash_combine(digit.size, digit.step[0], digit.step[1]);
}

} // namespace mlir::sluice

#endif // SLUICE_TARGET_DIGIT_H
