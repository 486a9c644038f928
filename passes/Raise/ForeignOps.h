//===- ForeignOps.h - The ops of torch-mlir that Sluice knows by name -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// They are unregistered, so nothing has verified them. Each reader checks all
// that its users rely on.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_FOREIGNOPS_H
#define SLUICE_PASSES_RAISE_FOREIGNOPS_H

#include "Support/KernelBuilder.h"

namespace mlir::sluice::raising {

/// A printer writes an op's own attributes as properties or as attributes.
Attribute getForeignAttr(Operation *op, StringRef name);

/// Whether the op is named `tm_tensor.scatter`.
bool isForeignScatter(Operation *op);

/// A `tm_tensor.scatter` or a `tensor.scatter`. Element `[batch..., window...]`
/// of the source goes to `indices[batch..., :]` plus its place in the window.
struct IndexedScatter {
  /// Nothing for any other op, and for a malformed one.
  static std::optional<IndexedScatter> read(Operation *op);

  /// Whether an element replaces the one that is there.
  bool overwrites() const;

  OpOperand *destination;
  Value source, indices;
  int64_t batchRank;
  /// The dimension of the destination that each index is for.
  SmallVector<int64_t> indexedDims;
  /// The same for each dimension of the window.
  SmallVector<int64_t> windowDims;
  bool isUnique;
  /// Whether a negative index counts from the end, as it does in PyTorch.
  bool wraps;
  /// Maps the new and the old element to the result; null for the new one.
  Block *combiner;
};

/// `index < 0 ? index + size : index`.
Int wrapIndex(KernelBuilder &b, Int index, Int size);

/// Replaces a well-formed `tm_tensor.attention` by `linalg` ops that compute
/// the same. Leaves any other op as it is.
void expandForeignAttention(Operation *op);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_FOREIGNOPS_H
