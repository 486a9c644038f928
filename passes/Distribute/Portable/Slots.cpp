//===- Slots.cpp - Rings guarded by the workgroup's barrier ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// At a wait, each lane waits for its own pieces of the oldest slot, and then a
// barrier shows it everyone's. That barrier also follows every earlier release,
// so a fill needs one of its own only if a release has come since.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Portable/PortableLanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The ring that `op` appends to, or null.
static RingOp getAppendedRing(Operation *op) {
  if (auto fill = dyn_cast<FillOp>(op))
    return fill.getQueue().getDefiningOp<RingOp>();
  if (auto put = dyn_cast<PutOp>(op))
    return put.getQueue().getDefiningOp<RingOp>();
  return {};
}

static bool mayRelease(Operation *root, RingOp ring) {
  WalkResult walk = root->walk([&](ReleaseOp release) {
    return release.getOperand(0).getDefiningOp<WaitTilesOp>().getRing() == ring
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

/// Looks back from `op` through its block: true at a release, false at an op
/// that leaves the ring's slots free, and nothing at the block's start.
static std::optional<bool> findReleaseBefore(Operation *op, RingOp ring) {
  while ((op = op->getPrevNode())) {
    if (mayRelease(op, ring))
      return true;
    if (isa<WaitTilesOp>(op) || getAppendedRing(op) == ring)
      return false;
  }
  return std::nullopt;
}

/// Whether a warp may get to `op` while another still reads a slot that it has
/// released.
static bool mayFollowRelease(Operation *op, RingOp ring) {
  for (; !isa<KernelOp>(op); op = op->getParentOp()) {
    if (std::optional<bool> found = findReleaseBefore(op, ring))
      return *found;
    if (isa<scf::ForOp>(op->getParentOp()) &&
        findReleaseBefore(op->getBlock()->getTerminator(), ring) == true)
      return true;
  }
  return false;
}

Int PortableLanes::getOffsetInTile(VectorType tile, Int row, Int columnBytes) {
  return SharedShape(tile, usesWgmma).getOffset(row, columnBytes);
}

Value PortableLanes::loadShared(Type type, Value address) {
  Value loaded = Lanes::loadShared(type, address);
  vendor->markArrived(loaded.getDefiningOp<LLVM::LoadOp>());
  return loaded;
}

Int PortableLanes::takeSlot(Value &counter, RingOp ring) {
  if (ring.getSlots() == 1)
    return b.i32(0);
  if (!counter)
    counter = createCounter();
  Int slot = load(counter), next = slot + 1;
  store(
      arith::SelectOp::create(b, next.equals(ring.getSlots()), b.i32(0), next),
      counter);
  return slot;
}

Int PortableLanes::acquire(Operation *producer, Value queue) {
  auto ring = queue.getDefiningOp<RingOp>();
  if (mayFollowRelease(producer, ring))
    vendor->synchronize();
  return queues.getTileOffset(queue, takeSlot(tails[queue], ring));
}

/// Whether the ring's queues are always filled together and in order. The
/// copies of a later slot then all start after those of an earlier one.
static bool isFilledInRounds(RingOp ring) {
  auto getNextFill = [](Operation *op) {
    do
      op = op->getNextNode();
    while (op && isMemoryEffectFree(op));
    return dyn_cast_if_present<FillOp>(op);
  };
  size_t fills = 0, fillsInRounds = 0;
  for (Operation *user : ring->getUsers()) {
    auto fill = dyn_cast<FillOp>(user);
    fills += fill ? 1 : 0;
    if (!fill || fill.getQueue() != ring.getQueues().front())
      continue;
    for (Value queue : ring.getQueues()) {
      if (!fill || fill.getQueue() != queue)
        return false;
      ++fillsInRounds;
      fill = getNextFill(fill);
    }
  }
  return fills == fillsInRounds;
}

/// Whether later slots' copies can stay under way at the ring's waits.
static bool hasLead(RingOp ring) {
  return ring.getSlots() > 2 && isFilledInRounds(ring);
}

Int PortableLanes::changeBacklog(RingOp ring, int64_t change) {
  Value &counter = backlogs[ring];
  if (!counter)
    counter = createCounter();
  Int before = load(counter);
  store(before + change, counter);
  return before;
}

void PortableLanes::distributeFill(FillOp fill) {
  auto ring = fill.getQueue().getDefiningOp<RingOp>();
  copy(fill, acquire(fill, fill.getQueue()));
  if (fill.getQueue() == ring.getQueues().front() && hasLead(ring))
    changeBacklog(ring, 1);
}

void PortableLanes::distributePut(PutOp put) {
  storeTile(put, acquire(put, put.getQueue()));
}

void PortableLanes::waitForCopies(RingOp ring) {
  std::optional<int64_t> copiesPerSlot;
  for (Value queue : ring.getQueues())
    if (std::optional<int64_t> copies = countCopies(queue))
      copiesPerSlot = copiesPerSlot.value_or(0) + *copies;
  if (!copiesPerSlot)
    return;
  if (!hasLead(ring))
    return vendor->waitForCopies(0);

  // In a loop's last steps, fewer slots follow this one.
  int64_t lead = ring.getSlotsAttr().getInt() - 2;
  auto branch = scf::IfOp::create(b, changeBacklog(ring, -1) >= lead + 1,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  vendor->waitForCopies(lead * *copiesPerSlot);
  b.setInsertionPointToStart(branch.elseBlock());
  vendor->waitForCopies(0);
}

void PortableLanes::distributeWait(WaitTilesOp wait) {
  RingOp ring = wait.getRing();
  vendor->pinLoads();
  for (Value queue : ring.getQueues())
    emptyStash(queue);
  waitForCopies(ring);
  if (usesWgmma)
    fenceForAsyncReads();
  vendor->synchronize();
  Int slot = takeSlot(heads[ring], ring);
  for (auto [tile, queue] : llvm::zip_equal(wait.getTiles(), wait.getSources()))
    mapping.map(tile, Value(queues.getTileOffset(queue, slot)));
}
