//===- LoopNest.h - The loops of a linalg op on memrefs -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_OUTLINE_LOOPNEST_H
#define SLUICE_PASSES_OUTLINE_LOOPNEST_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::sluice::outline {

/// The product of `sizes`.
Int multiply(KernelBuilder &b, ArrayRef<Value> sizes);

/// The indices of position `linear` in a row-major array of `sizes`.
SmallVector<Value> delinearize(KernelBuilder &b, Int linear,
                               ArrayRef<Value> sizes);

/// The sizes of a memref.
SmallVector<Value> getSizes(KernelBuilder &b, Value array);

/// Splits a linalg op's loops in two. A *point* fixes the loops whose steps
/// write different elements, so points can run at once. The other loops run in
/// order within a point. The last index of a point, its *column*, is the one
/// that moves fastest through the first output.
class LoopNest {
public:
  LoopNest(KernelBuilder &b, linalg::LinalgOp op);

  /// The extent of each index of a point.
  SmallVector<Value> getPointSizes() const { return getSizesOf(parallel); }
  /// How often the body runs for one point.
  Int countSteps() const { return multiply(b, getSizesOf(sequential)); }
  /// Whether consecutive columns touch consecutive elements of every operand.
  bool hasContiguousColumns();

  /// Computes one point, keeping its partial results in registers.
  void emitPoint(ArrayRef<Value> point);
  /// Computes the points `[row..., begin]` up to `[row..., end]`, with the
  /// columns as the innermost loop.
  void emitColumns(ArrayRef<Value> row, Int begin, Int end);

private:
  using Values = SmallVector<Value>;

  Values getSizesOf(ArrayRef<unsigned> loops) const;
  Values emitLoops(ArrayRef<unsigned> loops, ValueRange carried,
                   function_ref<Values(ValueRange)> body);
  Values getIndices(OpOperand &operand);
  Value load(OpOperand &operand);
  Values loadOutputs();
  void storeOutputs(ValueRange values);
  Values emitBody(ValueRange outputs);

  KernelBuilder &b;
  linalg::LinalgOp op;
  SmallVector<unsigned> parallel;
  SmallVector<unsigned> sequential;
  /// For each loop, its extent and its current index.
  Values sizes;
  Values indices;
};

} // namespace mlir::sluice::outline

#endif // SLUICE_PASSES_OUTLINE_LOOPNEST_H
