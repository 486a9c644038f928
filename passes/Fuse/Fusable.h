//===- Fusable.h - Which ops a kernel can compute in registers ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op joins an anchor only if:
//
//   F1. An element of its result is a formula, without effects or loops, of a
//       few elements of its operands. Ahead of an update it may also quantise
//       blocks of rows, and anywhere but after a product reduce them.
//   F2. If it follows the anchor, it reads each element of the anchor's result
//       where it writes its own.
//   F3. Nothing outside needs its result, unless that is the fusion's, or the
//       op comes before the anchor and is cheap to compute twice.
//   F4. It reads no cache that is written before the fusion ends.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_FUSABLE_H
#define SLUICE_PASSES_FUSE_FUSABLE_H

#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::fusion {

/// The ops of one fusion.
using OpSet = llvm::SetVector<Operation *>;

/// Whether `op` gives its first operand's elements in the same order.
bool isReshape(Operation *op);

/// Whether the result of `op` will share the buffer of its first operand.
bool isView(Operation *op);

/// Whether its operands and results are numbers, or dense tensors of some.
bool worksOnNumbers(Operation *op);

inline int64_t getRowWidth(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape().back();
}

/// The op in the body of a linalg op that breaks F1, or null.
Operation *findUnfusableScalarOp(Operation *op, bool mayAssert = false);

/// Rule F1. The last op of a row kernel `mayAssert`.
bool isFusable(Operation *op, bool mayAssert = false);

/// Whether `op` is a `sluice.quantize` whose blocks lie along a static last
/// dimension.
bool quantizesRows(Operation *op);

/// The uses, in `op` or in its body, that read a tensor's elements.
SmallVector<OpOperand *> getReads(Operation *op);

/// Whether element i of its owner's result, in row-major order, needs no other
/// element of `use` than i.
bool readsInPlace(OpOperand &use);

/// Whether `op` reads the elements of a result of one of `ops`.
bool readsFrom(Operation *op, const OpSet &ops);

/// Rule F2, where `followers` are the anchor and the ops that depend on it.
bool followsInPlace(Operation *op, const OpSet &followers);

/// Whether `op` does no more than move, convert or compute indices (F3).
bool isCheap(Operation *op);

/// An update, at `end` or before it, of a cache that `op` reads (F4), or null.
Operation *findOverwriter(Operation *op, Operation *end);

} // namespace mlir::sluice::fusion

#endif // SLUICE_PASSES_FUSE_FUSABLE_H
