//===- Pipelines.h - The pass pipelines -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_COMPILER_PIPELINES_H
#define SLUICE_COMPILER_PIPELINES_H

#include "mlir/Pass/PassManager.h"

#include <string>
#include <vector>

namespace mlir::sluice {

/// Adds `--sluice-optimize` to a pass manager that runs on a module: tensors
/// in, tensors out.
void buildOptimizePipeline(OpPassManager &pm);

struct LowerOptions {
  std::string target = "cpu";
  /// Passes to leave out, by name without `sluice-`: `raise` or
  /// `hoist-scales`, say.
  std::vector<std::string> disabled;
  /// The path of a file from `sluice-tune`, if any.
  std::string tuning = "";
};

/// Adds `--sluice-lower`: everything, down to the LLVM dialect with embedded
/// GPU binaries. Fails on an unknown target or pass name.
LogicalResult buildLowerPipeline(OpPassManager &pm, const LowerOptions &options,
                                 function_ref<InFlightDiagnostic()> emitError);

/// Makes both pipelines known by name. `registerSluice` calls this.
void registerPipelines();

} // namespace mlir::sluice

#endif // SLUICE_COMPILER_PIPELINES_H
