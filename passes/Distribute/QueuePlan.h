//===- QueuePlan.h - Where queues lie in shared memory --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_QUEUEPLAN_H
#define SLUICE_PASSES_DISTRIBUTE_QUEUEPLAN_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Tile/TileOps.h"

namespace mlir::sluice::tile {

/// Byte offsets into a workgroup's shared memory.
struct QueuePlan {
  /// Appends the queues whose slots keep the alignment that a swizzle needs, or
  /// the others.
  void placeQueues(KernelOp kernel, bool aligned);
  Int getTileOffset(Value queue, Int slot) const;

  int64_t totalBytes = 0;

private:
  /// Where each queue's first slot is.
  DenseMap<Value, int64_t> queues;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_QUEUEPLAN_H
