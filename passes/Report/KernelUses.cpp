//===- KernelUses.cpp - How a tile kernel uses its arrays -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/KernelUses.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;

/// What `result` is made of: operands, or what a branch or a loop yields.
static SmallVector<Value> getSources(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<tile::WaitTilesOp>(op))
    return {op->getOperand(result.getResultNumber())};
  SmallVector<Value> sources = op->getOperands();
  if (isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp>(op))
    for (Region &region : op->getRegions())
      sources.push_back(
          region.front().getTerminator()->getOperand(result.getResultNumber()));
  return sources;
}

/// `roots` and what they are made of, through the values that are `followed`.
static SetVector<Value> traceBack(ValueRange roots,
                                  function_ref<bool(Value)> isFollowed) {
  SetVector<Value> found(llvm::from_range,
                         llvm::make_filter_range(roots, isFollowed));
  for (size_t next = 0; next < found.size(); ++next)
    if (auto result = dyn_cast<OpResult>(found[next]))
      found.insert_range(
          llvm::filter_to_vector(getSources(result), isFollowed));
  return found;
}

static bool isBuffer(Value value) { return isa<MemRefType>(value.getType()); }

/// The kernel's arguments that `buffer` may be a view of.
static SmallVector<BlockArgument> findArguments(Value buffer) {
  SmallVector<BlockArgument> arguments;
  for (Value value : traceBack(buffer, isBuffer))
    if (auto argument = dyn_cast<BlockArgument>(value);
        argument && isa<tile::KernelOp>(argument.getOwner()->getParentOp()))
      arguments.push_back(argument);
  return arguments;
}

static bool isIndexedByData(Operation *access) {
  // A mask says whether an element is touched, and not which.
  auto isNumber = [](Value value) {
    Type element = getElementTypeOrSelf(value);
    return !isBuffer(value) && element.isIntOrIndex() && !element.isInteger(1);
  };
  // What is stored may come before the buffer, and positions come after it.
  OperandRange operands = access->getOperands();
  SmallVector<Value> positions(llvm::find_if(operands, isBuffer),
                               operands.end());
  return llvm::any_of(traceBack(positions, isNumber), [](Value value) {
    Operation *source = value.getDefiningOp();
    return source && hasEffect<MemoryEffects::Read>(source);
  });
}

/// The arguments whose consecutive rows are copied into `factor`.
static SmallVector<BlockArgument> findMatrices(Value factor) {
  auto isTile = [](Value value) {
    return isa<VectorType, tile::PendingType, tile::SharedType>(
        value.getType());
  };
  SmallVector<BlockArgument> matrices;
  for (Value value : traceBack(factor, isTile))
    if (auto copy = value.getDefiningOp<tile::CopyOp>();
        copy && !copy.gathers())
      matrices.append(findArguments(copy.getSource()));
  return matrices;
}

static bool haveRowsAlike(BlockArgument lhs, BlockArgument rhs) {
  auto left = cast<MemRefType>(lhs.getType()).getShape();
  auto right = cast<MemRefType>(rhs.getType()).getShape();
  return !left.empty() && !right.empty() &&
         succeeded(verifyCompatibleDims({left.back(), right.back()}));
}

KernelUses::KernelUses(tile::KernelOp kernel) {
  kernel.walk([&](MemoryEffectOpInterface op) {
    for (Value buffer : llvm::make_filter_range(op->getOperands(), isBuffer)) {
      bool reads = hasEffect<MemoryEffects::Read>(op, buffer);
      bool writes = hasEffect<MemoryEffects::Write>(op, buffer);
      if (!reads && !writes)
        continue;
      for (BlockArgument argument : findArguments(buffer)) {
        Use &use = arrays[argument];
        use.isRead |= reads;
        use.isWritten |= writes;
        use.isIndexedByData = use.isIndexedByData || isIndexedByData(op);
      }
    }
  });
  kernel.walk([&](tile::MmaOp op) {
    for (BlockArgument lhs : findMatrices(op.getLhs()))
      for (BlockArgument rhs : findMatrices(op.getRhs()))
        if (haveRowsAlike(lhs, rhs)) {
          products.insert({lhs, rhs});
          arrays[lhs].isFactor = arrays[rhs].isFactor = true;
        }
  });
}
