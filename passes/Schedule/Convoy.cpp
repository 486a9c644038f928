//===- Convoy.cpp - An op on its way through a block ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Schedule/Convoy.h"

#include "Support/Caches.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::schedule;

/// Keeps the work on each collective from growing with the block.
static constexpr size_t kMostOps = 512;

bool schedule::onlyAsserts(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    auto effects = dyn_cast<MemoryEffectOpInterface>(op);
    bool isFree = effects ? effects.hasNoEffect()
                          : op->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    return isFree || isa<cf::AssertOp>(op) ? WalkResult::advance()
                                           : WalkResult::interrupt();
  });
  return !walk.wasInterrupted();
}

static SmallVector<Value> findReadOrigins(Operation *op) {
  SmallVector<Value> origins;
  for (Value value : getUsedValues(op))
    if (isa<TensorType>(value.getType()))
      origins.push_back(getOrigin(value));
  return origins;
}

Convoy::Convoy(Operation *leader) : movesUp(isa<StartOpInterface>(leader)) {
  moved.push_back(leader);
  carry(leader);
  // The inputs are read until the wait.
  if (auto wait = dyn_cast<WaitOp>(leader))
    caches.insert_range(findReadOrigins(wait.getStart()));
}

bool Convoy::mustCarry(Operation *op) const {
  if (movesUp)
    return needed.contains(op) || isa<cf::AssertOp>(op);
  return llvm::any_of(getUsedValues(op), [&](Value value) {
    return carried.contains(value.getDefiningOp());
  });
}

bool Convoy::mayPass(Operation *op) const {
  if (!onlyAsserts(op) && !isa<WaitOp>(op) &&
      (movesUp || !isa<StartOpInterface>(op)))
    return false;
  return llvm::none_of(movesUp ? findReadOrigins(op) : findUpdatedOrigins(op),
                       [&](Value origin) { return caches.contains(origin); });
}

void Convoy::carry(Operation *op) {
  carried.insert(op);
  caches.insert_range(movesUp ? findUpdatedOrigins(op) : findReadOrigins(op));
  if (movesUp)
    for (Value value : getUsedValues(op))
      needed.insert(value.getDefiningOp());
}

Operation *Convoy::advance() {
  while (moved.size() < kMostOps) {
    Operation *op =
        movesUp ? moved.back()->getPrevNode() : moved.back()->getNextNode();
    if (!op || op->mightHaveTrait<OpTrait::IsTerminator>())
      return nullptr;
    bool isCarried = mustCarry(op);
    if (isCarried ? !onlyAsserts(op) || (!movesUp && isa<cf::AssertOp>(op))
                  : !mayPass(op))
      return nullptr;
    moved.push_back(op);
    if (!isCarried)
      return op;
    carry(op);
  }
  return nullptr;
}

void Convoy::moveBeyond(RewriterBase &rewriter, Operation *passed) {
  auto before =
      ArrayRef(moved).take_until([&](Operation *op) { return op == passed; });
  for (Operation *op : llvm::reverse(before)) {
    if (!carried.contains(op))
      continue;
    if (movesUp)
      rewriter.moveOpBefore(op, passed);
    else
      rewriter.moveOpAfter(op, passed);
  }
}
