//===- Quantization.h - Recognise block quantisation ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A cast of `x / scale` to 8 bits is a `sluice.quantize` if:
//
//  Q1. It rounds to the nearest even value of a type that the op gives.
//  Q2. The scale is computed from max|x|, on which there may be a floor, by
//      constant factors and perhaps by 2^floor(log2(.)). A product with the
//      reciprocal counts as the division.
//  Q3. Those factors are the op's: they take max|x| to the type's largest value
//      or, for a power of two, to that value's binade.
//  Q4. Any clamp gives what saturation gives, wherever the cast has a result.
//  Q5. The maximum is taken over just the block that holds the element, in a
//      regular grid over the same tensor. Padding with zeros is allowed.
//  Q6. The exponent of a power-of-two scale is used only through the scale or
//      its reciprocal. The rewrite checks this one.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_QUANTIZATION_H
#define SLUICE_PASSES_RAISE_QUANTIZATION_H

#include "Raise/Formula.h"

namespace mlir::sluice::raising {

/// `coefficient * g(max(amax, floor))`, or the reciprocal of that. `amax` is
/// the largest magnitude of some elements, and `g(a)` is `a` or `2^floor(log2
/// a)`.
struct ScaleFormula {
  double coefficient = 1;
  double floor = 0;
  bool isPowerOfTwo = false;
  bool isReciprocal = false;

  /// Where the elements come from. Their variables are the `numOuter` of the
  /// traced term, and then those that the maximum runs over.
  Origin source;
  unsigned numOuter = 0;
  /// The results of the reductions, latest first.
  SmallVector<Value, 1> reductions;
};

/// Matches a term that has the variables of `shape`.
std::optional<ScaleFormula> matchScale(Tracer &tracer, const Term &term,
                                       ArrayRef<Size> shape);
/// The same for one factor of a product, which is not taken apart further.
std::optional<ScaleFormula> matchScale(Tracer &tracer, const Factor &factor,
                                       ArrayRef<Size> shape);

/// One block in a regular grid over a tensor.
struct GridCell {
  SmallVector<int64_t> block;
  Position position;
};

/// The block that a formula's maximum covers in `element`'s tensor, which is
/// one of `formula.source.elements`; nothing if it is no such block.
std::optional<GridCell> findCell(ShapeFacts &facts, const ScaleFormula &formula,
                                 const Term &element);

struct Quantization {
  /// The element that is quantised, over the shape of the cast's result.
  Term input;
  SmallVector<int64_t> block;
  ScaleFormula scale;
  /// What `scale.coefficient` is in the formula of the op's own scales.
  double coefficient = 1;
};

/// The tensor that `tensor` extends with zeros at the far ends, or null.
Value getUnpadded(Tracer &tracer, Value tensor);

/// Checks the rules above for a tensor, and emits a remark for a near miss.
std::optional<Quantization> matchQuantization(ShapeFacts &facts, Value tensor);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_QUANTIZATION_H
