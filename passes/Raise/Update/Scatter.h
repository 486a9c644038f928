//===- Scatter.h - Writes of rows, whatever op spells them ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A scatter, an insertion or a loop of those is a `sluice.cache_update` if:
//
//  U1. It is well-formed, and replaces the elements that it writes.
//  U2. The cache is dense and of a type that the op takes.
//  U3. An insertion has static strides and covers the cache's last dimension.
//  U4. A loop takes constant steps, writes the cache once in each, and does not
//      read it.
//  U5. A loop takes its rows from a tensor outside it, and its indices from
//      integer arithmetic on such tensors.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_UPDATE_SCATTER_H
#define SLUICE_PASSES_RAISE_UPDATE_SCATTER_H

#include "Raise/Expression.h"
#include "Raise/Raiser.h"

namespace mlir::sluice::raising {

/// `cache[coordinates] = source`, for all values of the variables in row-major
/// order. A coordinate that is out of range writes nothing.
struct Scatter {
  Value cache;
  Shape extents;
  /// Equal elements, latest first.
  SmallVector<Term, 0> sources;
  SmallVector<Expression, 0> coordinates;
  /// Whether a negative coordinate counts from the end.
  bool wraps = false;
  /// Whether the source promises that no element is written twice.
  bool isUnique = false;
  /// The op that writes, inside any loops.
  Operation *write = nullptr;

  LogicalResult substitute(const Substitution &substitution);
};

/// Whether a result looks like an updated cache, so that it is worth a remark.
bool resemblesUpdate(OpResult result);

/// Checks all rules but that on the last dimension, for a result that resembles
/// an update.
std::optional<Scatter> matchScatter(ShapeFacts &facts, OpResult result,
                                    const NearMissReporter &decline);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_UPDATE_SCATTER_H
