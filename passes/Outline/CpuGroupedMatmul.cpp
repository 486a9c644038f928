//===- CpuGroupedMatmul.cpp - One product for each group ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/Formulas.h"
#include "Outline/CpuKernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using formulas::Span;

/// The matrix that `size` indices from `first` on pick along the first
/// dimension of `array`.
static Value viewMatrix(KernelBuilder &b, Value array, Value first,
                        OpFoldResult size) {
  auto type = cast<MemRefType>(array.getType());
  SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(type.getRank(), b.getIndexAttr(1));
  SmallVector<OpFoldResult> sizes = memref::getMixedSizes(b, b.getLoc(), array);
  offsets[0] = first;
  sizes[0] = size;
  SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
  return memref::SubViewOp::create(
      b,
      memref::SubViewOp::inferRankReducedResultType(
          ArrayRef(shape).take_back(2), type, offsets, sizes, strides),
      array, offsets, sizes, strides);
}

static void multiplyGroup(KernelBuilder &b, ScaledMatmulOp op, Int group,
                          Span rows) {
  auto viewRows = [&](Value matrix) {
    return viewMatrix(b, matrix, rows.begin, Value(rows.end - rows.begin));
  };
  auto viewGroup = [&](Value matrices) {
    return matrices ? viewMatrix(b, matrices, group, b.getIndexAttr(1))
                    : matrices;
  };
  Value lhs = viewRows(op.getLhs()), lhsScale = op.getLhsScale();
  if (lhsScale && op.getLhsBlock()->front() == 1)
    lhsScale = viewRows(lhsScale);
  Value rhs = viewGroup(op.getRhs()), rhsScale = viewGroup(op.getRhsScale());
  auto product = ScaledMatmulOp::create(
      b, Type(), lhs, lhsScale, rhs, rhsScale, /*groups=*/Value(),
      viewRows(op.getBuffer()), op.getLhsBlockAttr(), op.getRhsBlockAttr(),
      /*tile=*/nullptr);
  outline::emitCpuMatmul(b, product);
  product.erase();
}

void outline::emitCpuGroupedMatmul(KernelBuilder &b, ScaledMatmulOp op) {
  Value output = op.getBuffer();
  auto clear = [&](Int row) {
    b.loop(b.index(0), b.dim(output, 1), b.index(1), [&](Int column) {
      memref::StoreOp::create(b, b.real(getElementTypeOrSelf(output), 0),
                              output, ValueRange{row, column});
    });
  };
  auto visit = [&](Int group, Span rows, ValueRange) {
    Int count = b.dim(op.getGroups(), 0);
    b.when(group < count, [&] { multiplyGroup(b, op, group, rows); });
    b.when(group >= count,
           [&] { b.loop(rows.begin, rows.end, b.index(1), clear); });
    return SmallVector<Value>();
  };
  formulas::forEachGroup(b, op.getGroups(), b.dim(output, 0), {}, visit);
}
