//===- ScaleFormula.cpp - Recognise a scale from a block's maximum --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Quantization.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// The op gives no smaller scale, so a floor below this changes nothing.
static constexpr int kSmallestExponent = -126;
static constexpr int kLargestExponent = 127;

static bool isPowerOfTwo(double number) {
  int exponent = 0;
  return std::frexp(number, &exponent) == 0.5;
}

namespace {

class ScaleMatcher {
public:
  ScaleMatcher(Tracer &tracer, ArrayRef<Size> shape)
      : tracer(tracer), shape(shape) {}

  std::optional<ScaleFormula> matchProduct(const Term &term);
  std::optional<ScaleFormula> matchFactor(const Factor &factor);

private:
  std::optional<ScaleFormula> matchBase(const Origin &origin);
  std::optional<ScaleFormula> matchFloor(const Clamp &clamp);
  std::optional<ScaleFormula> matchExponent(const Term &term);
  std::optional<ScaleFormula> matchMaximum(Origin origin);

  Tracer &tracer;
  ArrayRef<Size> shape;
  unsigned depth = 0;
};

} // namespace

/// Multiplies the whole formula, reciprocal or not.
static void multiply(ScaleFormula &formula, double factor) {
  formula.coefficient *= formula.isReciprocal ? 1 / factor : factor;
}

std::optional<ScaleFormula> ScaleMatcher::matchProduct(const Term &term) {
  SmallVector<Factor, 0> factors =
      factorize(tracer, term, [](const Origin &) { return true; });
  double coefficient = extractCoefficient(factors);
  if (factors.size() != 1 || coefficient <= 0)
    return std::nullopt;
  std::optional<ScaleFormula> formula = matchFactor(factors.front());
  if (formula)
    multiply(*formula, coefficient);
  return formula;
}

std::optional<ScaleFormula> ScaleMatcher::matchFactor(const Factor &factor) {
  constexpr unsigned kMaxDepth = 16;
  llvm::SaveAndRestore nested(depth, depth + 1);
  std::optional<ScaleFormula> formula =
      depth < kMaxDepth ? matchBase(factor) : std::nullopt;
  if (formula && factor.isDivisor)
    formula->isReciprocal = !formula->isReciprocal;
  return formula;
}

std::optional<ScaleFormula> ScaleMatcher::matchBase(const Origin &origin) {
  const Term &term = origin.term;
  Clamp clamp{origin};
  clamp.absorbBounds(tracer);
  if (clamp.operand.term.value != term.value)
    return matchFloor(clamp);
  if (origin.is<math::Exp2Op>())
    return matchExponent(term.getOperand(0));
  if (origin.is<math::PowFOp>() &&
      matchConstant(tracer, term.getOperand(0)) == 2.0)
    return matchExponent(term.getOperand(1));
  if (origin.is<arith::TruncFOp>() && isa<Float8E8M0FNUType>(term.getType())) {
    // This cast rounds nothing if it is given a power of two.
    std::optional<ScaleFormula> formula = matchProduct(term.getOperand(0));
    return formula && formula->isPowerOfTwo &&
                   isPowerOfTwo(formula->coefficient)
               ? formula
               : std::nullopt;
  }
  return matchMaximum(origin);
}

std::optional<ScaleFormula> ScaleMatcher::matchFloor(const Clamp &clamp) {
  std::optional<ScaleFormula> formula = matchProduct(clamp.operand.term);
  if (!formula || formula->isReciprocal ||
      clamp.upper < std::numeric_limits<float>::max())
    return std::nullopt;
  double floor = clamp.lower / formula->coefficient;
  if (clamp.lower <= std::ldexp(1.0, kSmallestExponent) &&
      formula->coefficient < 1)
    return formula;
  if (formula->isPowerOfTwo && !isPowerOfTwo(floor))
    return std::nullopt;
  formula->floor = std::max(formula->floor, floor);
  return formula;
}

/// Matches `2^term`, where the term is `±floor(log2 a)` plus a constant.
std::optional<ScaleFormula> ScaleMatcher::matchExponent(const Term &term) {
  Clamp clamp{tracer.follow(term)};
  clamp.absorbBounds(tracer);
  Origin origin = clamp.operand;
  double shift = 0, sign = 1;
  while (origin.is<arith::AddFOp, arith::SubFOp, arith::NegFOp>() &&
         !tracer.isExhausted()) {
    if (origin.is<arith::NegFOp>()) {
      sign = -sign;
      origin = tracer.follow(origin.term.getOperand(0));
      continue;
    }
    double rhsSign = origin.is<arith::SubFOp>() ? -sign : sign;
    Origin lhs = tracer.follow(origin.term.getOperand(0));
    Origin rhs = tracer.follow(origin.term.getOperand(1));
    if (std::optional<double> constant = matchConstant(rhs)) {
      shift += rhsSign * *constant;
      origin = std::move(lhs);
    } else if (std::optional<double> constant = matchConstant(lhs)) {
      shift += std::exchange(sign, rhsSign) * *constant;
      origin = std::move(rhs);
    } else {
      return std::nullopt;
    }
  }
  if (!origin.is<math::FloorOp>())
    return std::nullopt;
  Origin logarithm = tracer.follow(origin.term.getOperand(0));
  std::optional<ScaleFormula> formula =
      logarithm.is<math::Log2Op>() ? matchProduct(logarithm.term.getOperand(0))
                                   : std::nullopt;
  if (!formula || formula->isReciprocal || !isPowerOfTwo(formula->coefficient))
    return std::nullopt;
  formula->isPowerOfTwo = true;
  formula->isReciprocal = sign < 0;
  multiply(*formula, std::exp2(shift));
  // A clamp to the range of E8M0 cuts off no scale that the op gives.
  double lowest = sign < 0 ? -clamp.upper : clamp.lower;
  double highest = sign < 0 ? -clamp.lower : clamp.upper;
  if (lowest > kSmallestExponent ||
      highest < kLargestExponent + std::log2(formula->coefficient))
    return std::nullopt;
  return formula;
}

/// Matches one or more nested reductions that take the maximum of `|x|`.
std::optional<ScaleFormula> ScaleMatcher::matchMaximum(Origin origin) {
  ScaleFormula formula;
  Shape variables(shape);
  formula.numOuter = shape.size();
  while (!origin.is<math::AbsFOp>()) {
    std::optional<Reduction> reduction =
        tracer.isExhausted() ? std::nullopt
                             : tracer.enterReduction(origin.term, variables);
    if (!reduction)
      return std::nullopt;
    formula.reductions.push_back(origin.term.value);
    std::optional<Extremum> step = matchExtremum(reduction->combined);
    std::optional<double> initial = matchConstant(tracer, reduction->initial);
    if (!step || !step->isMax || !initial || std::isnan(*initial))
      return std::nullopt;
    if (step->rhs.value == reduction->accumulator)
      std::swap(step->lhs, step->rhs);
    if (step->lhs.value != reduction->accumulator)
      return std::nullopt;
    formula.floor = std::max(formula.floor, *initial);
    origin = tracer.follow(step->rhs);
  }
  // The maximum of nothing is the initial value.
  if (formula.reductions.empty() || getProduct(variables).getFactor() <= 0)
    return std::nullopt;
  formula.source = tracer.follow(origin.term.getOperand(0));
  return formula;
}

std::optional<ScaleFormula>
raising::matchScale(Tracer &tracer, const Term &term, ArrayRef<Size> shape) {
  return ScaleMatcher(tracer, shape).matchProduct(term);
}

std::optional<ScaleFormula> raising::matchScale(Tracer &tracer,
                                                const Factor &factor,
                                                ArrayRef<Size> shape) {
  return ScaleMatcher(tracer, shape).matchFactor(factor);
}

/// If an index takes each value below some size exactly once, that size.
static std::optional<Size> getDenseRange(const Index &index) {
  SmallVector<Digit> digits(index.getDigits());
  llvm::sort(digits, [](const Digit &a, const Digit &b) {
    return a.weight.precedes(b.weight);
  });
  Size range = 1;
  for (const Digit &digit : digits) {
    std::optional<Size> count = digit.getCount();
    if (!count || digit.weight != range)
      return std::nullopt;
    range = range * *count;
  }
  return range;
}

std::optional<GridCell> raising::findCell(ShapeFacts &facts,
                                          const ScaleFormula &formula,
                                          const Term &element) {
  GridCell cell;
  // The row-major offset within the block.
  std::optional<Index> offset = Index();
  for (auto [index, size] :
       llvm::zip_equal(element.position, facts.getShape(element.value))) {
    SmallVector<Digit> outer, inner;
    for (const Digit &digit : index.getDigits())
      (digit.variable < formula.numOuter ? outer : inner).push_back(digit);
    Index start(index.getOffset(), outer), within(0, inner);
    std::optional<Size> range = getDenseRange(within);
    auto parts = range ? start.divide(*range) : std::nullopt;
    if (!offset || !range || !parts || parts->second != Index())
      return std::nullopt;
    bool isWhole = *range == size && size != 1;
    if (!isWhole && !range->isStatic())
      return std::nullopt;
    cell.block.push_back(isWhole ? kWholeDimension : range->getFactor());
    cell.position.push_back(parts->first);
    offset = (*offset * *range).plus(within);
  }
  // Each dimension is covered, but they must vary independently too: a
  // diagonal is no block. So each variable must occur once, and whole.
  if (!offset)
    return std::nullopt;
  ArrayRef<Digit> digits = offset->getDigits();
  auto isSameVariable = [](const Digit &a, const Digit &b) {
    return a.variable == b.variable;
  };
  if (!llvm::all_of(digits, std::mem_fn(&Digit::isWholeVariable)) ||
      llvm::adjacent_find(digits, isSameVariable) != digits.end())
    return std::nullopt;
  return cell;
}
