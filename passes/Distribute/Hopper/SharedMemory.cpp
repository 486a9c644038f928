//===- SharedMemory.cpp - A kernel's shared memory and tensor maps --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/SharedMemory.h"

#include "Tile/ChipModel.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Loads queue behind a store in the tensor memory accelerator, so a store is
/// cut into boxes that delay them little.
static constexpr int64_t kStoredBoxBytes = 4 << 10;

VectorType tile::getStoredPart(StoreOp store) {
  VectorType tile = store.getShared().getType().getTile();
  int64_t rows =
      std::gcd(tile.getDimSize(0), kStoredBoxBytes / getRowBytes(tile));
  if (rows * getRowBytes(tile) % kSwizzlePeriod != 0)
    return tile;
  return VectorType::Builder(tile).setDim(0, rows);
}

SharedMemoryPlan::SharedMemoryPlan(KernelOp kernel, const Target &target) {
  kernel.walk([&](FillOp fill) {
    if (fill.gathers())
      return;
    for (Value source : getChoices(fill.getSource()))
      boxes.insert(getBox(source, fill.getQueue().getType().getTile()));
  });
  kernel.walk([&](StoreOp store) {
    boxes.insert(getBox(store.getDestination(), getStoredPart(store)));
  });
  placeQueues(kernel, /*aligned=*/true);
  placeQueues(kernel, /*aligned=*/false);
  for (RingOp ring : kernel.getOps<RingOp>()) {
    barriers[ring] = totalBytes;
    totalBytes += 2 * kBarrierBytes * ring.getSlotsAttr().getInt();
  }
  turnBarriers = totalBytes;
  if (totalBytes + 2 * kBarrierBytes <= target.sharedMemoryBytes)
    turn = findTurn(kernel);
  if (turn)
    totalBytes += 2 * kBarrierBytes;
}
