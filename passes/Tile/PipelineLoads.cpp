//===- PipelineLoads.cpp - Start a loop's copies several steps early ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/Placement.h"
#include "Tile/Slice.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_PIPELINELOADSPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// More slots than this hide no more latency.
static constexpr int64_t kUsefulSlots = 8;
static constexpr int64_t kUsefulPortableSlots = 3;
static constexpr int64_t kMaxSlots = 64;
/// What a lane can hold of the next step's rows. In warps of 64 it has twice
/// the registers.
static constexpr int64_t kGatheredLaneBytes = 128;
/// Room left beside each tile for the scales that may travel with it.
static constexpr int64_t kScaleBytes = 768;

static SmallVector<WaitTilesOp> getWaitsForCopies(KernelOp kernel) {
  SmallVector<WaitTilesOp> waits;
  kernel.walk([&](WaitTilesOp wait) {
    if (!wait.getRing())
      waits.push_back(wait);
  });
  return waits;
}

/// Makes the wait's copies go through a new ring, and returns their fills.
static SmallVector<FillOp> moveToRing(WaitTilesOp wait, int64_t slots) {
  auto types = llvm::map_to_vector(wait->getOperandTypes(), [](Type pending) {
    return Type(QueueType::get(cast<PendingType>(pending).getTile()));
  });
  auto b = OpBuilder::atBlockBegin(wait->getParentOfType<KernelOp>().getBody());
  auto ring = RingOp::create(b, wait.getLoc(), types, slots);

  SmallVector<FillOp> fills;
  for (auto [source, queue] :
       llvm::zip_equal(wait->getOpOperands(), ring.getQueues())) {
    auto copy = source.get().getDefiningOp<CopyOp>();
    b.setInsertionPoint(copy);
    fills.push_back(FillOp::create(b, copy.getLoc(), queue, copy.getSource(),
                                   copy.getIndices(), copy.getWholeDims(),
                                   copy.getNontemporal(), copy.getMulticast()));
    source.set(queue);
    copy.erase();
  }

  Operation *lastUse = wait;
  for (Operation *user : wait->getUsers()) {
    Operation *sibling = wait->getBlock()->findAncestorOpInBlock(*user);
    if (lastUse->isBeforeInBlock(sibling))
      lastUse = sibling;
  }
  b.setInsertionPointAfter(lastUse);
  ReleaseOp::create(b, wait.getLoc(), wait.getTiles());
  return fills;
}

void tile::moveCopiesToRings(KernelOp kernel) {
  for (WaitTilesOp wait : getWaitsForCopies(kernel))
    moveToRing(wait, /*slots=*/1);
}

/// Whether the loop's counter can hold the distance to a step far ahead.
static bool canCountAhead(scf::ForOp loop) {
  Type type = loop.getStep().getType();
  if (type.isIndex() || type.getIntOrFloatBitWidth() >= 64)
    return true;
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  return step && *step > 0 &&
         *step <= llvm::maxIntN(type.getIntOrFloatBitWidth()) / kMaxSlots;
}

/// The code that computes where one step's copies read. Fails, with a remark,
/// unless that follows from the step's number alone.
static FailureOr<Slice> slicePositions(WaitTilesOp wait, scf::ForOp loop,
                                       const MemoryAnalysis &memory) {
  if (!canCountAhead(loop)) {
    emitRemark(loop.getLoc(), "copies not pipelined: a step ahead may overflow "
                              "the loop's counter");
    return failure();
  }
  Slice slice(loop.getRegion(), memory);
  for (Value source : wait.getSources()) {
    auto copy = source.getDefiningOp<CopyOp>();
    if (failed(slice.addValues(copy.getOperands()))) {
      emitRemark(copy.getLoc(), "copy not pipelined: its position depends on ")
          << slice.getObstacle()->getName() << ", which cannot run early";
      return failure();
    }
    if (llvm::any_of(loop.getRegionIterArgs(),
                     [&](Value carried) { return slice.contains(carried); })) {
      emitRemark(copy.getLoc(), "copy not pipelined: its position depends on "
                                "the step before");
      return failure();
    }
  }
  return slice;
}

/// Being pure is not enough: a remainder can still divide by zero, and an
/// overflow flag give poison.
static bool isDefinedAtAnyStep(Operation *op) {
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return apply.getMap().getResult(0).isPureAffine();
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return cast<arith::ArithIntegerOverflowFlagsInterface>(op)
               .getOverflowAttr()
               .getValue() == arith::IntegerOverflowFlags::none;
  return isa<arith::ConstantOp, arith::IndexCastOp, arith::IndexCastUIOp>(op);
}

/// Where a loop's first copies start: ahead of any waits just before it, so
/// that those wait for both at once.
static Operation *findPrologue(Operation *loop) {
  while (isa_and_present<WaitTilesOp>(loop->getPrevNode()))
    loop = loop->getPrevNode();
  return loop;
}

static void pipeline(WaitTilesOp wait, scf::ForOp loop, Operation *prologue,
                     const Slice &positions, int64_t slots, bool portable) {
  SmallVector<FillOp> fills = moveToRing(wait, slots);
  if (slots == 1)
    return;

  KernelBuilder b(loop.getLoc(), prologue);
  auto locate = [&](Value step) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), step);
    positions.clone(b, mapping);
    return mapping;
  };
  auto startCopies = [&](IRMapping located) {
    for (FillOp fill : fills)
      b.clone(*fill, located);
  };
  // A branch would keep the back end from mixing copies with products, so the
  // portable schedule copies beyond the last step, and drops those tiles.
  bool overruns =
      portable && llvm::all_of(positions.getOps(), isDefinedAtAnyStep);

  // Steps are compared as distances, which cannot overflow or be negative.
  Int lower = b.wrap(loop.getLowerBound()), step = b.wrap(loop.getStep());
  Int upper = b.wrap(loop.getUpperBound());
  Int zero = b.constant(step.getType(), 0), lead = step * (slots - 1);
  Int early = lead;
  if (!overruns) {
    Int end = b.wrap(loop.getUnsignedCmp()
                         ? b.createOrFold<arith::MaxUIOp>(lower, upper)
                         : b.createOrFold<arith::MaxSIOp>(lower, upper));
    early = (end - lower).min(lead);
  }
  b.loop(zero, early, step,
         [&](Int offset) { startCopies(locate(lower + offset)); });

  // A portable wait ends in a barrier, which also shows that all warps are done
  // with the slot that these copies overwrite.
  b.setInsertionPoint(portable ? wait->getNextNode() : wait);
  Int now = b.wrap(loop.getInductionVar());
  if (overruns) {
    startCopies(locate(now + lead));
    b.setInsertionPointAfter(loop);
    b.loop(zero, lead, step, [&](Int) {
      ReleaseOp::create(b,
                        WaitTilesOp::create(b, wait.getSources()).getTiles());
    });
  } else if (portable) {
    // What the positions read is then under way during the wait.
    b.setInsertionPoint(wait);
    Int goesOn = lead < upper - now;
    IRMapping located = locate(b.select(goesOn, now + lead, now));
    b.setInsertionPointAfter(wait);
    b.when(goesOn, [&] { startCopies(located); });
  } else {
    b.when(lead < upper - now, [&] { startCopies(locate(now + lead)); });
  }
  for (FillOp fill : fills)
    fill.erase();
}

/// Two slots if they fit. More only for copies that need no registers, and only
/// while a second workgroup fits beside this one, unless it will have roles.
static int64_t choosePortableSlots(KernelOp kernel, int64_t slotBytes,
                                   const Target &target) {
  auto slotsIn = [&](int64_t bytes) {
    return 1 + (bytes - getRingBytes(kernel, target)) / slotBytes;
  };
  if (slotsIn(target.sharedMemoryBytes) < 2)
    return 1;
  bool gathers = gathersRows(kernel);
  if (!copiesAsynchronously(target, gathers)) {
    // Gathered rows need registers for their addresses too.
    int64_t laneBytes =
        slotBytes / kernel.getWarpsAttr().getInt() / target.warpSize;
    return gathers && laneBytes >
                          (target.warpSize == 64 ? 2 : 1) * kGatheredLaneBytes
               ? 1
               : 2;
  }
  int64_t workgroups = canGatherInRole(kernel, target) ? 1 : 2;
  return std::clamp<int64_t>(slotsIn(target.sharedMemoryBytes / workgroups), 2,
                             kUsefulPortableSlots);
}

/// The most slots that `waits` can each have. Results are stored through shared
/// memory, so they get room first.
static int64_t chooseSlots(KernelOp kernel, ArrayRef<WaitTilesOp> waits,
                           const Target &target) {
  int64_t slotBytes = 0;
  for (WaitTilesOp wait : waits)
    for (Type tile : wait->getResultTypes())
      slotBytes += getSlotBytes(cast<SharedType>(tile).getTile());
  if (isPortable(kernel, target))
    return choosePortableSlots(kernel, slotBytes, target);

  int64_t scaleBytes = 0;
  for (WaitTilesOp wait : waits)
    scaleBytes += kScaleBytes * wait.getNumResults();
  slotBytes += scaleBytes;
  int64_t resultBytes = 0;
  kernel.walk([&](vector::TransferWriteOp write) {
    VectorType tile = write.getVectorType();
    if (tile.getRank() == 2 && tile.getElementType().isIntOrFloat() &&
        getElementBytes(tile) == 2)
      resultBytes += getTileBytes(tile);
  });
  int64_t spare = target.sharedMemoryBytes - getRingBytes(kernel, target) -
                  scaleBytes -
                  std::min(resultBytes, target.sharedMemoryBytes / 3);
  return std::clamp<int64_t>(1 + spare / slotBytes, 1, kUsefulSlots);
}

/// A loading role runs as far ahead as its rings allow, so where warps are
/// specialised already, a ring of one slot needs only more.
static void deepenRings(KernelOp kernel, const Target &target, int64_t slots) {
  llvm::MapVector<RingOp, WaitTilesOp> shallow;
  kernel.walk([&](WaitTilesOp wait) {
    if (RingOp ring = wait.getRing(); ring && ring.getSlots() == 1)
      shallow.insert({ring, wait});
  });
  if (slots == 0 && !shallow.empty())
    slots = chooseSlots(kernel, llvm::to_vector(shallow.values()), target);
  for (RingOp ring : shallow.keys())
    ring.setSlots(slots);
}

static void pipelineKernel(KernelOp kernel, const Target &target,
                           int64_t slots) {
  MemoryAnalysis memory(kernel);
  SmallVector<WaitTilesOp> waits;
  SmallVector<Slice, 0> slices;
  SmallVector<Operation *> prologues;
  for (WaitTilesOp wait : getWaitsForCopies(kernel)) {
    auto loop = dyn_cast<scf::ForOp>(wait->getParentOp());
    if (!loop) {
      if (wait->getParentOfType<scf::ForOp>())
        emitRemark(wait.getLoc(), "copies not pipelined: not every step of the "
                                  "loop runs them");
      continue;
    }
    if (FailureOr<Slice> slice = slicePositions(wait, loop, memory);
        succeeded(slice)) {
      waits.push_back(wait);
      slices.push_back(std::move(*slice));
      prologues.push_back(findPrologue(loop));
    }
  }
  if (waits.empty())
    return;
  if (slots == 0)
    slots = chooseSlots(kernel, waits, target);
  for (auto [wait, slice, prologue] :
       llvm::zip_equal(waits, slices, prologues)) {
    // A step that holds a whole loop is long enough to hide any copy.
    auto loop = cast<scf::ForOp>(wait->getParentOp());
    bool isOuter = llvm::any_of(waits, [&](WaitTilesOp other) {
      return loop->isProperAncestor(other->getParentOp());
    });
    pipeline(wait, loop, prologue, slice,
             isOuter ? std::min<int64_t>(slots, 2) : slots,
             isPortable(kernel, target));
  }
}

namespace {
struct PipelineLoads : sluice::impl::PipelineLoadsPassBase<PipelineLoads> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTileTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    if (slots > kMaxSlots) {
      emitError(getOperation().getLoc(), "a ring has at most ")
          << kMaxSlots << " slots, got " << slots.getValue();
      return signalPassFailure();
    }
    getOperation().walk([&](KernelOp kernel) {
      if (holds<RoleOp>(kernel))
        deepenRings(kernel, *chip, slots);
      pipelineKernel(kernel, *chip, slots);
    });
  }
};
} // namespace
