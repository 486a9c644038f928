//===- LowerKernels.cpp - Convert GPU kernels to NVVM ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Lower/Exports.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "sluice/Passes/Lower.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_LOWERKERNELSPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

static void markByValueOperands(gpu::LaunchFuncOp launch,
                                SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      launch, launch.getKernel());
  if (!kernel || launch->hasAttr(kByValueAttr))
    return;
  SmallVector<int32_t> positions;
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    if (kernel.getArgAttr(i, LLVM::LLVMDialect::getByValAttrName()))
      positions.push_back(static_cast<int32_t>(i));
  launch->setAttr(kByValueAttr,
                  DenseI32ArrayAttr::get(launch.getContext(), positions));
}

/// A new name that PTX can spell.
static std::string choosePtxName(StringRef name, llvm::StringSet<> &taken) {
  std::string stem = toIdentifier(name);
  if (stem.empty() || !llvm::isAlpha(stem.front()))
    stem.insert(0, "sluice_");
  std::string choice = stem;
  for (int number = 2; !taken.insert(choice).second; ++number)
    choice = stem + "_" + std::to_string(number);
  return choice;
}

/// Renames what `from` defines and moves it to `to`. Adds the kernels' old and
/// new references to `moved`.
static void moveSymbols(gpu::GPUModuleOp from, gpu::GPUModuleOp to,
                        llvm::StringSet<> &taken,
                        DenseMap<Attribute, SymbolRefAttr> &moved) {
  DenseMap<Attribute, Attribute> renamed;
  for (auto symbol :
       llvm::make_early_inc_range(from.getOps<SymbolOpInterface>())) {
    auto function = dyn_cast<FunctionOpInterface>(*symbol);
    if (function && function.isExternal()) {
      if (!taken.insert(symbol.getName()).second)
        symbol.erase();
      continue;
    }
    auto before = FlatSymbolRefAttr::get(symbol);
    symbol.setName(StringAttr::get(to.getContext(),
                                   choosePtxName(symbol.getName(), taken)));
    auto after = FlatSymbolRefAttr::get(symbol);
    renamed[before] = after;
    moved[SymbolRefAttr::get(from.getNameAttr(), before)] =
        SymbolRefAttr::get(to.getNameAttr(), after);
  }

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FlatSymbolRefAttr reference) {
    return std::pair(renamed.lookup_or(reference, reference),
                     WalkResult::skip());
  });
  replacer.recursivelyReplaceElementsIn(from);
  if (from != to) {
    Block *body = to.getBody();
    body->getOperations().splice(body->end(), from.getBody()->getOperations());
    from.erase();
  }
}

/// One module means one run of ptxas, one file to emit and one to load.
static gpu::GPUModuleOp mergeModules(ModuleOp module) {
  auto parts = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
  if (parts.empty())
    return nullptr;
  SymbolTableCollection symbols;
  module.walk(
      [&](gpu::LaunchFuncOp launch) { markByValueOperands(launch, symbols); });

  llvm::StringSet<> taken;
  DenseMap<Attribute, SymbolRefAttr> moved;
  for (gpu::GPUModuleOp part : parts)
    moveSymbols(part, parts.front(), taken, moved);
  module.walk([&](gpu::LaunchFuncOp launch) {
    if (SymbolRefAttr kernel = moved.lookup(launch.getKernel()))
      launch.setKernelAttr(kernel);
  });
  return parts.front();
}

/// Whether `op` converts to something that needs neither a device library nor
/// a heap.
static bool isSelfContained(Operation *op) {
  using namespace math;
  if (!isa_and_present<MathDialect>(op->getDialect()))
    return !isa<memref::AllocOp, memref::CopyOp>(op);
  return isa<AbsFOp, AbsIOp, CeilOp, CopySignOp, CountLeadingZerosOp,
             CountTrailingZerosOp, CtPopOp, FloorOp, FmaOp, IsFiniteOp, IsNaNOp,
             RoundEvenOp, RoundOp, RsqrtOp, SqrtOp, TruncOp>(op);
}

static bool usesNvgpu(gpu::GPUModuleOp kernels) {
  WalkResult walk = kernels.walk([](Operation *op) {
    return isa_and_present<nvgpu::NVGPUDialect>(op->getDialect())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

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
    kernel.setArgAttr(position, NVVM::NVVMDialect::getGridConstantAttrName(),
                      UnitAttr::get(kernels.getContext()));
  }
}

namespace {
struct LowerKernelsPass : sluice::impl::LowerKernelsPassBase<LowerKernelsPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    getPreparation(/*hasNvgpu=*/true).getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  }

  void runOnOperation() override {
    if (gpu::GPUModuleOp kernels = mergeModules(getOperation()))
      if (failed(convert(kernels)))
        signalPassFailure();
  }

private:
  static OpPassManager getPreparation(bool hasNvgpu) {
    OpPassManager pipeline(gpu::GPUModuleOp::getOperationName());
    if (hasNvgpu)
      pipeline.addPass(createConvertNVGPUToNVVMPass());
    pipeline.addPass(createSCFToControlFlowPass());
    return pipeline;
  }

  LogicalResult convert(gpu::GPUModuleOp kernels) {
    OpPassManager preparation = getPreparation(usesNvgpu(kernels));
    if (failed(checkLowered(kernels, "a GPU kernel", isSelfContained)) ||
        failed(runPipeline(preparation, kernels)))
      return failure();

    // The conversion derives this from the block size, and would repeat it.
    for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
      if (kernel.getKnownBlockSize())
        kernel->removeAttr(NVVM::NVVMDialect::getMaxntidAttrName());

    LLVMTypeConverter converter(&getContext());
    configureGpuToNVVMTypeConverter(converter);
    RewritePatternSet patterns(&getContext());
    populateGpuGlobalIdPatterns(patterns);
    // These include calls of libdevice, which must lose to LLVM's intrinsics.
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
    SmallVector<ByValueArgument> byValue =
        findByValueArguments(kernels, converter);
    if (failed(convertToLLVM(kernels, converter, std::move(patterns))))
      return failure();
    passByValue(kernels, byValue);

    // Ops that become inline PTX need operands of LLVM's types, so come last.
    OpPassManager inlinePtx(gpu::GPUModuleOp::getOperationName());
    inlinePtx.addPass(createConvertNVVMToLLVMPass());
    if (failed(runPipeline(inlinePtx, kernels)))
      return failure();
    return checkLowered(kernels, "a GPU kernel", [](Operation *op) {
      return isa_and_present<LLVM::LLVMDialect, NVVM::NVVMDialect>(
          op->getDialect());
    });
  }
};
} // namespace
