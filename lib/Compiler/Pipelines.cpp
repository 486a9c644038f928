//===- Pipelines.cpp - The pass pipelines ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Compiler/Pipelines.h"

#include "Stages.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "sluice/Passes/Bufferize.h"
#include "sluice/Passes/Decompose.h"
#include "sluice/Passes/Fuse.h"
#include "sluice/Passes/Lower.h"
#include "sluice/Passes/Outline.h"
#include "sluice/Passes/Raise.h"
#include "sluice/Passes/Report.h"
#include "sluice/Passes/Schedule.h"
#include "sluice/Passes/Tile.h"
#include "sluice/Target/Target.h"

using namespace mlir;
using namespace mlir::sluice;

/// The passes without which a program is slower, but still right.
static constexpr StringLiteral kOptionalPasses[] = {"raise",
                                                    "fuse",
                                                    "fuse-elementwise",
                                                    "outline-tiles",
                                                    "tma",
                                                    "split-k",
                                                    "persist-grid",
                                                    "pipeline-loads",
                                                    "specialize-warps",
                                                    "hoist-scales",
                                                    "offload-stores",
                                                    "overlap-launches",
                                                    "rewrite-gathers",
                                                    "schedule-collectives",
                                                    "minimal-collectives",
                                                    "pipeline-prefetch"};

static bool isEnabled(const LowerOptions &options, StringRef pass) {
  return !llvm::is_contained(options.disabled, pass);
}

static LogicalResult
checkDisabledPasses(const LowerOptions &options,
                    function_ref<InFlightDiagnostic()> emitError) {
  for (const std::string &pass : options.disabled)
    if (!llvm::is_contained(kOptionalPasses, pass))
      return emitError() << "cannot disable '" << pass
                         << "'; the optional passes are "
                         << llvm::join(ArrayRef(kOptionalPasses), ", ");
  return success();
}

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

static void addRaiseStage(OpPassManager &pm) {
  pm.addPass(createRaisePass());
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
}

void mlir::sluice::buildOptimizePipeline(OpPassManager &pm) {
  addRaiseStage(pm);
  pm.addPass(createRewriteGathersPass());
  pm.addPass(createPipelinePrefetchPass());
  pm.addPass(createFusePass());
  pm.addPass(createScheduleCollectivesPass());
}

/// From tensors to functions that work in their callers' buffers.
static void addBufferizeStage(OpPassManager &pm, const LowerOptions &options,
                              const Target &target) {
  pm.addPass(createCheckShapesPass());
  // For the CPU, this inlines every fusion.
  pm.addPass(createOutlineFusionsPass(
      {isEnabled(options, "outline-tiles") ? target.getName() : "cpu",
       /*portable=*/!isEnabled(options, "tma"), isEnabled(options, "split-k"),
       options.tuning}));
  pm.addPass(memref::createResolveRankedShapeTypeResultDimsPass());
  addCleanup(pm);
  if (isEnabled(options, "fuse-elementwise"))
    pm.addPass(createFuseElementwisePass());
  if (target.isGpu())
    pm.addPass(createSinkExtractsPass());
  pm.addPass(createBufferizePass());
  addCleanup(pm);
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createMarkTasksPass());
  // Kernels may need room in the workspace.
  if (target.isGpu() && isEnabled(options, "outline-tiles"))
    pm.addPass(createOutlineTilesPass({target.getName(),
                                       /*portable=*/!isEnabled(options, "tma"),
                                       isEnabled(options, "split-k"),
                                       options.tuning}));
  pm.addPass(createLowerTablesPass({target.getName()}));
  pm.addPass(createPlanBuffersPass());
}

/// From tile kernels to tuned GPU functions.
static void addTileStage(OpPassManager &pm, const LowerOptions &options,
                         const Target &target) {
  std::string name = target.getName();
  if (target.warpgroup && isEnabled(options, "persist-grid"))
    pm.addPass(createPersistGridPass());
  if (isEnabled(options, "pipeline-loads"))
    pm.addPass(createPipelineLoadsPass({name}));
  if (isEnabled(options, "specialize-warps"))
    pm.addPass(createSpecializeWarpsPass({name}));
  if (isEnabled(options, "hoist-scales"))
    pm.addPass(createHoistScalesPass({name}));
  if (isEnabled(options, "offload-stores"))
    pm.addPass(createOffloadStoresPass({name}));
  if (target.warpgroup && isEnabled(options, "overlap-launches"))
    pm.addPass(createOverlapLaunchesPass());
  pm.addPass(createDistributePass({name}));
  addCleanup(pm);
}

/// From kernels and their launches to the LLVM dialect.
static void addLowerStage(OpPassManager &pm, const Target &target) {
  std::string name = target.getName();
  if (target.isGpu())
    pm.addPass(createGpuKernelOutliningPass());
  pm.addPass(createExpandFp8Pass({name}));
  if (target.isGpu())
    pm.addNestedPass<gpu::GPUModuleOp>(
        math::createMathExtendToSupportedTypes());
  pm.addPass(createExpandOpsPass({name}));
  pm.addPass(createLowerAffinePass());
  if (target.isGpu()) {
    pm.addPass(createLowerKernelsPass({name}));
    pm.addPass(target.isSimulated ? createSimulateKernelsPass({name})
                                  : createCompileKernelsPass({name}));
  } else {
    pm.addPass(createLowerParallelPass());
  }
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createLowerHostPass({name}));
}

const Target *
mlir::sluice::checkLowerOptions(const LowerOptions &options,
                                function_ref<InFlightDiagnostic()> emitError) {
  const Target *target = lookupTarget(options.target, emitError);
  return target && succeeded(checkDisabledPasses(options, emitError)) ? target
                                                                      : nullptr;
}

void mlir::sluice::addRaisingStages(OpPassManager &pm,
                                    const LowerOptions &options) {
  pm.addPass(createCheckTargetPass({options.target}));
  pm.addPass(createInlineCallsPass());
  if (isEnabled(options, "raise")) {
    // Raising assumes that sizes agree, so the source's own ops are checked.
    pm.addPass(createCheckShapesPass({/*checksMovingSlices=*/false}));
    addRaiseStage(pm);
  }
}

void mlir::sluice::addOptimizingStages(OpPassManager &pm,
                                       const LowerOptions &options) {
  if (isEnabled(options, "rewrite-gathers"))
    pm.addPass(createRewriteGathersPass());
  if (isEnabled(options, "pipeline-prefetch"))
    pm.addPass(createPipelinePrefetchPass());
  pm.addPass(createExpandUnraisedPass());
  if (isEnabled(options, "fuse"))
    pm.addPass(createFusePass());
  if (isEnabled(options, "schedule-collectives"))
    pm.addPass(createScheduleCollectivesPass());
}

void mlir::sluice::addKernelStages(OpPassManager &pm,
                                   const LowerOptions &options,
                                   const Target &target) {
  addBufferizeStage(pm, options, target);
  if (target.isGpu())
    addTileStage(pm, options, target);
  pm.addPass(createOutlinePass({options.target}));
  pm.addPass(createLowerCollectivesPass(
      {options.target, isEnabled(options, "minimal-collectives")}));
  // For the launches that no op stood for when the others were marked.
  pm.addPass(createMarkTasksPass());
}

LogicalResult
mlir::sluice::buildLowerPipeline(OpPassManager &pm, const LowerOptions &options,
                                 function_ref<InFlightDiagnostic()> emitError) {
  const Target *target = checkLowerOptions(options, emitError);
  if (!target)
    return failure();
  addRaisingStages(pm, options);
  addOptimizingStages(pm, options);
  addKernelStages(pm, options, *target);
  addLowerStage(pm, *target);
  return success();
}

namespace {
struct LowerPipelineOptions : PassPipelineOptions<LowerPipelineOptions> {
  Option<std::string> target{
      *this, "target", llvm::cl::init("cpu"),
      llvm::cl::desc("The machine to generate code for")};
  ListOption<std::string> disabled{*this, "disable",
                                   llvm::cl::desc("Passes to leave out")};
  Option<std::string> tuning{*this, "tuning",
                             llvm::cl::desc("A file from sluice-tune")};
};
} // namespace

/// A pipeline is built before there is a context to report errors in.
static LogicalResult
parseLowerPipeline(OpPassManager &pm, StringRef text,
                   function_ref<LogicalResult(const Twine &)> reportError) {
  LowerPipelineOptions parsed;
  if (failed(parsed.parseFromString(text)))
    return failure();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    (void)reportError(diagnostic.str());
  });
  LowerOptions options{parsed.target,
                       {parsed.disabled.begin(), parsed.disabled.end()},
                       parsed.tuning};
  return buildLowerPipeline(
      pm, options, [&] { return emitError(UnknownLoc::get(&context)); });
}

void mlir::sluice::registerPipelines() {
  PassPipelineRegistration<>("sluice-optimize",
                             "Raise and optimise: tensors in, tensors out",
                             buildOptimizePipeline);
  registerPassPipeline(
      "sluice-lower",
      "Everything, down to the LLVM dialect with embedded GPU binaries",
      parseLowerPipeline,
      [](function_ref<void(const detail::PassOptions &)> describe) {
        describe(LowerPipelineOptions());
      });
}
