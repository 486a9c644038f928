//===- MemoryAnalysis.h - Which reads may run at another time -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_MEMORYANALYSIS_H
#define SLUICE_PASSES_TILE_MEMORYANALYSIS_H

#include "mlir/IR/Operation.h"

namespace mlir::sluice::tile {

/// What an op, and all that is nested in it, does to memrefs.
struct Footprint {
  explicit Footprint(Operation *root);

  SmallVector<Value> reads;
  /// Each write and its memref; a null memref may be any.
  SmallVector<std::pair<Operation *, Value>> writes;
  /// Whether it does more than read memrefs: writes, waits or allocates, say.
  bool hasOtherEffects = false;
  /// Whether it may stop the program, and so guard the ops after it.
  bool mayAbort = false;

private:
  void add(Operation *op);
};

/// Whether `memory` is shared by a workgroup. Loads that began before the
/// function did may still be landing there.
bool isWorkgroupMemory(Value memory);

/// Knows the writes of one function. Any warp may run any of them at any time,
/// so a read is free to move only if none of them may alias it.
class MemoryAnalysis {
public:
  /// Analyses the function, kernel or `gpu.launch` that is or holds `op`.
  explicit MemoryAnalysis(Operation *op);

  /// An op that may write `memory`, or null.
  Operation *findWriter(Value memory) const;

  /// Whether `op` has no effect but reading memory that never changes. It then
  /// gives the same results whenever, and by whichever warp, it is run.
  bool isRepeatable(Operation *op) const;

private:
  SmallVector<std::pair<Operation *, Value>> writes;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_MEMORYANALYSIS_H
