//===- Placement.h - Where a kernel's tiles live --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PLACEMENT_H
#define SLUICE_PASSES_DISTRIBUTE_PLACEMENT_H

#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

inline bool isList(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector && vector.getRank() == 1 && !vector.isScalable();
}

/// The warps that run `op`: its role's, or else its kernel's.
int64_t getWarpsRunning(Operation *op);

/// The layout of `tile` in the warps that run `op`. Null if they state none.
LayoutAttr getLayout(Operation *op, VectorType tile);

/// Whether `tile`, at `op`, is laid out as the matrix instruction's result.
bool hasProductLayout(Operation *op, VectorType tile, const Target &target);

/// Whether `mma`, in the portable schedule, is Hopper's instruction.
bool isWgmma(MmaOp mma, const Target &target);

/// For a `vector.broadcast` or `vector.extract_strided_slice` of a tile: the
/// source's register for each of the result's. Nothing if an element would have
/// to change lanes.
std::optional<SmallVector<int64_t>> selectRegisters(Operation *view);

/// The greatest row and column at which a lane's first register stands.
Position getLastOrigin(LayoutAttr layout);

/// Whether the index `value` is sure to be a multiple of `factor`, a power of
/// two.
bool isMultipleOf(Value value, int64_t factor);

/// Checks that the chip can compute `mma`, in the portable schedule or
/// Hopper's.
LogicalResult verifyProduct(MmaOp mma, const Target &target, bool portable);

/// Checks everything that distribution relies on, with an error for the first
/// thing amiss.
LogicalResult verifyDistributable(KernelOp kernel, const Target &target);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PLACEMENT_H
