//===- LowerKernels.cpp - Convert GPU kernels to NVVM or ROCDL ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Lower/Exports.h"
#include "Lower/Vendors.h"
#include "Support/Attributes.h"
#include "Support/PassUtils.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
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

/// One module means one run of the assembler, one file to emit and one to load.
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

/// The launches of distributed tile kernels, whose parameters are ours to
/// change.
static SmallVector<Operation *> findTileLaunches(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<Operation *> launches;
  module.walk([&](gpu::LaunchFuncOp launch) {
    auto kernels =
        symbols.lookup<gpu::GPUModuleOp>(launch.getKernelModuleName());
    if (kernels && kernels->hasAttr(kChipAttr) &&
        !kernels.getOps<gpu::GPUFuncOp>().empty())
      launches.push_back(launch);
  });
  return launches;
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

static OpPassManager getPreparation(bool hasNvgpu) {
  OpPassManager pipeline(gpu::GPUModuleOp::getOperationName());
  if (hasNvgpu)
    pipeline.addPass(createConvertNVGPUToNVVMPass());
  pipeline.addPass(createSCFToControlFlowPass());
  return pipeline;
}

namespace {
struct LowerKernelsPass : sluice::impl::LowerKernelsPassBase<LowerKernelsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    getPreparation(/*hasNvgpu=*/true).getDependentDialects(registry);
    registry
        .insert<LLVM::LLVMDialect, NVVM::NVVMDialect, ROCDL::ROCDLDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupGpu(target, module);
    if (!chip || failed(checkKernelsSuit(module, *chip)))
      return signalPassFailure();
    SmallVector<Operation *> tileLaunches = findTileLaunches(module);
    gpu::GPUModuleOp kernels = mergeModules(module);
    if (!kernels)
      return;
    if (failed(convert(kernels, *chip)))
      return signalPassFailure();
    dropUnusedParameters(kernels, tileLaunches);
  }

private:
  LogicalResult convert(gpu::GPUModuleOp kernels, const Target &chip) {
    std::string where = "a GPU kernel for " + chip.chip.str();
    OpPassManager preparation = getPreparation(usesNvgpu(kernels));
    if (failed(checkLowered(kernels, where, isSelfContained)) ||
        failed(runPipeline(preparation, kernels)) ||
        failed(chip.kind == Target::Kind::Amd ? convertToROCDL(kernels, chip)
                                              : convertToNVVM(kernels)))
      return failure();
    kernels->setAttr(kChipAttr, StringAttr::get(&getContext(), chip.chip));
    return checkLowered(kernels, where, [](Operation *op) {
      return isa_and_present<LLVM::LLVMDialect, NVVM::NVVMDialect,
                             ROCDL::ROCDLDialect>(op->getDialect());
    });
  }
};
} // namespace
