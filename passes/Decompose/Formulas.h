//===- Formulas.h - The arithmetic of the sluice ops ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the decomposition and the plain kernels compute for one element. They
// differ only in the order in which they visit the elements.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_FORMULAS_H
#define SLUICE_PASSES_DECOMPOSE_FORMULAS_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::formulas {

/// The indices from `begin` up to, and without, `end`.
struct Span {
  Int begin;
  Int end;
};

/// The indices that block number `index` covers in a dimension of `size`.
Span getBlockSpan(KernelBuilder &b, Int index, int64_t block, Int size);
/// The number of the block that holds `index`.
Int getBlockIndex(KernelBuilder &b, Int index, int64_t block);
/// The number of blocks in a dimension of `size`.
Int countBlocks(KernelBuilder &b, Int size, int64_t block);

/// `type`, a scalar or shaped type, with other elements.
Type withElements(Type type, Type elements);

/// A scalar or vector of any element type of the ops, as `f32`.
Value widen(KernelBuilder &b, Value value);
/// One element of a tensor or memref, as `f32`.
Value read(KernelBuilder &b, Value array, ValueRange indices);
/// One element of a matrix, or of that of `group`, times its scale, as `f32`.
Value readScaled(KernelBuilder &b, const ScaledMatmulOp::Factor &factor,
                 Int row, Int k, Value group = nullptr);

/// Loops over the groups that `sizes` make of `rows`, and then over one more,
/// which has the rest. Spans have the type of `rows`. `body` maps the carried
/// values to the next group's.
SmallVector<Value> forEachGroup(
    KernelBuilder &b, Value sizes, Int rows, ValueRange initial,
    function_ref<SmallVector<Value>(Int group, Span rows, ValueRange)> body);

/// `max(amax, |x|)` on `f32` scalars or vectors. NaN wins.
Value updateAmax(KernelBuilder &b, Value amax, Value x);
/// The scale of a block, or a vector of them, in the type that is stored.
Value computeScale(KernelBuilder &b, QuantizeOp op, Value amax);
/// `x / scale`, saturated and rounded, on `f32` scalars or vectors.
Value quantize(KernelBuilder &b, QuantizeOp op, Value x, Value scale);

} // namespace mlir::sluice::formulas

#endif // SLUICE_PASSES_DECOMPOSE_FORMULAS_H
