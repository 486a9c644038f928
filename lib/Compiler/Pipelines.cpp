//===- Pipelines.cpp - The pass pipelines ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Compiler/Pipelines.h"

#include "mlir/Transforms/Passes.h"
#include "sluice/Passes/Raise.h"
#include "sluice/Target/Target.h"

using namespace mlir;
using namespace mlir::sluice;

void mlir::sluice::buildOptimizePipeline(OpPassManager &pm) {
  pm.addPass(createRaisePass());
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
}

LogicalResult
mlir::sluice::buildLowerPipeline(OpPassManager &pm, const LowerOptions &options,
                                 function_ref<InFlightDiagnostic()> emitError) {
  if (!lookupTarget(options.target, emitError))
    return failure();
  buildOptimizePipeline(pm);
  return success();
}
