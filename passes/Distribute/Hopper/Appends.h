//===- Appends.h - Fills and puts that share a signal ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_HOPPER_APPENDS_H
#define SLUICE_PASSES_DISTRIBUTE_HOPPER_APPENDS_H

#include "sluice/Dialect/Tile/TileOps.h"

namespace mlir::sluice::tile {

/// Waiting for a free slot and signalling a full one take longer than starting
/// a copy. Where a ring's queues are always filled side by side, or always put
/// to, each such *run* of appends does both once. Any other is a run by itself.
class AppendRuns {
public:
  explicit AppendRuns(KernelOp kernel);

  /// The run that ends in `append`. Empty if that is not its last.
  ArrayRef<Operation *> getEndingIn(Operation *append) const;

  /// The lanes that signal for each slot of `ring`.
  int64_t countArrivals(RingOp ring) const;

private:
  template <typename OpT>
  void addRuns(RingOp ring, RoleOp role);

  DenseMap<Operation *, SmallVector<Operation *>> runs;
  DenseMap<Operation *, int64_t> arrivals;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_HOPPER_APPENDS_H
