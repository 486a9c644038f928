//===- FastMath.cpp - Faster forms of costly ops, for fused tiles ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An exact division costs as much as all else that a fusion does to an element.
// It also branches, so that the back end cannot interleave a tile's elements
// and spills them instead. Upstream's `erf` and `tanh` each hold one.
//
//===----------------------------------------------------------------------===//

#include "Tile/FastMath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;
using namespace mlir::sluice;

static constexpr auto kApproximate = arith::FastMathFlags::afn;

static Real fastExp(KernelBuilder &b, Real x) {
  return b.asReal(
      math::Exp2Op::create(b, x * b.f32(std::numbers::log2e), kApproximate));
}

/// Subnormal numbers count as zero, in `x` and in the result.
static Real fastReciprocal(KernelBuilder &b, Value x) {
  return b.asReal(
      arith::DivFOp::create(b, b.real(x.getType(), 1), x, kApproximate));
}

static Value isBelow(KernelBuilder &b, Value x, double bound) {
  return arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x,
                               b.real(x.getType(), bound));
}

/// `coefficients` begin with that of the highest power.
static Real polynomial(KernelBuilder &b, Real x,
                       ArrayRef<double> coefficients) {
  Real sum = b.f32(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum.fma(x, b.f32(coefficient));
  return sum;
}

/// An odd function that tends to 1. `rest` gives its distance from 1, which
/// would lose bits near zero, where it is `x * series(x^2)`.
static Value sigmoidal(KernelBuilder &b, Real x, ArrayRef<double> series,
                       function_ref<Real(Real)> rest) {
  Real size = b.asReal(math::AbsFOp::create(b, x));
  Value near = x * polynomial(b, x * x, series);
  Value far = math::CopySignOp::create(b, b.f32(1) - rest(size), x);
  return b.select(isBelow(b, size, 0.25), near, far);
}

static Value fastTanh(KernelBuilder &b, Real x) {
  return sigmoidal(b, x, {-17.0 / 315, 2.0 / 15, -1.0 / 3, 1}, [&](Real size) {
    return fastReciprocal(b, fastExp(b, size + size) + b.f32(1)) * b.f32(2);
  });
}

/// Formula 7.1.26 of Abramowitz and Stegun.
static Value fastErf(KernelBuilder &b, Real x) {
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  return sigmoidal(
      b, x, {-kSlope / 42, kSlope / 10, -kSlope / 3, kSlope}, [&](Real size) {
        Real t = fastReciprocal(b, size.fma(b.f32(0.3275911), b.f32(1)));
        Real factor = polynomial(b, t,
                                 {1.061405429, -1.453152027, 1.421413741,
                                  -0.284496736, 0.254829592});
        return t * factor * fastExp(b, -size * size);
      });
}

static Value divideScaled(KernelBuilder &b, Real tile, Real divisor) {
  // Neither the divisor nor its reciprocal may be subnormal.
  Value size = math::AbsFOp::create(b, divisor);
  Value boost =
      b.select(isBelow(b, size, 0x1p-126), b.f32(0x1p24),
               b.select(isBelow(b, size, 0x1p126), b.f32(1), b.f32(0.25)));
  Value reciprocal = fastReciprocal(b, divisor * boost);
  return tile * boost * reciprocal;
}

/// Whether `value` is `1 + exp(x)`, whose reciprocal cannot overflow.
static bool isLogisticDivisor(Value value) {
  auto exp = m_Op<math::Exp2Op>();
  return matchPattern(value, m_Op<arith::AddFOp>(exp, m_OneFloat())) ||
         matchPattern(value, m_Op<arith::AddFOp>(m_OneFloat(), exp));
}

Value tile::approximate(KernelBuilder &b, Operation *op,
                        ArrayRef<Value> operands) {
  auto isTile = [](Value value) {
    auto type = dyn_cast<VectorType>(value.getType());
    return type && type.getRank() == 2;
  };
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(operands[0]));
  if (!element || element.getWidth() > 32 || llvm::none_of(operands, isTile))
    return nullptr;
  auto widen = [&](Value value) {
    return b.asReal(b.convertFloat(value, b.getF32Type()));
  };
  Value x = operands.front(), y = operands.back(), result;
  bool divides = isa<arith::DivFOp>(op);
  if (isa<math::ExpOp>(op))
    result = fastExp(b, widen(x));
  else if (isa<math::TanhOp>(op))
    result = fastTanh(b, widen(x));
  else if (isa<math::ErfOp>(op))
    result = fastErf(b, widen(x));
  else if (divides && isLogisticDivisor(y))
    result = widen(x) * fastReciprocal(b, widen(y));
  else if (divides && (!isTile(y) || matchPattern(x, m_OneFloat())))
    result = divideScaled(b, widen(x), widen(y));
  return result ? b.convertFloat(result, element) : result;
}
