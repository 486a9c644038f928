//===- ConvertToNVVM.cpp - Convert kernels for NVIDIA's chips -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Lower/Vendors.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::sluice;

namespace {
/// An argument of a converted kernel that is passed by value.
struct ByValueArgument {
  StringAttr kernel;
  unsigned position;
  Attribute type;
};
} // namespace

/// Upstream's conversion of `gpu.func` drops `llvm.byval`, so it is noted
/// before and put back after.
static SmallVector<ByValueArgument>
findByValueArguments(gpu::GPUModuleOp kernels,
                     const LLVMTypeConverter &converter) {
  SmallVector<ByValueArgument> found;
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
    TypeConverter::SignatureConversion signature(kernel.getNumArguments());
    if (!kernel.isKernel() || !converter.convertFunctionSignature(
                                  kernel.getFunctionType(),
                                  /*isVariadic=*/false,
                                  /*useBarePtrCallConv=*/false, signature))
      continue;
    for (unsigned i : llvm::seq(kernel.getNumArguments()))
      if (Attribute type =
              kernel.getArgAttr(i, LLVM::LLVMDialect::getByValAttrName()))
        if (auto converted = signature.getInputMapping(i))
          found.push_back({kernel.getNameAttr(),
                           static_cast<unsigned>(converted->inputNo), type});
  }
  return found;
}

/// As a grid constant, an argument has an address without being copied.
static void passByValue(gpu::GPUModuleOp kernels,
                        ArrayRef<ByValueArgument> arguments) {
  for (auto [name, position, type] : arguments) {
    auto kernel = kernels.lookupSymbol<LLVM::LLVMFuncOp>(name);
    if (!kernel)
      continue;
    kernel.setArgAttr(position, LLVM::LLVMDialect::getByValAttrName(), type);
    // It may be a tensor map, which faults on the chip unless it is aligned so.
    StringRef align = LLVM::LLVMDialect::getAlignAttrName();
    if (!kernel.getArgAttr(position, align))
      kernel.setArgAttr(position, align, Builder(kernel).getI64IntegerAttr(64));
    kernel.setArgAttr(position, NVVM::NVVMDialect::getGridConstantAttrName(),
                      UnitAttr::get(kernels.getContext()));
  }
}

LogicalResult mlir::sluice::convertToNVVM(gpu::GPUModuleOp kernels) {
  // The conversion derives this from the block size, and would repeat it.
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
    if (kernel.getKnownBlockSize())
      kernel->removeAttr(NVVM::NVVMDialect::getMaxntidAttrName());

  LLVMTypeConverter converter(kernels.getContext());
  configureGpuToNVVMTypeConverter(converter);
  RewritePatternSet patterns(kernels.getContext());
  populateGpuGlobalIdPatterns(patterns);
  // These include calls of libdevice, which must lose to LLVM's intrinsics.
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
  SmallVector<ByValueArgument> byValue =
      findByValueArguments(kernels, converter);
  if (failed(convertToLLVM(kernels, converter, std::move(patterns))))
    return failure();
  passByValue(kernels, byValue);
  return success();
}
