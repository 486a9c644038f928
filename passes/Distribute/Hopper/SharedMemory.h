//===- SharedMemory.h - A kernel's shared memory and tensor maps ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_HOPPER_SHAREDMEMORY_H
#define SLUICE_PASSES_DISTRIBUTE_HOPPER_SHAREDMEMORY_H

#include "Distribute/Hopper/ProductOrder.h"
#include "Distribute/QueuePlan.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// A kernel's argument, and the shape of the boxes that are moved in it.
using Box = std::pair<Value, std::pair<int64_t, int64_t>>;

inline Box getBox(Value matrix, VectorType tile) {
  return {matrix, {tile.getDimSize(0), tile.getDimSize(1)}};
}

/// The part of its tile that `store` moves at a time.
VectorType getStoredPart(StoreOp store);

/// Byte offsets into a workgroup's shared memory, which holds, in order: the
/// swizzled queues, the other queues, and the barriers.
struct SharedMemoryPlan : QueuePlan {
  SharedMemoryPlan(KernelOp kernel, const Target &target);

  /// Where each ring's barriers are: "full" for each slot, then "free".
  DenseMap<Operation *, int64_t> barriers;

  /// The tensor maps that the kernel needs.
  SetVector<Box> boxes;

  /// With a turn, each warpgroup has a barrier at which it waits for its own.
  std::optional<Turn> turn;
  int64_t turnBarriers = 0;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_HOPPER_SHAREDMEMORY_H
