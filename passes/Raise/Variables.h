//===- Variables.h - Changes of variables ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A front end flattens loops as it likes: one index may run over sequences and
// heads at once. A matcher splits such variables until each part plays one
// role, and then joins those with the same role. With n < 12:
//
//   element      K[n/4, n/2%2], Q[n]
//   split        K[a, b], Q[4a + 2b + c]      n = 4a + 2b + c
//   join b, c    K[a, h/2], Q[4a + h]         b = h/2, c = h%2
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_VARIABLES_H
#define SLUICE_PASSES_RAISE_VARIABLES_H

#include "Raise/Index.h"

namespace mlir::sluice::raising {

using Variables = SmallVector<unsigned, 4>;

struct Substitution {
  /// Of the new variables.
  Shape extents;
  /// Each old variable in terms of the new ones.
  SmallVector<std::optional<Index>> values;

  /// Fails if an index has no normal form in the new variables.
  LogicalResult apply(Position &position) const;
};

/// Splits variables where `digits` begin and end, as far as the parts divide
/// them evenly. The new variables count in the same order as the old ones.
Substitution splitVariables(ArrayRef<Size> extents, ArrayRef<Digit> digits);

/// Makes a variable of each group, whose members are listed outermost first.
/// Variables of no group become zero.
std::optional<Substitution> joinVariables(ArrayRef<Size> extents,
                                          ArrayRef<Variables> groups);

/// The row-major offset of the given variables.
Index linearizeVariables(ArrayRef<Size> extents, ArrayRef<unsigned> variables);

/// Whether any of the digits is of `variable`.
bool uses(ArrayRef<Digit> digits, unsigned variable);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_VARIABLES_H
