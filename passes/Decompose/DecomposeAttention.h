//===- DecomposeAttention.h - The meaning of paged_attention --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_DECOMPOSEATTENTION_H
#define SLUICE_PASSES_DECOMPOSE_DECOMPOSEATTENTION_H

#include "mlir/IR/PatternMatch.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice {

LogicalResult decomposeAttention(PagedAttentionOp op,
                                 PatternRewriter &rewriter);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_DECOMPOSE_DECOMPOSEATTENTION_H
