//===- Tally.h - Adds up a function's marked tasks ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_TALLY_H
#define SLUICE_PASSES_REPORT_TALLY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::sluice::reporting {

/// What one task comes to in a call of its function, over all its repetitions.
struct TaskTally {
  /// Those of the kernels that it launches on a GPU, else its op's.
  std::string name;
  Location loc;
  double launches = 0, bytes = 0, flops = 0;
  bool isEstimate = false;
};

/// Follows the function's integer arithmetic, with `dynamicSize` for each
/// dynamic size of an argument. A loop or a branch that this does not decide
/// counts once. Unless `isOnGpu`, each task is one launch. May fold ops.
SmallVector<TaskTally> tallyTasks(func::FuncOp function, int64_t dynamicSize,
                                  bool isOnGpu);

} // namespace mlir::sluice::reporting

#endif // SLUICE_PASSES_REPORT_TALLY_H
