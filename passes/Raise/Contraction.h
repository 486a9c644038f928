//===- Contraction.h - Recognise a contraction of block-scaled operands ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A linalg op with reduction loops is a `sluice.scaled_matmul` if:
//
//  M1. It adds a product to an accumulator of type bf16, f16 or f32.
//  M2. Each operand is values times scales. Nothing else is done to quantised
//      values on the way, but for casts that widen or that round to 16 bits.
//  M3. The values and the scales have types that the op takes, and the tensors
//      are dense and not empty.
//  M4. No parallel loop indexes the values of both operands. Then the parallel
//      loops fold into M and N, and the reduction loops into K.
//  M5. Each scale varies with the rows of at most one operand.
//  M6. Each scale covers a run of neighbouring rows and columns, and the runs
//      are the blocks of a regular grid that starts at the first element.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_CONTRACTION_H
#define SLUICE_PASSES_RAISE_CONTRACTION_H

#include "Raise/Formula.h"

#include <array>

namespace mlir::sluice::raising {

class NearMissReporter;
class Raiser;

/// A matrix of values, with the product of `scales` and `coefficient` for each
/// of its blocks.
struct ScaledOperand {
  /// Rows and K.
  Shape shape;
  /// Over `shape`.
  Term values;

  std::array<int64_t, 2> block{};
  /// The number of blocks along each dimension.
  Shape grid;
  struct Scale {
    /// An element over `grid`, or a scalar from outside the contraction.
    Term term;
    bool isDivisor;
  };
  SmallVector<Scale, 1> scales;
  double coefficient = 1;

  bool isScaled() const { return !scales.empty() || coefficient != 1; }
};

/// How the loops of a contraction fold into the rows and columns of an operand.
struct MatrixLoops {
  Shape shape;
  /// Each loop in terms of the row and the column; absent for the loops of the
  /// other operand.
  SmallVector<std::optional<Index>> loops;
  bool rowsAreOneLoop;
};

/// Checks M2, M3 and M6 for the factors of one operand.
std::optional<ScaledOperand> matchOperand(Raiser &raiser, const Factor &values,
                                          SmallVector<Factor, 0> scales,
                                          const MatrixLoops &matrix,
                                          const NearMissReporter &decline);

struct Contraction {
  ScaledOperand lhs, rhs;
  /// Where in the [M, N] product each element of the op's result is.
  Position resultPosition;
  /// The tensor that the product is added to; null if that is zero.
  Value accumulator;
};

/// Checks the rules above, and emits a remark for a near miss.
std::optional<Contraction> matchContraction(Raiser &raiser,
                                            linalg::LinalgOp op);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_CONTRACTION_H
