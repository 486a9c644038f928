//===- WaitAhead.cpp - A step's wait, during the product before -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Even a barrier that is ready takes time, and so does a read of the scales.
// Between two products, the matrix units would idle for that long.
//
//   wait, read                 wait, read
//   for each step:             for each step:
//     ...               ->       ...
//     start the product          start the product
//                                wait, read for the next step
//     finish it, release         finish it, release
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/HopperLanes.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/Placement.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// A lane then holds two slots, and another must be under way.
static constexpr int64_t kLeastSlotsAhead = 3;
/// A lane holds these beside those of the running step.
static constexpr int64_t kMostValuesAhead = 6;

/// LLVM has no FP8 types.
static Type getBitsType(Type registers) {
  auto type = cast<VectorType>(registers);
  return type.clone(
      IntegerType::get(type.getContext(), type.getElementTypeBitWidth()));
}

/// In the order of the queues, which is the same in each step.
static SmallVector<ReadOp> getReads(WaitTilesOp wait) {
  SmallVector<ReadOp> reads;
  for (Value tile : wait.getTiles())
    for (Operation *user : tile.getUsers())
      if (auto read = dyn_cast<ReadOp>(user))
        reads.push_back(read);
  return reads;
}

/// Whether `ring` gets a tile for each free slot, whatever else is waited for.
static bool isFilledFreely(RingOp ring) {
  return llvm::all_of(ring->getUsers(), [&](Operation *user) {
    if (isa<WaitTilesOp>(user))
      return true;
    auto role = user->getParentOfType<RoleOp>();
    auto isOwn = [&](Operation *op) -> WalkResult {
      return success(
          !isa<WaitTilesOp, FillOp, PutOp>(op) ||
          (!isa<WaitTilesOp>(op) && llvm::is_contained(ring->getUsers(), op)));
    };
    return role && !role.walk(isOwn).wasInterrupted();
  });
}

/// Whether the body of `loop` is steps of one ring that read the same tiles.
/// Each is a wait, products and a release.
static bool hasEqualSteps(scf::ForOp loop, WaitTilesOp first) {
  auto getQueuesRead = [](WaitTilesOp wait) {
    return llvm::map_to_vector(getReads(wait), [](ReadOp read) {
      return cast<OpResult>(read.getShared()).getResultNumber();
    });
  };
  Operation *before = nullptr;
  for (Operation &op : *loop.getBody()) {
    if (op.getNumRegions() != 0 && holds<WaitTilesOp, MmaOp>(&op))
      return false;
    if (!isa<WaitTilesOp, MmaOp, ReleaseOp>(op))
      continue;
    auto wait = dyn_cast<WaitTilesOp>(op);
    bool isBetweenSteps = !before || isa<ReleaseOp>(before);
    if (wait ? !isBetweenSteps || wait.getRing() != first.getRing() ||
                   getQueuesRead(wait) != getQueuesRead(first)
             : isBetweenSteps || (isa<ReleaseOp>(op) && !isa<MmaOp>(before)))
      return false;
    before = &op;
  }
  return true;
}

void HopperLanes::prepareLoop(scf::ForOp loop) {
  auto waits = loop.getOps<WaitTilesOp>();
  if (waits.empty() || !alternatesProducts(loop))
    return;
  WaitTilesOp first = *waits.begin();
  RingOp ring = first.getRing();
  int64_t values = 0;
  for (ReadOp read : getReads(first))
    values += getNumValues(getLayout(read, read.getType()).getRegisters());
  if (ring.getSlots() < kLeastSlotsAhead || values > kMostValuesAhead ||
      gathersRows(ring.getParentOp()) || !isFilledFreely(ring) ||
      !hasEqualSteps(loop, first))
    return;

  readsAhead[loop] = llvm::map_to_vector(getReads(first), [&](ReadOp read) {
    return createVariable(getBitsType(getLaneType(read, read.getType())));
  });
  Cursor cursor = getCursor(ring, /*queue=*/Value());
  readAhead(first, load(cursor.slot), load(cursor.phase));
}

void HopperLanes::waitAhead(MmaOp product) {
  if (!waitsAhead(product->getParentOp()))
    return;
  Operation *next = product->getNextNode();
  while (!isa<MmaOp, ReleaseOp>(next))
    next = next->getNextNode();
  if (isa<MmaOp>(next))
    return;

  auto loop = cast<scf::ForOp>(product->getParentOp());
  auto wait = next->getOperand(0).getDefiningOp<WaitTilesOp>();
  Cursor cursor = getCursor(wait.getRing(), /*queue=*/Value());
  Int slot = load(cursor.slot), phase = load(cursor.phase);
  Int own = b.wrap(slotsByWait.at(wait));
  if (wait == llvm::to_vector(loop.getOps<WaitTilesOp>()).back()) {
    // The last step waits for its own slot again, which spares a branch.
    Int isAhead = goesOn(loop);
    phase = b.wrap(
        b.select(isAhead, phase, phase ^ slot.equals(0).to(b.getI32Type())));
    slot = b.wrap(b.select(isAhead, slot, own));
  }
  readAhead(wait, slot, phase);
}

void HopperLanes::readAhead(WaitTilesOp wait, Int slot, Int phase) {
  // What the running step has mapped stays as it is.
  llvm::SaveAndRestore running(mapping);
  awaitPhase(getBarrier(wait.getRing(), slot, /*free=*/false), phase);
  mapTiles(wait, slot);
  for (auto [read, variable] :
       llvm::zip_equal(getReads(wait), readsAhead.at(wait->getParentOp()))) {
    Lanes::distributeRead(read);
    Value registers = mapping.lookup(read.getResult());
    store(b.createOrFold<arith::BitcastOp>(getBitsType(registers.getType()),
                                           registers),
          variable);
  }
}

void HopperLanes::takeReadsAhead(WaitTilesOp wait) {
  for (auto [read, variable] :
       llvm::zip_equal(getReads(wait), readsAhead.at(wait->getParentOp()))) {
    Type type = getLaneType(read, read.getType());
    mapping.map(
        read.getResult(),
        b.createOrFold<arith::BitcastOp>(
            type, LLVM::LoadOp::create(b, getBitsType(type), variable)));
  }
}

void HopperLanes::distributeRead(ReadOp read) {
  if (!waitsAhead(read.getShared().getDefiningOp()->getParentOp()))
    Lanes::distributeRead(read);
}
