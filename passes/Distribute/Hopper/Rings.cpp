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
// The two workgroups of a pair take turns to start a multicast, which lands in
// the same slot of both. So a slot of its ring is free only once the warps of
// both have released it.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/HopperLanes.h"
#include "Distribute/Portable/PortableLanes.h"
#include "Support/Ptx.h"
#include "Tile/ChipModel.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// How long a lane may sleep before it looks at a barrier again.
static constexpr int64_t kSleepNanoseconds = 10'000'000;

static bool waitsToStore(Operation *op) {
  return isa<WaitTilesOp>(op) &&
         llvm::any_of(op->getUsers(), llvm::IsaPred<StoreOp>);
}

static bool isStored(Value queue) {
  return llvm::any_of(queue.getUsers(), waitsToStore);
}

static bool isMulticast(Operation *op) {
  auto fill = dyn_cast<FillOp>(op);
  return fill && fill.getMulticast();
}

static bool isPaired(RingOp ring) {
  return llvm::any_of(ring->getUsers(), isMulticast);
}

static Type getClusterPointerType(Builder &b) {
  return b.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
}

Value HopperLanes::getBarrier(RingOp ring, Int slot, bool free) {
  int64_t first = plan.barriers.at(ring) +
                  (free ? ring.getSlotsAttr().getInt() * kBarrierBytes : 0);
  return sharedAt(slot * kBarrierBytes + first);
}

Int HopperLanes::getOffsetInTile(VectorType tile, Int row, Int columnBytes) {
  return SharedShape(tile, /*suitsWgmma=*/true).getOffset(row, columnBytes);
}

/// The kernel's last arguments are the maps of the plan's boxes.
Value HopperLanes::getTensorMap(Value matrix, VectorType tile) const {
  if (auto cast = matrix.getDefiningOp<memref::CastOp>())
    return getTensorMap(cast.getSource(), tile);
  if (auto choice = matrix.getDefiningOp<arith::SelectOp>()) {
    Value first = getTensorMap(choice.getTrueValue(), tile);
    return LLVM::SelectOp::create(b, mapping.lookup(choice.getCondition()),
                                  first,
                                  getTensorMap(choice.getFalseValue(), tile));
  }
  const auto *box = llvm::find(plan.boxes, getBox(matrix, tile));
  return workgroup.entry->getArguments().end()[box - plan.boxes.end()];
}

Int HopperLanes::getCoordinate(Value index) {
  return b.wrap(mapping.lookup(index)).to(b.getI32Type());
}

Int HopperLanes::goesOn(scf::ForOp loop) {
  auto own = [&](Value bound) { return b.wrap(mapping.lookup(bound)); };
  return own(loop.getStep()) <
         own(loop.getUpperBound()) - own(loop.getInductionVar());
}

void HopperLanes::synchronizeWarp() { NVVM::SyncWarpOp::create(b, b.i32(-1)); }

/// The hardware elects the same lane each time.
void HopperLanes::inOneLane(function_ref<void()> body) {
  b.when(NVVM::ElectSyncOp::create(b, b.getI1Type(), Value()), body);
}

void HopperLanes::initializeBarriers(RingOp ring) {
  // One lane of each warp arrives for a release.
  int64_t producers = appends.countArrivals(ring), consumers = 0;
  for (Operation *user : ring->getUsers())
    if (isa<WaitTilesOp>(user))
      consumers = getWarpsRunning(user) * (isPaired(ring) ? kPair : 1);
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

HopperLanes::Cursor HopperLanes::getCursor(RingOp ring, Value queue) {
  Cursor &cursor = cursors[{ring, queue}];
  if (!cursor.slot)
    cursor = {createCounter(), createCounter()};
  return cursor;
}

void HopperLanes::awaitPhase(Value barrier, Int phase) {
  NVVM::MBarrierTryWaitParityOp::create(b, barrier, phase,
                                        b.i32(kSleepNanoseconds));
}

Int HopperLanes::acquire(RingOp ring, Value queue, bool hasWaited) {
  Cursor cursor = getCursor(ring, queue);
  Int slot = load(cursor.slot), phase = load(cursor.phase);

  // Waiting for the phase before a barrier's first passes at once, which is how
  // every slot starts out free.
  bool appends = queue != nullptr;
  if (!hasWaited)
    awaitPhase(getBarrier(ring, slot, appends), appends ? phase ^ 1 : phase);

  // In an unrolled loop, LLVM would work out each step's slot, and keep all
  // their addresses in registers.
  if (!appends || isStored(queue))
    slot = b.wrap(pin(Value(slot)).front());
  Int wraps = (slot + 1).equals(ring.getSlots());
  store(b.wrap(arith::SelectOp::create(b, wraps, b.i32(0), slot + 1)),
        cursor.slot);
  store(phase ^ wraps.to(b.getI32Type()), cursor.phase);
  return slot;
}

void HopperLanes::initializeTurns() {
  for (int64_t group : {0, 1})
    NVVM::MBarrierInitOp::create(b, getTurnBarrier(b.i32(group)),
                                 b.i32(workgroup.target.warpgroup->warps),
                                 /*predicate=*/Value());
}

Value HopperLanes::getTurnBarrier(Int group) {
  return sharedAt(group * kBarrierBytes + plan.turnBarriers);
}

void HopperLanes::awaitTurn() {
  if (!turnPhase)
    turnPhase = createCounter();
  Int group = warp / workgroup.target.warpgroup->warps, phase = load(turnPhase);
  // The first warpgroup has the first turn.
  awaitPhase(getTurnBarrier(group), phase ^ group ^ 1);
  store(phase ^ 1, turnPhase);
}

void HopperLanes::passTurn() {
  arriveAsWarp(getTurnBarrier(warp / workgroup.target.warpgroup->warps ^ 1));
}

void HopperLanes::arriveAsWarp(Value barrier) {
  synchronizeWarp();
  b.when(b.wrap(workgroup.lane).equals(0), [&] {
    NVVM::MBarrierArriveOp::create(b, TypeRange(), barrier, /*count=*/Value());
  });
}

void HopperLanes::arriveInPair(Value barrier) {
  synchronizeWarp();
  b.when(b.wrap(workgroup.lane) < kPair, [&] {
    Value mapped = NVVM::MapaOp::create(b, getClusterPointerType(b), barrier,
                                        workgroup.lane);
    NVVM::MBarrierArriveOp::create(b, TypeRange(), mapped, /*count=*/Value());
  });
}

void HopperLanes::startCopy(FillOp fill, Int slot, Value barrier) {
  Value policy;
  if (fill.getNontemporal())
    policy = createAssembly(b, b.getI64Type(), ValueRange(), kEvictFirst, "=l");
  auto copyTo = [&](Value tile, Value workgroups) {
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        b, tile,
        getTensorMap(fill.getSource(), fill.getQueue().getType().getTile()),
        {getCoordinate(fill.getColumn()), getCoordinate(fill.getRow())},
        barrier,
        /*im2colOffsets=*/{}, workgroups, policy, NVVM::TMALoadMode::TILE,
        /*isCTAOnly=*/!workgroups, /*group=*/nullptr, /*predicate=*/Value());
  };
  Value tile = sharedAt(plan.getTileOffset(fill.getQueue(), slot));
  if (!fill.getMulticast())
    return copyTo(tile, /*workgroups=*/Value());
  Int id = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x));
  b.when(((id.to(b.getI32Type()) + slot) % kPair).equals(0), [&] {
    copyTo(LLVM::AddrSpaceCastOp::create(b, getClusterPointerType(b), tile),
           b.constant(b.getI16Type(), (1 << kPair) - 1));
  });
}

void HopperLanes::gather(ArrayRef<FillOp> fills) {
  FillOp last = fills.back();
  auto ring = last.getQueue().getDefiningOp<RingOp>();
  int64_t warps = getWarpsRunning(last);
  PortableLanes copier(b, workgroup, warp % warps, mapping, plan, warps,
                       /*usesWgmma=*/true);
  Int slot = acquire(ring, last.getQueue());
  for (FillOp fill : fills)
    copier.startCopies(fill, plan.getTileOffset(fill.getQueue(), slot));
  NVVM::CpAsyncMBarrierArriveOp::create(
      b, getBarrier(ring, slot, /*free=*/false), /*noinc=*/true);
  hasGathered = true;
}

void HopperLanes::distributeFill(FillOp last) {
  auto fills =
      llvm::map_to_vector(appends.getEndingIn(last), llvm::CastTo<FillOp>);
  if (fills.empty())
    return;
  if (last.gathers())
    return gather(fills);
  int64_t bytes = 0;
  for (FillOp fill : fills)
    bytes += getTileBytes(fill.getQueue().getType().getTile());
  auto ring = last.getQueue().getDefiningOp<RingOp>();
  if (llvm::any_of(fills, isMulticast))
    multicastsByRing.try_emplace(ring, last);
  inCopyingWarp(last, [&] {
    limitEarlyCopies(last, bytes);
    Int slot = acquire(ring, last.getQueue());
    inOneLane([&] {
      Value full = getBarrier(ring, slot, /*free=*/false);
      NVVM::MBarrierArriveExpectTxOp::create(
          b, TypeRange(), full, b.i32(bytes), NVVM::MemScopeKind::CTA,
          /*relaxed=*/false, /*predicate=*/Value());
      for (FillOp fill : fills)
        startCopy(fill, slot, full);
    });
  });
}

void HopperLanes::inCopyingWarp(FillOp fill, function_ref<void()> body) {
  if (getWarpsRunning(fill) == 1)
    body();
  else
    b.when(warp.equals(0), body);
}

void HopperLanes::distributePut(PutOp last) {
  auto puts =
      llvm::map_to_vector(appends.getEndingIn(last), llvm::CastTo<PutOp>);
  if (puts.empty())
    return;
  auto ring = last.getQueue().getDefiningOp<RingOp>();
  Int slot = acquire(ring, last.getQueue());
  for (PutOp put : puts)
    putTile(put, plan.getTileOffset(put.getQueue(), slot));
  if (llvm::any_of(puts, [](PutOp put) {
        VectorType tile = put.getValue().getType();
        return (isSwizzled(tile) && getElements(tile.getElementType())) ||
               isStored(put.getQueue());
      }))
    fenceForAsyncReads();
  arriveAsWarp(getBarrier(ring, slot, /*free=*/false));
}

void HopperLanes::distributeWait(WaitTilesOp wait) {
  Int slot = acquire(wait.getRing(), /*queue=*/Value(),
                     /*hasWaited=*/waitsAhead(wait->getParentOp()));
  slotsByWait[wait] = slot;
  if (gathersRows(wait->getParentOfType<KernelOp>()))
    fenceForAsyncReads();
  mapTiles(wait, slot);
  if (waitsAhead(wait->getParentOp()))
    takeReadsAhead(wait);
}

void HopperLanes::mapTiles(WaitTilesOp wait, Int slot) {
  for (auto [tile, queue] : llvm::zip_equal(wait.getTiles(), wait.getSources()))
    mapping.map(tile, Value(plan.getTileOffset(queue, slot)));
}

void HopperLanes::distributeRelease(ReleaseOp release) {
  auto wait = release.getOperand(0).getDefiningOp<WaitTilesOp>();
  if (waitsToStore(wait))
    awaitStores();
  Value barrier =
      getBarrier(wait.getRing(), b.wrap(slotsByWait.at(wait)), /*free=*/true);
  isPaired(wait.getRing()) ? arriveInPair(barrier) : arriveAsWarp(barrier);
}

void HopperLanes::finishCopies() {
  // The barriers must outlast the other workgroup's arrivals.
  for (auto [ring, fill] : multicastsByRing)
    inCopyingWarp(fill, [&] {
      b.loop(b.i32(0), b.i32(ring.getSlotsAttr().getInt()), b.i32(1),
             [&](Int) { acquire(ring, fill.getQueue()); });
    });
  if (hasGathered) {
    NVVM::CpAsyncCommitGroupOp::create(b);
    NVVM::CpAsyncWaitGroupOp::create(b, 0);
  }
}
