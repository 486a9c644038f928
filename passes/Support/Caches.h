//===- Caches.h - Following a cache through a program ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An update gives a new tensor, a later *version* of its cache, and a reshape
// gives the same elements in another shape. Unless something forces a copy, all
// of them end up in one buffer.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SUPPORT_CACHES_H
#define SLUICE_PASSES_SUPPORT_CACHES_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::sluice {

/// Attention's kernels keep a head's row in registers or on the stack.
inline constexpr int64_t kWidestHead = 2048;

/// The operands of `op` that are caches which it updates.
OperandRange getCachesWritten(Operation *op);

/// The operands of `op` that are caches which it attends to.
SmallVector<Value> getCachesRead(Operation *op);

/// The tensor or memref of which `value` is the whole, reshaped or updated, on
/// every path through the control flow. That may be `value` itself.
Value getOrigin(Value value);

/// `value`, its earlier versions and shapes, and all that they are slices of or
/// have had inserted.
SetVector<Value> getAncestors(Value value);

/// The origins of the caches that `root`, or an op in it, updates.
SmallVector<Value> findUpdatedOrigins(Operation *root);

/// Whether any of those is one of `origins`.
bool updatesAny(Operation *root, const DenseSet<Value> &origins);

/// Whether a kernel can take the memref `buffer`, at most after a
/// `sluice.rebase`: it has no gaps, and is sure to be aligned to 16 bytes.
bool isUsableInPlace(Value buffer);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SUPPORT_CACHES_H
