//===- QueuePlan.cpp - Where queues lie in shared memory ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/QueuePlan.h"

#include "Tile/ChipModel.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

void QueuePlan::placeQueues(KernelOp kernel, bool aligned) {
  for (RingOp ring : kernel.getOps<RingOp>()) {
    for (Value queue : ring.getQueues()) {
      VectorType tile = cast<QueueType>(queue.getType()).getTile();
      if ((getSlotBytes(tile) % kSwizzlePeriod == 0) != aligned)
        continue;
      queues[queue] = totalBytes;
      totalBytes += getSlotBytes(tile) * ring.getSlotsAttr().getInt();
    }
  }
}

Int QueuePlan::getTileOffset(Value queue, Int slot) const {
  return slot * getSlotBytes(cast<QueueType>(queue.getType()).getTile()) +
         queues.at(queue);
}
