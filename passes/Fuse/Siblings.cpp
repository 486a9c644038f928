//===- Siblings.cpp - Products of one matrix that share a launch ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/Siblings.h"

#include "Fuse/BlockOrder.h"
#include "Fuse/Fusable.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;

/// Each has its own code to store its tiles, and its own parameters.
static constexpr size_t kMostSiblings = 8;

static bool areSiblings(ScaledMatmulOp first, ScaledMatmulOp second) {
  auto matchesButForRows = [](Value a, Value b) {
    if (!a || !b)
      return a == b;
    auto x = cast<ShapedType>(a.getType()), y = cast<ShapedType>(b.getType());
    return x.hasStaticShape() && y.hasStaticShape() &&
           x.getNumElements() != 0 && y.getNumElements() != 0 &&
           x.getElementType() == y.getElementType() &&
           x.getDimSize(1) == y.getDimSize(1);
  };
  // An operand within one block of the other's may spell its own as it likes.
  auto fitsBlocksOf = [](ScaledMatmulOp op, ScaledMatmulOp other) {
    ArrayRef<int64_t> own = *op.getRhsBlock(), block = *other.getRhsBlock();
    int64_t rows = cast<ShapedType>(op.getRhs().getType()).getDimSize(0);
    return own[1] == block[1] &&
           cast<ShapedType>(op.getRhsScale().getType()).getDimSize(0) == 1 &&
           rows <= block[0] &&
           rows < cast<ShapedType>(other.getRhs().getType()).getDimSize(0);
  };
  return first.getResult() && second.getResult() && !first.getGroups() &&
         !second.getGroups() && first.getLhs() == second.getLhs() &&
         first.getLhsScale() == second.getLhsScale() &&
         first.getLhsBlock() == second.getLhsBlock() &&
         first.getTile() == second.getTile() &&
         getElementTypeOrSelf(first.getResult()) ==
             getElementTypeOrSelf(second.getResult()) &&
         matchesButForRows(first.getRhs(), second.getRhs()) &&
         matchesButForRows(first.getRhsScale(), second.getRhsScale()) &&
         (first.getRhsBlock() == second.getRhsBlock() ||
          fitsBlocksOf(first, second) || fitsBlocksOf(second, first));
}

bool fusion::joinsSiblings(Operation *op, ArrayRef<Operation *> others) {
  return llvm::all_of(others, [&](Operation *other) {
    return isa<ScaledMatmulOp>(op) && isa<ScaledMatmulOp>(other) &&
           areSiblings(cast<ScaledMatmulOp>(op), cast<ScaledMatmulOp>(other));
  });
}

/// Adds the views that must move for `value` to be known at `place`. Fails if
/// anything else would have to.
static LogicalResult findLateViews(Value value, Operation *place,
                                   SetVector<Operation *> &views) {
  Operation *source = value.getDefiningOp();
  if (!source || source->getBlock() != place->getBlock() ||
      fusion::isBefore(source, place))
    return success();
  if (!fusion::isView(source) && !source->hasTrait<OpTrait::ConstantLike>())
    return failure();
  for (Value operand : source->getOperands())
    if (failed(findLateViews(operand, place, views)))
      return failure();
  views.insert(source);
  return success();
}

SmallVector<Operation *> fusion::gatherSiblings(RewriterBase &rewriter,
                                                ScaledMatmulOp first) {
  SetVector<Operation *> users(llvm::from_range, first.getLhs().getUsers());
  auto later = llvm::filter_to_vector(users, [&](Operation *user) {
    auto other = dyn_cast<ScaledMatmulOp>(user);
    return other && other != first && other->getBlock() == first->getBlock() &&
           fusion::isBefore(first, other);
  });
  llvm::sort(later, InBlockOrder());

  SmallVector<Operation *> siblings = {first};
  for (Operation *op : later) {
    SetVector<Operation *> views;
    if (siblings.size() == kMostSiblings)
      break;
    if (!joinsSiblings(op, siblings))
      continue;
    if (llvm::any_of(op->getOperands(), [&](Value operand) {
          return failed(findLateViews(operand, first, views));
        })) {
      emitRemark(op->getLoc(),
                 "shares no launch with an earlier product of the same matrix: "
                 "its other operand is computed after that (rule S2)");
      continue;
    }
    for (Operation *view : views)
      rewriter.moveOpBefore(view, first);
    rewriter.moveOpAfter(op, siblings.back());
    siblings.push_back(op);
  }
  return siblings;
}
