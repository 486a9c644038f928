//===- Functions.h - What the scheduling passes do first ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SCHEDULE_FUNCTIONS_H
#define SLUICE_PASSES_SCHEDULE_FUNCTIONS_H

#include "Schedule/CostModel.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::sluice::schedule {

using BlockScheduler =
    function_ref<void(RewriterBase &, const CostModel &, Block &)>;

/// Has `schedule` work on each block in `root` that starts collectives on
/// tensors. By then, no op needs a tensor for its sizes alone. Fails if the
/// cost model's attribute is wrong.
LogicalResult scheduleBlocks(Operation *root, BlockScheduler schedule);

/// Whether other ranks may run another op in place of `op`. What it sends must
/// then stay as the program has it.
bool isInBranch(Operation *op);

} // namespace mlir::sluice::schedule

#endif // SLUICE_PASSES_SCHEDULE_FUNCTIONS_H
