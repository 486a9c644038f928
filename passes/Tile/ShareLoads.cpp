//===- ShareLoads.cpp - Read a tile once for a pair of workgroups ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Whether two workgroups want the same tile often depends on sizes that are
// known only at run time. So nothing is proved about positions: each workgroup
// computes its partner's too, and compares. What must be proved is that both
// take the same steps, as they free each other's slots.
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/Slice.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_SHARELOADSPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static bool isWorkgroupNumber(Value value) {
  auto id = value.getDefiningOp<gpu::BlockIdOp>();
  return id && id.getDimension() == gpu::Dimension::x;
}

/// Whether all workgroups run `copy` equally often.
static bool runsInStep(CopyOp copy, const MemoryAnalysis &memory) {
  Slice control(copy->getParentOfType<KernelOp>().getRegion(), memory);
  return succeeded(control.addControlOf(copy)) &&
         llvm::none_of(control.getValues(), isWorkgroupNumber);
}

/// What the position of `copy` needs, if each op of that can be repeated in
/// place for the partner.
static FailureOr<Slice> slicePosition(CopyOp copy,
                                      const MemoryAnalysis &memory) {
  Slice slice(copy->getParentOfType<KernelOp>().getRegion(), memory);
  if (failed(slice.addValue(copy.getRow())) ||
      failed(slice.addValue(copy.getColumn())))
    return failure();
  // A carried value brings its loop's result into the slice.
  for (Value value : slice.getValues())
    if (Operation *op = value.getDefiningOp(); op && op->getNumRegions() != 0)
      return failure();
  return slice;
}

static bool readsOutputs(KernelOp kernel, const MemoryAnalysis &memory) {
  SmallVector<Value> reads = Footprint(kernel).reads;
  return llvm::any_of(reads,
                      [&](Value read) { return memory.findWriter(read); });
}

/// Maps each of `needed` that depends on the workgroup's number to a twin that
/// holds the partner's value. Numbers beyond `last` become `last`.
static IRMapping createTwins(KernelOp kernel, const DenseSet<Value> &needed,
                             Value last) {
  SmallVector<Operation *> ops;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });

  KernelBuilder b(kernel.getLoc(), kernel.getBody(), kernel.getBody()->begin());
  Int number = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x));
  Value own = number.min(last);
  IRMapping twins;
  twins.map(own, Value((number ^ 1).min(last)));
  for (Operation *op : ops) {
    if (op->getNumResults() == 1 && isWorkgroupNumber(op->getResult(0))) {
      op->getResult(0).replaceAllUsesWith(own);
      op->erase();
    } else if (llvm::any_of(op->getResults(),
                            [&](Value v) { return needed.contains(v); }) &&
               llvm::any_of(op->getOperands(),
                            [&](Value v) { return twins.contains(v); })) {
      b.setInsertionPointAfter(op);
      b.clone(*op, twins);
    }
  }
  return twins;
}

static void pairWorkgroups(KernelOp kernel, ArrayRef<CopyOp> copies,
                           const DenseSet<Value> &positions) {
  Value last = kernel.getBody()->insertArgument(
      kernel.getInputs().size(), IndexType::get(kernel.getContext()),
      kernel.getLoc());
  IRMapping twins = createTwins(kernel, positions, last);
  for (CopyOp copy : copies) {
    KernelBuilder b(copy.getLoc(), copy);
    auto isSame = [&](Value index) {
      return b.wrap(index).equals(twins.lookupOrDefault(index));
    };
    Int sameRow = isSame(copy.getRow());
    copy.getMulticastMutable().assign(sameRow & isSame(copy.getColumn()));
  }

  for (LaunchOp launch : getLaunches(kernel)) {
    KernelBuilder b(launch.getLoc(), launch);
    Int workgroups = b.wrap(launch.getWorkgroups());
    launch.getInputsMutable().append(Value(workgroups - 1));
    launch.getWorkgroupsMutable().assign(workgroups.ceilDiv(kPairSize) *
                                         kPairSize);
  }
}

static void shareLoads(KernelOp kernel) {
  if (holds<RingOp, RoleOp, gpu::GridDimOp>(kernel) ||
      kernel.getClusterSize() > 1)
    return;
  auto decline = [](Operation *op, StringRef reason) {
    emitRemark(op->getLoc(), "load not shared: ") << reason;
  };

  MemoryAnalysis memory(kernel);
  SmallVector<CopyOp> copies;
  DenseSet<Value> positions;
  kernel.walk([&](CopyOp copy) {
    if (!copy->getParentOfType<scf::ForOp>() ||
        !canMulticast(copy.getType().getTile()))
      return;
    if (!runsInStep(copy, memory))
      return decline(copy, "workgroups may not take the same steps");
    FailureOr<Slice> position = slicePosition(copy, memory);
    if (failed(position))
      return decline(copy, "its position cannot be computed for another "
                           "workgroup");
    copies.push_back(copy);
    positions.insert_range(position->getValues());
  });
  if (copies.empty())
    return;
  if (readsOutputs(kernel, memory))
    return decline(kernel, "the kernel reads its outputs, so no workgroup can "
                           "run twice");
  pairWorkgroups(kernel, copies, positions);
}

namespace {
struct ShareLoads : sluice::impl::ShareLoadsPassBase<ShareLoads> {
  void runOnOperation() override { getOperation().walk(shareLoads); }
};
} // namespace
