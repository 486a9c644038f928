//===- Formula.h - Read real arithmetic from traced terms -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_FORMULA_H
#define SLUICE_PASSES_RAISE_FORMULA_H

#include "Raise/Tracer.h"

namespace mlir::sluice::raising {

/// The value of a scalar or splat constant.
std::optional<double> matchConstant(const Origin &origin);
std::optional<double> matchConstant(Tracer &tracer, const Term &term);

/// A number that a product multiplies or divides by.
struct Factor : Origin {
  bool isDivisor = false;
};

/// Writes a term as a product, nearest factors first. A factor that is itself
/// a product is taken apart if `shouldSplit` agrees.
SmallVector<Factor, 0>
factorize(Tracer &tracer, const Term &term,
          function_ref<bool(const Origin &)> shouldSplit);

/// Removes the finite constants from `factors`, and gives their product.
double extractCoefficient(SmallVectorImpl<Factor> &factors);

/// The larger or the smaller of two numbers.
struct Extremum {
  bool isMax;
  Term lhs, rhs;
};

/// Matches the `arith` ops for it, or a comparison with a select.
std::optional<Extremum> matchExtremum(const Term &term);

/// `min(max(operand, lower), upper)`.
struct Clamp {
  Origin operand;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  /// Takes any constant bounds off `operand`, and adds them to its own.
  void absorbBounds(Tracer &tracer);
};

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_FORMULA_H
