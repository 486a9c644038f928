//===- Stages.h - The parts of the lowering pipeline ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_COMPILER_STAGES_H
#define SLUICE_LIB_COMPILER_STAGES_H

#include "sluice/Compiler/Pipelines.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice {

/// Finds the options' target. Null after an error, if any option is wrong.
const Target *checkLowerOptions(const LowerOptions &options,
                                function_ref<InFlightDiagnostic()> emitError);

// `--sluice-lower` starts with these three, in this order.

/// From the source to `sluice` ops.
void addRaisingStages(OpPassManager &pm, const LowerOptions &options);
/// To fusions, and to collectives and prefetches that start early.
void addOptimizingStages(OpPassManager &pm, const LowerOptions &options);
/// To kernels, and host code that launches them.
void addKernelStages(OpPassManager &pm, const LowerOptions &options,
                     const Target &target);

} // namespace mlir::sluice

#endif // SLUICE_LIB_COMPILER_STAGES_H
