//===- Rings.cpp - Rings as shared memory and barriers --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each slot has two barriers. "Full" completes a phase when every queue's tile
// has arrived, and "free" when every waiting warp has released the slot. Each
// end of a queue keeps a cursor: its next slot, and the parity of its round.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"
#include "Distribute/Placement.h"
#include "Tile/ChipModel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// How long a lane may sleep before it looks at a barrier again.
static constexpr int64_t kSleepNanoseconds = 10'000'000;

Value Lanes::getBarrier(RingOp ring, Int slot, bool free) {
  int64_t first = workgroup.plan.barriers.at(ring) +
                  (free ? ring.getSlotsAttr().getInt() * kBarrierBytes : 0);
  return sharedAt(slot * kBarrierBytes + first);
}

Int Lanes::getTileOffset(Value queue, Int slot) {
  return slot * getSlotBytes(cast<QueueType>(queue.getType()).getTile()) +
         workgroup.plan.queues.at(queue);
}

void Lanes::initializeBarriers(RingOp ring) {
  // One lane arrives for a fill; for a put or a release, one of each warp.
  int64_t producers = 0, consumers = 0;
  for (Value queue : ring.getQueues()) {
    int64_t arrivals = 0;
    for (Operation *user : queue.getUsers()) {
      if (isa<WaitOp>(user))
        consumers = getWarpsRunning(user);
      else
        arrivals = isa<FillOp>(user) ? 1 : getWarpsRunning(user);
    }
    producers += arrivals;
  }
  if (consumers == 0)
    return;
  b.loop(b.i32(0), b.i32(ring.getSlotsAttr().getInt()), b.i32(1),
         [&](Int slot) {
           for (bool free : {false, true})
             NVVM::MBarrierInitOp::create(b, getBarrier(ring, slot, free),
                                          b.i32(free ? consumers : producers),
                                          /*predicate=*/Value());
         });
}

Int Lanes::acquire(RingOp ring, Value queue) {
  Cursor &cursor = cursors[{ring, queue}];
  if (!cursor.slot)
    cursor = {createCounter(), createCounter()};
  Int slot = load(cursor.slot), phase = load(cursor.phase);

  // Waiting for the phase before a barrier's first passes at once, which is how
  // every slot starts out free.
  bool appends = queue != nullptr;
  NVVM::MBarrierTryWaitParityOp::create(b, getBarrier(ring, slot, appends),
                                        appends ? phase ^ 1 : phase,
                                        b.i32(kSleepNanoseconds));

  Int wraps = (slot + 1).equals(ring.getSlots());
  store(b.wrap(arith::SelectOp::create(b, wraps, b.i32(0), slot + 1)),
        cursor.slot);
  store(phase ^ wraps.to(b.getI32Type()), cursor.phase);
  return slot;
}

void Lanes::arriveAsWarp(Value barrier) {
  synchronizeWarp();
  b.when(b.wrap(workgroup.lane).equals(0), [&] {
    NVVM::MBarrierArriveOp::create(b, TypeRange(), barrier, /*count=*/Value());
  });
}

void Lanes::distribute(FillOp fill) {
  auto issue = [&] {
    auto ring = fill.getQueue().getDefiningOp<RingOp>();
    Int slot = acquire(ring, fill.getQueue());
    inOneLane([&] {
      VectorType tile = fill.getQueue().getType().getTile();
      Value full = getBarrier(ring, slot, /*free=*/false);
      NVVM::MBarrierArriveExpectTxOp::create(
          b, TypeRange(), full, b.i32(getTileBytes(tile)),
          NVVM::MemScopeKind::CTA, /*relaxed=*/false, /*predicate=*/Value());
      auto coordinate = [&](Value index) -> Value {
        return b.wrap(mapping.lookup(index)).to(b.getI32Type());
      };
      NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
          b, sharedAt(getTileOffset(fill.getQueue(), slot)),
          workgroup.getTensorMap(fill.getSource(), tile),
          {coordinate(fill.getColumn()), coordinate(fill.getRow())}, full,
          /*im2colOffsets=*/{}, /*multicastMask=*/Value(),
          /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/true,
          /*group=*/nullptr, /*predicate=*/Value());
    });
  };
  if (getWarpsRunning(fill) == 1)
    issue();
  else
    b.when(warp.equals(0), issue);
}

SmallVector<Value> Lanes::getElementAddresses(LayoutAttr layout,
                                              VectorType tile, Int offset) {
  std::array<Int, 2> origin = getOrigin(layout);
  return llvm::map_to_vector(layout.getRegisterPositions(), [&](Position at) {
    return sharedAt(
        offset + getOffsetInTile(tile, origin[0] + at[0],
                                 (origin[1] + at[1]) * getElementBytes(tile)));
  });
}

void Lanes::distribute(PutOp put) {
  auto ring = put.getQueue().getDefiningOp<RingOp>();
  VectorType tile = put.getValue().getType();
  LayoutAttr layout = getLayout(put, tile);
  Int slot = acquire(ring, put.getQueue());
  b.when(holdsFirstCopy(layout), [&] {
    // LLVM has no FP8 types, so elements travel as integers.
    Type bits = b.getIntegerType(tile.getElementTypeBitWidth());
    for (auto [element, address] : llvm::zip_equal(
             getRegisters(put, put.getValue()),
             getElementAddresses(layout, tile,
                                 getTileOffset(put.getQueue(), slot))))
      LLVM::StoreOp::create(b, b.createOrFold<arith::BitcastOp>(bits, element),
                            address);
  });
  if (isSwizzled(tile))
    fenceForAsyncReads();
  arriveAsWarp(getBarrier(ring, slot, /*free=*/false));
}

void Lanes::distribute(WaitOp wait) {
  Int slot = acquire(wait.getRing(), /*queue=*/Value());
  slotsByWait[wait] = slot;
  for (auto [tile, queue] : llvm::zip_equal(wait.getTiles(), wait.getSources()))
    mapping.map(tile, Value(getTileOffset(queue, slot)));
}

void Lanes::distribute(ReadOp read) {
  VectorType tile = read.getType();
  Type bits = b.getIntegerType(tile.getElementTypeBitWidth());
  SmallVector<Value> registers;
  for (Value address :
       getElementAddresses(getLayout(read, tile), tile,
                           b.wrap(mapping.lookup(Value(read.getShared())))))
    registers.push_back(b.createOrFold<arith::BitcastOp>(
        tile.getElementType(), LLVM::LoadOp::create(b, bits, address)));
  setRegisters(read, registers);
}

void Lanes::distribute(ReleaseOp release) {
  auto wait = release.getOperand(0).getDefiningOp<WaitOp>();
  arriveAsWarp(
      getBarrier(wait.getRing(), b.wrap(slotsByWait.at(wait)), /*free=*/true));
}
