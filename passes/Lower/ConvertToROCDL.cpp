//===- ConvertToROCDL.cpp - Convert kernels for AMD's chips ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Lower/Vendors.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::sluice;

/// The most lanes in a workgroup of any chip.
static constexpr int64_t kMaxWorkgroupSize = 1024;

/// A message would need ROCm's device library, so a failure only traps.
static LogicalResult trapOnFailure(cf::AssertOp op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Block *before = op->getBlock();
  Block *passed = rewriter.splitBlock(before, op->getIterator());
  Block *failed = rewriter.createBlock(passed);
  LLVM::Trap::create(rewriter, loc);
  LLVM::UnreachableOp::create(rewriter, loc);
  rewriter.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(rewriter, loc, op.getArg(), passed, failed);
  rewriter.eraseOp(op);
  return success();
}

/// Leaves arithmetic to LLVM's intrinsics, where upstream calls `__ocml_*`.
static void removeLibraryCalls(RewritePatternSet &patterns) {
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    std::optional<OperationName> root = pattern->getRootKind();
    return root && isa_and_present<arith::ArithDialect, math::MathDialect>(
                       root->getDialect());
  });
}

/// This bounds a kernel's registers, and HIP refuses a larger launch. LLVM's
/// translation would assume at most 256 lanes.
static void boundWorkgroupSize(gpu::GPUFuncOp kernel) {
  StringRef name = ROCDL::ROCDLDialect::getFlatWorkGroupSizeAttrName();
  std::optional<ArrayRef<int32_t>> known = kernel.getKnownBlockSize();
  if (!kernel.isKernel() ||
      (!known && (kernel->hasAttr(name) ||
                  kernel->hasAttr("rocdl.max_flat_work_group_size"))))
    return;
  int64_t most =
      known ? llvm::product_of(*known, int64_t{1}) : kMaxWorkgroupSize;
  kernel->setAttr(name,
                  StringAttr::get(kernel.getContext(),
                                  Twine(known ? most : 1) + "," + Twine(most)));
}

LogicalResult mlir::sluice::convertToROCDL(gpu::GPUModuleOp kernels,
                                           const Target &target) {
  FailureOr<amdgpu::Chipset> chipset = amdgpu::Chipset::parse(target.chip);
  if (failed(chipset))
    return emitError(kernels.getLoc()) << "MLIR does not know " << target.chip;
  kernels.walk(boundWorkgroupSize);

  LLVMTypeConverter converter(kernels.getContext());
  amdgpu::populateCommonGPUTypeAndAttributeConversions(converter);
  RewritePatternSet patterns(kernels.getContext());
  populateGpuToROCDLConversionPatterns(converter, patterns,
                                       gpu::amd::Runtime::Unknown, *chipset);
  removeLibraryCalls(patterns);
  populateAMDGPUToROCDLConversionPatterns(converter, patterns, *chipset);
  populateGpuGlobalIdPatterns(patterns);
  patterns.add(trapOnFailure);
  return convertToLLVM(kernels, converter, std::move(patterns));
}
