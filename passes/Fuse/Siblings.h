//===- Siblings.h - Products of one matrix that share a launch ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_SIBLINGS_H
#define SLUICE_PASSES_FUSE_SIBLINGS_H

#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::fusion {

/// Rule S1: whether `op` and `others` are products that differ only in their
/// right operands, and in those only by a static number of rows.
bool joinsSiblings(Operation *op, ArrayRef<Operation *> others);

/// Moves the later siblings of `first` up to it, if their right operands are
/// known there (rule S2). Gives them all, in order.
SmallVector<Operation *> gatherSiblings(RewriterBase &rewriter,
                                        ScaledMatmulOp first);

} // namespace mlir::sluice::fusion

#endif // SLUICE_PASSES_FUSE_SIBLINGS_H
