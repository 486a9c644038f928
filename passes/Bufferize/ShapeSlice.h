//===- ShapeSlice.h - Compute values from the arguments' shapes alone -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_SHAPESLICE_H
#define SLUICE_PASSES_BUFFERIZE_SHAPESLICE_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::sluice {

/// Rebuilds values of a bufferized function in a block of its own, whose only
/// inputs are the dynamic sizes of the function's arguments. Each query gives
/// null for a value that depends on anything else.
class ShapeSlice {
public:
  /// `block` has one argument per dynamic size, in order.
  ShapeSlice(func::FuncOp function, Block &block);

  Value getValue(Value value);
  Value getSize(Value buffer, int64_t dimension);
  /// `size`, or an upper bound if it varies, as the last tile's does.
  Value getUpperBound(Value size);

  /// Appends to the block.
  KernelBuilder &getBuilder() { return b; }

private:
  Value getValue(OpFoldResult value);
  Value computeValue(Value value);
  Value computeSize(Value buffer, int64_t dimension);
  Value choose(Value condition, Value ifTrue, Value ifFalse);
  Value clone(OpResult result);

  KernelBuilder b;
  DenseMap<Value, Value> values;
  DenseMap<std::pair<Value, int64_t>, Value> sizes;
};

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_SHAPESLICE_H
