//===- MergeUpdates.cpp - Merges independent updates of caches ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/MergeUpdates.h"

#include "Support/Caches.h"
#include "Support/PassUtils.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;

/// A kernel's code and parameters grow with each cache, and CUDA limits the
/// latter.
static constexpr size_t kMostCaches = 64;
/// M2. Each layer of a model depends on all before it, so a search without a
/// bound would go through the rest of the model.
static constexpr int kMostDependentUpdates = 8;

/// M1.
static bool areAlike(CacheUpdateOp a, CacheUpdateOp b) {
  return a.getSlots() == b.getSlots() && a.getTable() == b.getTable() &&
         a.getPositions() == b.getPositions() &&
         a.getStarts() == b.getStarts() &&
         a.getCaches().size() + b.getCaches().size() <= kMostCaches;
}

namespace {
/// An update and the ops that depend on it, on their way down a block.
class Convoy {
public:
  explicit Convoy(CacheUpdateOp update) {
    ops.insert(update);
    for (Value operand :
         update.getOperands().drop_front(update.getNumResults()))
      addRead(operand);
  }

  /// Takes `op` along if it depends on the update, and else passes it. Fails if
  /// that breaks M3 or M4.
  LogicalResult visit(Operation *op) {
    SetVector<Value> used = getUsedValues(op);
    if (llvm::none_of(used, [&](Value value) {
          return ops.contains(value.getDefiningOp());
        }))
      return success(!updatesAny(op, read));
    ops.insert(op);
    for (Value value : used)
      addRead(value);
    return success(isMemoryEffectFree(op));
  }

  bool contains(Operation *op) const { return ops.contains(op); }
  ArrayRef<Operation *> getDependents() const {
    return ops.getArrayRef().drop_front();
  }

private:
  void addRead(Value value) {
    if (isa<TensorType>(value.getType()) &&
        !ops.contains(value.getDefiningOp()))
      read.insert(getOrigin(value));
  }

  SetVector<Operation *> ops;
  /// The origins of the tensors that they take from other ops.
  DenseSet<Value> read;
};
} // namespace

/// Replaces both by one op, where `second` is.
static void merge(RewriterBase &rewriter, CacheUpdateOp first,
                  CacheUpdateOp second, ArrayRef<Operation *> dependents) {
  SmallVector<Value> caches, rows;
  SmallVector<StringRef> layouts;
  for (CacheUpdateOp op : {first, second}) {
    llvm::append_range(caches, op.getCaches());
    llvm::append_range(rows, op.getRows());
    for (size_t index : llvm::seq(op.getCaches().size()))
      layouts.push_back(getName(op.getCacheShape(index).layout));
  }
  bool namesLayouts = first.getLayouts() || second.getLayouts();
  rewriter.setInsertionPoint(second);
  auto merged = CacheUpdateOp::create(
      rewriter, rewriter.getFusedLoc({first.getLoc(), second.getLoc()}),
      ValueRange(caches).getTypes(), caches, rows, first.getSlots(),
      first.getTable(), first.getPositions(), first.getStarts(),
      namesLayouts ? rewriter.getStrArrayAttr(layouts) : nullptr,
      first.getUnique() && second.getUnique());
  for (Operation *op : dependents)
    rewriter.moveOpBefore(op, second);
  size_t split = first.getNumResults();
  rewriter.replaceOp(first, merged.getResults().take_front(split));
  rewriter.replaceOp(second, merged.getResults().drop_front(split));
}

/// Merges `first` with the next update that the rules allow.
static LogicalResult mergeWithNext(RewriterBase &rewriter,
                                   CacheUpdateOp first) {
  Convoy convoy(first);
  int dependentUpdates = 0;
  for (Operation *op = first->getNextNode(); op && succeeded(convoy.visit(op));
       op = op->getNextNode()) {
    auto second = dyn_cast<CacheUpdateOp>(op);
    if (second && areAlike(first, second) && !convoy.contains(second)) {
      merge(rewriter, first, second, convoy.getDependents());
      return success();
    }
    if (second && convoy.contains(second) &&
        ++dependentUpdates > kMostDependentUpdates)
      break;
  }
  return failure();
}

void mlir::sluice::mergeCacheUpdates(RewriterBase &rewriter, Block &block) {
  // A merge moves ops only down, so the walk goes on from the last that stayed.
  Operation *settled = nullptr;
  while (!block.empty() && settled != &block.back()) {
    Operation *op = settled ? settled->getNextNode() : &block.front();
    auto update = dyn_cast<CacheUpdateOp>(op);
    if (!update || update.getNumResults() == 0 ||
        failed(mergeWithNext(rewriter, update)))
      settled = op;
  }
}
