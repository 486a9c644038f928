//===- CheckTarget.cpp - Refuse IR that is meant for another target -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Lower/Conversion.h"
#include "Lower/Exports.h"
#include "Lower/Vendors.h"
#include "Support/Attributes.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Matchers.h"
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

/// The vendor that alone can run `op`, if there is one.
static std::optional<Target::Kind> getVendor(Operation *op) {
  Dialect *dialect = op->getDialect();
  if (isa_and_present<NVVM::NVVMDialect, nvgpu::NVGPUDialect>(dialect) ||
      isa<tile::TensorMapOp>(op) ||
      op->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
    return Target::Kind::Nvidia;
  if (isa_and_present<ROCDL::ROCDLDialect, amdgpu::AMDGPUDialect>(dialect) ||
      op->hasAttr(ROCDL::ROCDLDialect::getKernelFuncAttrName()))
    return Target::Kind::Amd;
  return std::nullopt;
}

static bool takesStructByValue(gpu::GPUFuncOp kernel) {
  return llvm::any_of(llvm::seq(kernel.getNumArguments()), [&](unsigned i) {
    return kernel.getArgAttr(i, LLVM::LLVMDialect::getByValAttrName());
  });
}

static LogicalResult checkOpSuits(Operation *op, const Target &target) {
  auto chip = op->getAttrOfType<StringAttr>(kChipAttr);
  if (chip && chip != target.chip)
    return emitError(op->getLoc())
           << "these kernels were made for " << chip.getValue()
           << ", but the target is " << target.getName();

  std::optional<Target::Kind> vendor = getVendor(op);
  if (vendor && vendor != target.kind)
    return emitError(op->getLoc())
           << "this '" << op->getName() << "' needs an "
           << (vendor == Target::Kind::Amd ? "AMD" : "NVIDIA")
           << " GPU, but the target is " << target.getName();

  auto kernel = dyn_cast<gpu::GPUFuncOp>(op);
  if (kernel && target.kind == Target::Kind::Amd && takesStructByValue(kernel))
    return emitError(op->getLoc())
           << "an 'llvm.byval' argument needs an NVIDIA GPU, but the target is "
           << target.getName();

  APInt width;
  auto shuffle = dyn_cast<gpu::ShuffleOp>(op);
  if (shuffle && matchPattern(shuffle.getWidth(), m_ConstantInt(&width)) &&
      width.sgt(target.warpSize))
    return emitError(op->getLoc()) << "this shuffle is " << width.getSExtValue()
                                   << " lanes wide, but a warp of "
                                   << target.chip << " has " << target.warpSize;
  return success();
}

LogicalResult mlir::sluice::checkKernelsSuit(Operation *root,
                                             const Target &target) {
  WalkResult walk = root->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { return WalkResult(checkOpSuits(op, target)); });
  return failure(walk.wasInterrupted());
}

static LogicalResult checkTarget(ModuleOp module, const Target &target) {
  auto lowered = module->getAttrOfType<StringAttr>(kTargetAttr);
  if (!lowered)
    lowered = module->getAttrOfType<StringAttr>(kSimulatedAttr);
  if (lowered && lowered != target.getName())
    return emitError(module.getLoc())
           << "this IR has been lowered for the target " << lowered.getValue()
           << ", and cannot be compiled for " << target.getName();
  if (target.isGpu())
    return success(succeeded(checkNoCpuKernels(module, target)) &&
                   succeeded(checkKernelsSuit(module, target)));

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
