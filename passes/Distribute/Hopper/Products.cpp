//===- Products.cpp - Products between the rings' waits -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/HopperLanes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static bool isUsedFrom(Operation *op, Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return !op->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(op);
  });
}

// Left alone, LLVM sinks this work below the next product. Two products are
// then live at once, which the registers cannot hold.
void HopperLanes::prepareFor(Operation *op) {
  if (op == endOfProducts) {
    waitAhead(findProductBefore(op));
    finishProducts();
  }
  if (auto loop = dyn_cast<scf::ForOp>(op))
    prepareLoop(loop);
  if (!isa<MmaOp, scf::YieldOp>(op))
    return;
  MmaOp product = findProductBefore(op);
  if (!product)
    return;
  DenseSet<Value> derived = {product};
  for (Operation *next = product->getNextNode(); next != op;
       next = next->getNextNode()) {
    if (llvm::none_of(next->getOperands(),
                      [&](Value value) { return derived.contains(value); }))
      continue;
    for (Value result : next->getResults()) {
      derived.insert(result);
      auto tile = dyn_cast<VectorType>(result.getType());
      if (tile && tile.getElementType().isF32() && isUsedFrom(op, result))
        setRegisters(result, pin(getRegisters(next, result)));
    }
  }
}

void HopperLanes::distributeMma(MmaOp mma) {
  if (followsProduct(mma))
    return;
  SmallVector<MmaOp> products = {mma};
  while (followsProduct(products.back()->getNextNode()))
    products.push_back(cast<MmaOp>(products.back()->getNextNode()));

  // Without an accumulator the input is ignored. Passing the last product makes
  // ptxas reuse its registers rather than overlap the two and spill.
  SmallVector<Value> initial;
  if (mma.getAccumulator())
    initial = pin(getRegisters(mma, mma.getAccumulator()));
  else if (MmaOp last = findProductBefore(mma);
           last && last.getType() == mma.getType() && !isUsedFrom(mma, last))
    initial = getRegisters(mma, last);
  if (plan.turn && mma == plan.turn->begin)
    awaitTurn();
  if (plan.turn && mma == plan.turn->end)
    passTurn();
  startProducts(products, initial);
  endOfProducts = products.back()->getNextNode();
  while (isa_and_present<ReadOp>(endOfProducts))
    endOfProducts = endOfProducts->getNextNode();
  if (!endOfProducts)
    finishProducts();
}
