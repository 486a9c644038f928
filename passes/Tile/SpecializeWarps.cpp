//===- SpecializeWarps.cpp - Give the copies a warp of their own ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/Placement.h"
#include "Tile/Slice.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The copies and fills of `kernel` with all that they need. Fails, with a
/// remark, if one needs something that another warp cannot repeat.
static FailureOr<Slice> sliceLoads(KernelOp kernel,
                                   const MemoryAnalysis &memory) {
  Slice slice(kernel.getRegion(), memory);
  WalkResult result = kernel.walk([&](Operation *op) {
    if (!isa<CopyOp, FillOp>(op) || succeeded(slice.addRoot(op)))
      return WalkResult::advance();
    emitRemark(op->getLoc(), "warps not specialised: this copy depends on ")
        << slice.getObstacle()->getName()
        << ", which another warp cannot repeat";
    return WalkResult::interrupt();
  });
  if (result.wasInterrupted())
    return failure();
  if (slice.holdsTile()) {
    emitRemark(kernel.getLoc(), "warps not specialised: a copy depends on a "
                                "tile in the computing warps' registers");
    return failure();
  }
  return slice;
}

/// ptxas fits each `wgmma` into the registers that a lane starts with, which
/// more warps leave fewer of.
static bool leavesRegisters(KernelOp kernel, int64_t warps,
                            const Target &hopper) {
  constexpr int64_t kOtherRegisters = 32;
  int64_t lanes =
      llvm::alignTo(warps, hopper.warpgroup->warps) * hopper.warpSize;
  WalkResult walk = kernel.walk([&](MmaOp mma) -> WalkResult {
    int64_t sums = mma.getType().getDimSize(1) / 2;
    return success((sums + kOtherRegisters) * lanes <= hopper.registers);
  });
  return !walk.wasInterrupted();
}

static void specialize(KernelOp kernel, const Target &hopper) {
  bool gathers = gathersRows(kernel);
  if (!holds<CopyOp, FillOp>(kernel) || holds<RoleOp>(kernel) ||
      kernel.getPortable() || (gathers && !canGatherInRole(kernel, hopper)))
    return;
  // One lane starts the copy of a block, but each 16 bytes of a row take one.
  int64_t loadingWarps = gathers ? hopper.warpgroup->warps : 1;
  int64_t warps = kernel.getWarpsAttr().getInt() + loadingWarps;
  if (warps > kMaxWarps || !leavesRegisters(kernel, warps, hopper)) {
    emitRemark(kernel.getLoc(), "warps not specialised: no warp is to spare");
    return;
  }
  MemoryAnalysis memory(kernel);
  if (failed(sliceLoads(kernel, memory)))
    return;
  moveCopiesToRings(kernel);

  // Both roles are built outside the kernel, whose body they are made from.
  IRRewriter b(kernel.getContext());
  ArrayAttr noLayouts = b.getArrayAttr({});
  auto compute = RoleOp::create(b, kernel.getLoc(), "compute",
                                kernel.getWarps(), kernel.getLayouts());
  auto load =
      RoleOp::create(b, kernel.getLoc(), "load", loadingWarps, noLayouts);
  b.createBlock(&load.getRegion());
  IRMapping mapping;
  sliceLoads(kernel, memory)->clone(b, mapping);

  kernel.walk([](FillOp fill) { fill.erase(); });
  Block *body = b.createBlock(&compute.getRegion());
  for (Operation &op : llvm::make_early_inc_range(*kernel.getBody()))
    if (!isa<RingOp>(op))
      op.moveBefore(body, body->end());
  kernel.getBody()->push_back(compute);
  kernel.getBody()->push_back(load);
  kernel.setWarps(warps);
  kernel.setLayoutsAttr(noLayouts);
  (void)runRegionDCE(b, kernel.getRegion());
}

namespace {
struct SpecializeWarps
    : sluice::impl::SpecializeWarpsPassBase<SpecializeWarps> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTileTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    if (chip->warpgroup)
      getOperation().walk([&](KernelOp kernel) { specialize(kernel, *chip); });
  }
};
} // namespace
