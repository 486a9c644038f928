//===- Rows.h - Work along the rows of a tensor ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A *row* is a run of the last dimension. A warp can hold one, so a kernel can
// reduce it, and go on with the result.
//
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_ROWS_H
#define SLUICE_PASSES_FUSE_ROWS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::fusion {

/// The most columns that a row kernel has in registers at once.
inline constexpr int64_t kMostRowColumns = 256;

/// A linalg op whose first result combines a formula over one static loop,
/// which runs along the rows of its inputs.
struct RowReduction {
  static std::optional<RowReduction> match(Operation *op);

  linalg::LinalgOp op;
  unsigned loop;
  int64_t length;
  /// In the body: what joins each term to the sum so far.
  Operation *combiner;
  Value term;
  vector::CombiningKind kind;
};

/// The columns of each block of an op that `quantizesRows`.
int64_t getBlockWidth(QuantizeOp op);

/// Joins the last dimensions of a block that lies in one piece, so that the op
/// `quantizesRows`.
void flattenBlocks(RewriterBase &rewriter, QuantizeOp op);

/// Whether a row kernel can compute `op` last.
bool endsRowKernel(Operation *op);

/// Whether `quantize` gives one scale to each head of `attention`'s result, and
/// nothing else reads that.
bool quantizesHeads(QuantizeOp quantize, PagedAttentionOp attention);

/// Erases the assertions in the body of `op`, once a copy makes them.
void dropAssertions(RewriterBase &rewriter, Operation *op);

} // namespace mlir::sluice::fusion

#endif // SLUICE_PASSES_FUSE_ROWS_H
