//===- Tasks.h - Marks around the ops that take time ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A *task* is an op that runs as one or more kernels. Its cost is plain while
// it is still one op, so that is when calls of the runtime are put around it.
// Whatever it is lowered to stays between them. `--sluice-report` reads the
// calls in the IR, and `sluice-run --benchmark` as they are made.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_TASKS_H
#define SLUICE_PASSES_REPORT_TASKS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::sluice::reporting {

/// Whether `op` gives tensors by a kernel of its own, if nothing is fused.
bool computesTensors(Operation *op);

/// Marks each op of a public function that `isTask` and has no marks yet.
void markTasks(ModuleOp module, function_ref<bool(Operation *)> isTask);

/// What the mark ahead of a task says.
struct TaskMark {
  static std::optional<TaskMark> read(Operation *op, SymbolTable &symbols);

  StringRef name;
  Value bytes, flops;
  bool isEstimate;
};

} // namespace mlir::sluice::reporting

#endif // SLUICE_PASSES_REPORT_TASKS_H
