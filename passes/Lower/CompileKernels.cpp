//===- CompileKernels.cpp - Compile GPU kernels to binaries ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Backend.h"
#include "Lower/Conversion.h"
#include "Lower/Vendors.h"
#include "Support/PassUtils.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "sluice/Passes/Lower.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_COMPILEKERNELSPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// A size that is known only at run time is left to the driver.
static LogicalResult checkSharedMemory(gpu::GPUModuleOp kernels,
                                       const KernelCode &code,
                                       const Target &target) {
  auto check = [&](gpu::LaunchFuncOp launch) -> WalkResult {
    APInt dynamic;
    Value size = launch.getDynamicSharedMemorySize();
    if (launch.getKernelModuleName() != kernels.getName() || !size ||
        !matchPattern(size, m_ConstantInt(&dynamic)))
      return success();
    StringRef kernel = launch.getKernelName();
    int64_t bytes = code.sharedBytes.lookup(kernel) +
                    static_cast<int64_t>(dynamic.getZExtValue());
    if (bytes <= target.sharedMemoryBytes)
      return success();
    return emitError(launch.getLoc())
           << "'" << kernel << "' needs " << bytes
           << " bytes of shared memory, but " << target.chip << " has "
           << target.sharedMemoryBytes;
  };
  return failure(kernels->getParentOp()->walk(check).wasInterrupted());
}

static LogicalResult compile(gpu::GPUModuleOp kernels, const Target &target) {
  if (failed(checkKernelsSuit(kernels, target)))
    return failure();
  FailureOr<KernelCode> code = target.kind == Target::Kind::Amd
                                   ? compileROCDL(kernels, target)
                                   : compileNVVM(kernels, target);
  if (failed(code) || failed(checkSharedMemory(kernels, *code, target)))
    return failure();

  ImplicitLocOpBuilder b(kernels.getLoc(), kernels);
  SmallVector<Attribute> objects = {
      gpu::ObjectAttr::get(code->chip, gpu::CompilationTarget::Assembly,
                           b.getStringAttr(code->assembly))};
  if (const std::optional<std::string> &binary = code->binary)
    objects.push_back(gpu::ObjectAttr::get(
        code->chip, gpu::CompilationTarget::Binary, b.getStringAttr(*binary)));
  gpu::BinaryOp::create(b, kernels.getName(), /*offloadingHandler=*/nullptr,
                        objects);
  kernels.erase();
  return success();
}

namespace {
struct CompileKernelsPass
    : sluice::impl::CompileKernelsPassBase<CompileKernelsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<NVVM::NVVMDialect, ROCDL::ROCDLDialect>();
    registerTranslations(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupGpu(target, module);
    if (!chip)
      return signalPassFailure();
    // LLVM has no intrinsic for some NVVM ops, which become inline PTX.
    OpPassManager inlinePtx(gpu::GPUModuleOp::getOperationName());
    if (chip->kind == Target::Kind::Nvidia)
      inlinePtx.addPass(createConvertNVVMToLLVMPass());
    for (auto kernels :
         llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>()))
      if (failed(runPipeline(inlinePtx, kernels)) ||
          failed(compile(kernels, *chip)))
        return signalPassFailure();
  }
};
} // namespace
