//===- HopperLanes.h - One lane in Hopper's schedule ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_HOPPER_HOPPERLANES_H
#define SLUICE_PASSES_DISTRIBUTE_HOPPER_HOPPERLANES_H

#include "Distribute/Hopper/Appends.h"
#include "Distribute/Hopper/SharedMemory.h"
#include "Distribute/Lanes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::sluice::tile {

/// Blocks are copied by the tensor memory accelerator, rings are guarded by
/// barriers in shared memory, and products are `wgmma`.
class HopperLanes final : public Lanes {
public:
  HopperLanes(KernelBuilder &b, const Workgroup &workgroup, Int warp,
              const IRMapping &mapping, const SharedMemoryPlan &plan,
              const AppendRuns &appends)
      : Lanes(b, workgroup, warp, mapping), plan(plan), appends(appends) {}

  /// Waits until the lanes' own copies, and any pair's other workgroup, are
  /// done with shared memory.
  void finishCopies();
  void initializeBarriers(RingOp ring);
  void initializeTurns();

private:
  // Rings: Rings.cpp.
  struct Cursor {
    Value slot, phase;
  };
  void distributeFill(FillOp fill) override;
  void distributePut(PutOp put) override;
  void distributeWait(WaitTilesOp wait) override;
  void distributeRelease(ReleaseOp release) override;
  Int getOffsetInTile(VectorType tile, Int row, Int columnBytes) override;
  /// Waits for the next slot of a queue to be free, or of a ring to be full.
  Int acquire(RingOp ring, Value queue, bool hasWaited = false);
  Cursor getCursor(RingOp ring, Value queue);
  void awaitPhase(Value barrier, Int phase);
  void mapTiles(WaitTilesOp wait, Int slot);
  Value getBarrier(RingOp ring, Int slot, bool free);
  Value getTensorMap(Value matrix, VectorType tile) const;
  /// A position as the tensor memory accelerator takes it.
  Int getCoordinate(Value index);
  void startCopy(FillOp fill, Int slot, Value barrier);
  void gather(ArrayRef<FillOp> fills);
  Value getTurnBarrier(Int group);
  void awaitTurn();
  void passTurn();
  void arriveAsWarp(Value barrier);
  /// The same at the barriers of both workgroups of a pair.
  void arriveInPair(Value barrier);
  /// Whether the running step of `loop` is not its last.
  Int goesOn(scf::ForOp loop);
  void synchronizeWarp();
  void inCopyingWarp(FillOp fill, function_ref<void()> body);
  void inOneLane(function_ref<void()> body);

  // Global memory, through shared memory: Stores.cpp.
  void putTile(PutOp put, Int offset);
  void distributeStore(StoreOp store) override;
  /// Waits until this lane's stores have read their tiles.
  void awaitStores();

  // The next step's wait, during this one's last product: WaitAhead.cpp.
  bool waitsAhead(Operation *loop) const { return readsAhead.contains(loop); }
  void prepareLoop(scf::ForOp loop);
  void waitAhead(MmaOp product);
  void readAhead(WaitTilesOp wait, Int slot, Int phase);
  void takeReadsAhead(WaitTilesOp wait);
  void distributeRead(ReadOp read) override;

  // Products: Products.cpp.
  void distributeMma(MmaOp mma) override;
  /// Finishes the arithmetic on the last product before the next one.
  void prepareFor(Operation *op) override;

  const SharedMemoryPlan &plan;
  const AppendRuns &appends;
  /// By queue for appending, and by ring for waiting.
  DenseMap<std::pair<Operation *, Value>, Cursor> cursors;
  DenseMap<Operation *, Value> slotsByWait;
  /// The last fill of a run that multicasts, for each ring that has one.
  llvm::MapVector<RingOp, FillOp> multicastsByRing;
  Value turnPhase;
  /// For each loop that waits ahead, a variable for each read of a step.
  DenseMap<Operation *, SmallVector<Value>> readsAhead;
  /// The op that waits for the latest products.
  Operation *endOfProducts = nullptr;
  bool hasGathered = false;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_HOPPER_HOPPERLANES_H
