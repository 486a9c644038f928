//===- PersistGrid.cpp - One workgroup per multiprocessor -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_PERSISTGRIDPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Runs `body` for each of the `count` workgroups that this one stands for.
static void wrapInLoop(Block &body, Value count) {
  SmallVector<Operation *> work;
  for (Operation &op : body)
    if (!isa<RingOp>(op))
      work.push_back(&op);

  KernelBuilder b(body.getParentOp()->getLoc(), &body, body.end());
  Value first = gpu::BlockIdOp::create(b, gpu::Dimension::x);
  Value stride = gpu::GridDimOp::create(b, gpu::Dimension::x);
  auto loop = scf::ForOp::create(b, first, count, stride);
  for (Operation *op : work)
    op->moveBefore(loop.getBody()->getTerminator());
  loop.getBody()->walk([&](gpu::BlockIdOp id) {
    if (id.getDimension() != gpu::Dimension::x)
      return;
    id.replaceAllUsesWith(loop.getInductionVar());
    id.erase();
  });
}

static void persist(KernelOp kernel) {
  // The first kind shares its work out itself. Of the second, a multiprocessor
  // runs several workgroups at once.
  if (holds<gpu::GridDimOp>(kernel) || kernel.getPortable() ||
      gathersRows(kernel))
    return;
  bool hasRoles = !kernel.getOps<RoleOp>().empty();
  if (hasRoles && llvm::any_of(*kernel.getBody(), [](Operation &op) {
        return !isa<RoleOp>(op) && holds<gpu::BlockIdOp>(&op);
      })) {
    emitRemark(kernel.getLoc(), "grid not made persistent: gpu.block_id is "
                                "read outside the kernel's roles");
    return;
  }

  Value count = kernel.getBody()->insertArgument(
      kernel.getInputs().size(), IndexType::get(kernel.getContext()),
      kernel.getLoc());
  if (!hasRoles)
    wrapInLoop(*kernel.getBody(), count);
  for (RoleOp role : kernel.getOps<RoleOp>())
    wrapInLoop(*role.getBody(), count);

  for (LaunchOp launch : getLaunches(kernel)) {
    KernelBuilder b(launch.getLoc(), launch);
    Int workgroups = b.wrap(launch.getWorkgroups());
    launch.getInputsMutable().append(Value(workgroups));
    Int resident = b.wrap(ProcessorCountOp::create(b));
    // With an even stride, the two of a pair stay together. An odd count stays
    // odd, for the launch to refuse.
    if (multicasts(kernel))
      resident = (resident / kPair).max(1) * kPair + workgroups % kPair;
    launch.getWorkgroupsMutable().assign(workgroups.min(resident));
  }
}

namespace {
struct PersistGrid : sluice::impl::PersistGridPassBase<PersistGrid> {
  void runOnOperation() override { getOperation().walk(persist); }
};
} // namespace
