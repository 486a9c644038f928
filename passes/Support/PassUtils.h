//===- PassUtils.h - Queries that many passes make ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#ifndef SLUICE_PASSES_SUPPORT_PASSUTILS_H
#define SLUICE_PASSES_SUPPORT_PASSUTILS_H

#include "mlir/IR/Operation.h"
#include "sluice/Target/Target.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::sluice {

/// Finds the target that a pass's option names, or reports an error at `op`.
const Target *lookupTarget(StringRef name, Operation *op);

/// The same, for a pass that needs a GPU.
const Target *lookupGpu(StringRef name, Operation *op);

/// The operands of `op`, and what its regions take from outside.
SetVector<Value> getUsedValues(Operation *op);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SUPPORT_PASSUTILS_H
