//===- ShapeFacts.h - Which dynamic sizes are the same --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_SHAPEFACTS_H
#define SLUICE_PASSES_RAISE_SHAPEFACTS_H

#include "Raise/Index.h"
#include "mlir/IR/Builders.h"

namespace mlir::linalg {
class LinalgOp;
} // namespace mlir::linalg

namespace mlir::sluice::raising {

/// The symbolic shapes of a function's tensors, and the values of the integers
/// that are computed from them.
///
/// Ops are visited in program order, and what is known at any time follows from
/// those already visited. So a fact holds at the op in hand, and each symbol
/// can be computed there. No op may be erased while this object is in use.
class ShapeFacts {
public:
  /// Only ops in `entry` run unconditionally, so only they equate sizes.
  explicit ShapeFacts(Block *entry) : entry(entry) {}

  void visit(Operation *op);

  /// The shape of a ranked tensor.
  Shape getShape(Value tensor);
  /// The extents of an op's loops.
  Shape getLoopShape(linalg::LinalgOp op);
  /// The value of an integer, if it is known and not negative.
  std::optional<Size> getValue(Value integer);
  /// How often a loop from zero to `bound` runs.
  Size countSteps(Value bound);

  /// Records that `op` is undefined unless two sizes are equal.
  void require(Operation *op, const Size &lhs, const Size &rhs);

  /// Whether a size is computed from values that `op` does not contain.
  bool isKnownOutside(const Size &size, Operation *op) const;

  /// `ceil(size / block)`.
  Size countBlocks(const Size &size, int64_t block);

  /// Creates the ops that compute a size.
  OpFoldResult materialize(ImplicitLocOpBuilder &b, const Size &size);

private:
  struct Symbol {
    /// A tensor or an integer; null for a count of blocks.
    Value source;
    /// The dimension, if the source is a tensor.
    int64_t dim = 0;
    /// A count of blocks is `ceil(total / block)`.
    Size total = 0;
    int64_t block = 1;
    /// Whether the source is an integer whose negative values count as zero.
    bool isClamped = false;
    /// What the symbol has been found to equal.
    std::optional<Size> equal = std::nullopt;
  };

  Size createSymbol(Symbol symbol);
  Size resolve(const Size &size);
  void equate(const Size &lhs, const Size &rhs);
  Size getSize(OpFoldResult size);
  std::optional<Size> inferSize(Value tensor, int64_t dim);
  std::optional<Size> inferValue(Value integer);
  void learnFrom(Operation *op);
  void learnFromBroadcast(linalg::LinalgOp op, ArrayRef<Size> loops);
  bool isMaxOfOneAnd(Value integer, const Size &size, unsigned levels);

  Block *entry;
  SmallVector<Symbol, 0> symbols;
  SmallVector<unsigned> blockCounts;
  DenseMap<Value, Shape> shapes;
  DenseMap<Value, std::optional<Size>> values;
  /// The symbols of unknown integers that are used as sizes.
  DenseMap<Value, Size> sizeOperands;
  /// The nesting of queries about ops that have not been visited.
  unsigned depth = 0;
};

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_SHAPEFACTS_H
