//===- CheckTarget.cpp - Refuse IR that is meant for another target -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Lower/Conversion.h"
#include "Lower/Exports.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Passes/Lower.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_CHECKTARGETPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Calls are inlined before buffers are planned, so a later one is a kernel's.
static LogicalResult checkNoCpuKernels(ModuleOp module, const Target &target) {
  WalkResult walk = module.walk([&](func::CallOp call) -> WalkResult {
    auto caller = call->getParentOfType<func::FuncOp>();
    if (!caller || !caller->hasAttr(kShapesAttr))
      return success();
    return emitError(call.getLoc())
           << "this IR has kernels for the CPU, and cannot be compiled for "
           << target.getName();
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult checkTarget(ModuleOp module, const Target &target) {
  auto lowered = module->getAttrOfType<StringAttr>(kTargetAttr);
  if (lowered && lowered != target.getName())
    return emitError(module.getLoc())
           << "this IR has been lowered for the target " << lowered.getValue()
           << ", and cannot be compiled for " << target.getName();
  if (target.isGpu())
    return checkNoCpuKernels(module, target);

  WalkResult walk = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_present<gpu::GPUDialect, tile::TileDialect>(op->getDialect()))
      return WalkResult::advance();
    emitError(op->getLoc())
        << "'" << op->getName() << "' needs a GPU, but the target is "
        << target.getName();
    return WalkResult::interrupt();
  });
  return failure(walk.wasInterrupted());
}

namespace {
struct CheckTargetPass : sluice::impl::CheckTargetPassBase<CheckTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTarget(target, getOperation());
    if (!chip || failed(checkTarget(getOperation(), *chip)))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
