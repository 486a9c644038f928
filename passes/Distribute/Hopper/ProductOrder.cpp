//===- ProductOrder.cpp - Keeping the matrix units busy -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/ProductOrder.h"

#include "Tile/Placement.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static constexpr int64_t kTwoWarpgroups = 8;

MmaOp tile::findProductBefore(Operation *op) {
  while ((op = op->getPrevNode()))
    if (auto mma = dyn_cast<MmaOp>(op))
      return mma;
  return {};
}

bool tile::followsProduct(Operation *op) {
  auto mma = dyn_cast_if_present<MmaOp>(op);
  auto ahead = mma ? dyn_cast_if_present<MmaOp>(op->getPrevNode()) : nullptr;
  return ahead && (!mma.getAccumulator() ||
                   (mma.getAccumulator() == ahead && ahead->hasOneUse()));
}

/// Moves the reads between `wait` and its first products, unless those need
/// them, to where the products run.
static void readDuringProducts(WaitTilesOp wait) {
  SetVector<Operation *> moved;
  auto needsMoved = [&](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return moved.contains(operand.getDefiningOp());
    });
  };
  Operation *op = wait->getNextNode();
  for (; op && op->getNumRegions() == 0 && (isa<ReadOp>(op) || isPure(op));
       op = op->getNextNode())
    if (isa<ReadOp>(op) || needsMoved(op))
      moved.insert(op);
  if (!isa_and_present<MmaOp>(op))
    return;
  while (!needsMoved(op) && followsProduct(op->getNextNode()))
    op = op->getNextNode();
  if (needsMoved(op))
    return;
  for (bool reads : {false, true})
    for (Operation *each : llvm::reverse(moved))
      if (isa<ReadOp>(each) == reads)
        each->moveAfter(op);
}

bool tile::alternatesProducts(scf::ForOp loop) {
  auto runsAlone = [](MmaOp mma) {
    return mma.isPlain() && !mma.getAccumulator() && !followsProduct(mma);
  };
  auto products = loop.getOps<MmaOp>();
  std::optional<APInt> steps = loop.getStaticTripCount();
  return !products.empty() && llvm::all_of(products, runsAlone) &&
         getWarpsRunning(loop) == kTwoWarpgroups && steps && !steps->isZero();
}

/// With two steps in a body, ptxas mixes the wait for a slot into the
/// arithmetic before it. It would keep the results of products that run
/// together apart, and run out of registers.
static void unrollIfItPays(scf::ForOp loop) {
  std::optional<APInt> steps = loop.getStaticTripCount();
  if (alternatesProducts(loop) && steps->urem(2) == 0 &&
      getConstantIntValue(loop.getLowerBound()) == 0)
    (void)loopUnrollByFactor(loop, 2);
}

void tile::shortenGapsBetweenProducts(KernelOp kernel) {
  kernel.walk(readDuringProducts);
  kernel.walk(unrollIfItPays);
}

std::optional<Turn> tile::findTurn(KernelOp kernel) {
  std::optional<Turn> turn;
  kernel.walk([&](MmaOp end) {
    MmaOp begin = findProductBefore(end);
    if (begin && isa<SharedType>(begin.getLhs().getType()) &&
        isa<VectorType>(end.getLhs().getType()) && !followsProduct(begin) &&
        !followsProduct(end) && getWarpsRunning(end) == kTwoWarpgroups)
      turn = {begin, end};
  });
  // What one warpgroup waits for within its turn may need the other.
  auto mayWait = [](Operation *op) -> WalkResult {
    return failure(isa<WaitTilesOp, FillOp, PutOp>(op));
  };
  if (turn)
    for (Operation *op = turn->begin; op != turn->end; op = op->getNextNode())
      if (op->walk(mayWait).wasInterrupted())
        return std::nullopt;
  return turn;
}
