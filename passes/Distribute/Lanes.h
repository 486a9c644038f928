//===- Lanes.h - Rewrite tile ops for one lane ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_LANES_H
#define SLUICE_PASSES_DISTRIBUTE_LANES_H

#include "Distribute/SharedMemory.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::sluice::tile {

/// What all the roles of a distributed kernel have in common.
struct Workgroup {
  const Target &target;
  const SharedMemoryPlan &plan;
  Block *entry;
  /// A pointer to the start of shared memory.
  Value sharedMemory;
  /// This lane's number in its warp.
  Value lane;

  /// The kernel's last arguments are the maps of the plan's boxes.
  Value getTensorMap(Value matrix, VectorType tile) const {
    auto *box = llvm::find(plan.boxes, getBox(matrix, tile));
    return entry->getArguments().end()[box - plan.boxes.end()];
  }
};

/// Rewrites the ops of a kernel or role into what one of its lanes does. A tile
/// becomes a one-dimensional vector of that lane's registers. The kernel must
/// have passed verifyDistributable.
class Lanes {
public:
  /// `warp` counts from the role's first.
  Lanes(KernelBuilder &b, const Workgroup &workgroup, Int warp,
        IRMapping mapping)
      : b(b), workgroup(workgroup), warp(warp), mapping(std::move(mapping)) {}

  void distribute(Block &block);
  /// Waits until the stores that are under way have read shared memory.
  void finishStores();
  void initializeBarriers(RingOp ring);
  const IRMapping &getMapping() const { return mapping; }

private:
  // Control flow and registers: Lanes.cpp.
  void distribute(Operation *op);
  void distributeWhole(Operation *op);
  void distributeView(Operation *view);
  /// What this lane holds of `value`, an operand of `user`.
  Value lookup(Operation *user, Value value);
  Type getLaneType(Operation *op, Type type);
  SmallVector<Value> getRegisters(Operation *user, Value tile);
  void setRegisters(Value tile, ValueRange registers);
  /// The position of this lane's first register.
  std::array<Int, 2> getOrigin(LayoutAttr layout);
  /// Whether this is the first of the lanes that hold the same elements.
  Int holdsFirstCopy(LayoutAttr layout);
  /// A counter that starts at zero and lives as long as the lane.
  Value createCounter();
  Int load(Value counter);
  void store(Int value, Value counter);
  Value sharedAt(Int offset);
  void synchronizeWarp();
  void inOneLane(function_ref<void()> body);
  void fenceForAsyncReads();

  // Global memory, straight from and to registers: Transfers.cpp.
  void distribute(vector::TransferReadOp read);
  void distribute(vector::TransferWriteOp write);
  /// Calls `access` with the number, indices and bounds check of every
  /// `stride`-th register.
  void forEachElement(VectorTransferOpInterface transfer, int64_t stride,
                      function_ref<void(int64_t, ValueRange, Int)> access);

  // Global memory, through shared memory: StagedStores.cpp.
  void storeStaged(vector::TransferWriteOp write, VectorType box);

  // Rings: Rings.cpp.
  struct Cursor {
    Value slot, phase;
  };
  void distribute(FillOp fill);
  void distribute(PutOp put);
  void distribute(WaitOp wait);
  void distribute(ReadOp read);
  void distribute(ReleaseOp release);
  /// Waits for the next slot of a queue to be free, or of a ring to be full.
  Int acquire(RingOp ring, Value queue);
  Value getBarrier(RingOp ring, Int slot, bool free);
  Int getTileOffset(Value queue, Int slot);
  SmallVector<Value> getElementAddresses(LayoutAttr layout, VectorType tile,
                                         Int offset);
  void arriveAsWarp(Value barrier);

  // Products: Wgmma.cpp.
  void distribute(MmaOp mma);
  Value getDescriptor(Value shared, Int row, int64_t columnBytes);
  SmallVector<Value> pin(ValueRange registers);
  /// Finishes the arithmetic on the last product before `op`.
  void pinWorkBefore(Operation *op);

  KernelBuilder &b;
  const Workgroup &workgroup;
  Int warp;
  /// Tiles in shared memory map to their offsets.
  IRMapping mapping;
  /// By queue for appending, and by ring for waiting.
  DenseMap<std::pair<Operation *, Value>, Cursor> cursors;
  DenseMap<Operation *, Value> slotsByWait;
  Value stagingCounter;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_LANES_H
