//===- CacheUpdate.h - Where an update puts each token, and its loops -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_CACHEUPDATE_H
#define SLUICE_PASSES_DECOMPOSE_CACHEUPDATE_H

#include "Decompose/Formulas.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::sluice::formulas {

/// Reads the `slots`, `positions`, `table` and `starts` of an update.
class IndexReader {
public:
  virtual ~IndexReader() = default;

  /// The size of one dimension of `array`, as an index.
  virtual Int getSize(KernelBuilder &b, Value array, int64_t dimension) {
    return b.dim(array, dimension);
  }

  /// The entries of `array` at `indices`. Both are `i64`, or vectors of it.
  /// Where `mask` is false, nothing is read and the entry is -1.
  virtual Int lookUp(KernelBuilder &b, Value array, ArrayRef<Int> indices,
                     Int mask);
};

/// For each of `tokens`, the last entry of `starts` that is at most that, or
/// -1. Both are `i64`, or vectors of it.
Int findSequences(KernelBuilder &b, IndexReader &reader, Value starts,
                  Int tokens);

/// The slots of `tokens` in a cache whose pages have `pageSize`. Both are
/// `i64`, or vectors of it. If a token writes nothing or its `mask` is false,
/// its slot is not in the cache.
Int findSlots(KernelBuilder &b, CacheUpdateOp op, IndexReader &reader,
              int64_t pageSize, Int tokens, Int mask);

/// Writes some heads and columns of each token's row to cache number `index`,
/// in the tokens' order. Returns the new tensor, or else nothing.
SmallVector<Value> writeRows(KernelBuilder &b, CacheUpdateOp op, size_t index,
                             Span heads, Span columns);

LogicalResult decomposeCacheUpdate(CacheUpdateOp op, PatternRewriter &rewriter);

} // namespace mlir::sluice::formulas

#endif // SLUICE_PASSES_DECOMPOSE_CACHEUPDATE_H
