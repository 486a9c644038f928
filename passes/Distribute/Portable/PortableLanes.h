//===- PortableLanes.h - One lane in the portable schedule ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PORTABLE_PORTABLELANES_H
#define SLUICE_PASSES_DISTRIBUTE_PORTABLE_PORTABLELANES_H

#include "Distribute/Lanes.h"
#include "Distribute/Portable/Vendor.h"
#include "Distribute/QueuePlan.h"
#include "Tile/ChipModel.h"

namespace mlir::sluice::tile {

/// What a row's 16-byte pieces are moved by in shared memory, as bytes to xor
/// with their column. The eight rows that are read at once then fall in
/// different banks, whether they differ in the bits 0 to 2 of their number or,
/// where instructions interleave, in 0, 1 and 3, or 0, 3 and 4.
template <typename Number>
Number getSwizzle(VectorType tile, Number row) {
  Number pattern = (row & 7) ^ (row / 2 & 4) ^ (row / 8 & 2);
  return pattern / (128 / getRowBytes(tile)) * kWidestAccess;
}

/// All lanes copy and all multiply. A wait ends in a barrier for the whole
/// workgroup.
class PortableLanes final : public Lanes {
public:
  PortableLanes(KernelBuilder &b, const Workgroup &workgroup, Int warp,
                const IRMapping &mapping, const QueuePlan &queues);

private:
  // Rings: Slots.cpp.
  void distributeFill(FillOp fill) override;
  void distributePut(PutOp put) override;
  void distributeWait(WaitOp wait) override;
  void distributeRelease(ReleaseOp) override {}
  Int getOffsetInTile(VectorType tile, Int row, Int columnBytes) override;
  Value loadShared(Type type, Value address) override;
  /// The offset of the slot that `producer` appends to, once that is free.
  Int acquire(Operation *producer, Value queue);
  /// The value of a counter of slots, which then moves on.
  Int takeSlot(Value &counter, RingOp ring);
  /// Adds `change` to the ring's count of slots that are filled and not yet
  /// waited for, and returns the count before.
  Int changeBacklog(RingOp ring, int64_t change);
  void waitForCopies(RingOp ring);

  // From global to shared memory: Copies.cpp.
  struct CopyPlan;
  struct Source;
  /// Registers that hold a tile from its fill until the next wait or fill.
  struct Stash {
    SmallVector<Value> pieces;
    /// One more than the offset where they belong, or zero if they are empty.
    Value destination;
  };
  CopyPlan planCopy(FillOp fill) const;
  /// What a fill of `queue` adds to the count of copies under way, at the
  /// least. Nothing if none of them is asynchronous.
  std::optional<int64_t> countCopies(Value queue) const;
  void copy(FillOp fill, Int destination);
  void prepareFor(Operation *op) override;
  /// Issues the asynchronous copies of the latest fills. They are held back
  /// until a product's first operands are on their way, and fill that gap.
  void issueCopies();
  void copyAtOnce(const Source &source, Int destination, const CopyPlan &plan);
  Source getSource(FillOp fill);
  Piece getPiece(const Source &source, Int destination, int64_t round,
                 int64_t bytes);
  Value loadPiece(const Source &source, Int round, const CopyPlan &plan);
  /// Runs `body` for the lanes that have a piece in this round.
  void inRound(VectorType tile, Int round, int64_t bytes,
               function_ref<void()> body);
  /// Where in its tile this lane's piece of a round goes.
  Int getPieceOffset(Int round, int64_t bytes);
  /// Null if no fill of `queue` needs one.
  Stash *getStash(Value queue);
  void emptyStash(Value queue);

  // Products: Products.cpp.
  class OperandReader;
  void distributeMma(MmaOp mma) override;

  const QueuePlan &queues;
  std::unique_ptr<Vendor> vendor;
  /// The lanes of the workgroup.
  int64_t threads;
  /// The next slot to append to, by queue, and to wait for, by ring.
  DenseMap<Value, Value> tails;
  DenseMap<Operation *, Value> heads;
  DenseMap<Operation *, Value> backlogs;
  DenseMap<Value, Stash> stashes;
  SmallVector<std::pair<FillOp, Value>> unissued;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_PORTABLELANES_H
