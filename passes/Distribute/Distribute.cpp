//===- Distribute.cpp - Tile kernels to GPU functions ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Distributor.h"
#include "Distribute/Legality.h"
#include "Tile/ChipModel.h"
#include "Tile/EarlyReads.h"
#include "Tile/PassDetail.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static void checkEarlyRole(RoleOp role) {
  LaunchOp launch = role.getEarly() ? findUnsteadyLaunch(role) : LaunchOp();
  if (!launch)
    return;
  (emitWarning(role.getLoc(), "this role does not start early: it reads more "
                              "than arguments that the function never writes"))
          .attachNote(launch.getLoc())
      << "in this launch";
  role.setEarly(false);
}

static LogicalResult distributeKernel(KernelOp kernel, const Target &target) {
  for (LaunchOp launch : getLaunches(kernel))
    if (llvm::any_of(launch->getOperandTypes(), llvm::IsaPred<TensorType>))
      return launch.emitOpError("must be bufferized before its kernel is "
                                "distributed: run --sluice-bufferize");
  moveCopiesToRings(kernel);
  if (failed(verifyDistributable(kernel, target)))
    return failure();
  if (isPortable(kernel, target))
    distributePortably(kernel, target);
  else
    distributeForHopper(kernel, target);
  return success();
}

namespace {
struct Distribute : sluice::impl::DistributePassBase<Distribute> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTileTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    // A distributed launch no longer says which of its operands it writes.
    getOperation().walk(checkEarlyRole);
    for (KernelOp kernel :
         llvm::make_early_inc_range(getOperation().getOps<KernelOp>()))
      if (failed(distributeKernel(kernel, *chip)))
        signalPassFailure();
  }
};
} // namespace
