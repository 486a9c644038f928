//===- Formula.cpp - Read real arithmetic from traced terms ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <deque>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

std::optional<double> raising::matchConstant(const Origin &origin) {
  Value value = origin.term.value;
  if (APInt integer; matchPattern(value, m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  auto rounding = origin.getOp<arith::TruncFOp>();
  APFloat real(0.0);
  if (!matchPattern(rounding ? rounding.getIn() : value,
                    m_ConstantFloat(&real)) ||
      (rounding && rounding.getRoundingmode()))
    return std::nullopt;
  bool losesInfo = false;
  real.convert(cast<FloatType>(origin.term.getType()).getFloatSemantics(),
               APFloat::rmNearestTiesToEven, &losesInfo);
  real.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &losesInfo);
  return real.convertToDouble();
}

std::optional<double> raising::matchConstant(Tracer &tracer, const Term &term) {
  return matchConstant(tracer.follow(term));
}

/// Whether the term is a product or a quotient with no rounding below 16 bits.
static bool isProduct(const Origin &origin) {
  // A scale of any other type is first rounded to a power of two.
  if (auto scaling = origin.getOp<arith::ScalingExtFOp>()) {
    if (!isa<Float8E8M0FNUType>(getElementTypeOrSelf(scaling.getScale())))
      return false;
  } else if (!origin.is<arith::MulFOp, arith::DivFOp>()) {
    return false;
  }
  return origin.term.getType().getIntOrFloatBitWidth() >= 16;
}

SmallVector<Factor, 0>
raising::factorize(Tracer &tracer, const Term &term,
                   function_ref<bool(const Origin &)> shouldSplit) {
  SmallVector<Factor, 0> factors;
  std::deque<std::pair<Term, bool>> pending{{term, false}};
  for (; !pending.empty(); pending.pop_front()) {
    auto [next, isDivisor] = pending.front();
    Origin origin = tracer.follow(next);
    if (tracer.isExhausted() || !isProduct(origin) || !shouldSplit(origin)) {
      factors.push_back({std::move(origin), isDivisor});
      continue;
    }
    pending.emplace_back(origin.term.getOperand(0), isDivisor);
    pending.emplace_back(origin.term.getOperand(1),
                         isDivisor != origin.is<arith::DivFOp>());
  }
  return factors;
}

double raising::extractCoefficient(SmallVectorImpl<Factor> &factors) {
  double coefficient = 1;
  llvm::erase_if(factors, [&](const Factor &factor) {
    std::optional<double> constant = matchConstant(factor);
    if (!constant)
      return false;
    double next =
        factor.isDivisor ? coefficient / *constant : coefficient * *constant;
    if (!std::isnormal(static_cast<float>(next)))
      return false;
    coefficient = next;
    return true;
  });
  return coefficient;
}

std::optional<Extremum> raising::matchExtremum(const Term &term) {
  Operation *op = term.getOp();
  if (isa_and_present<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
                      arith::MinNumFOp>(op))
    return Extremum{isa<arith::MaximumFOp, arith::MaxNumFOp>(op),
                    term.getOperand(0), term.getOperand(1)};

  auto select = dyn_cast_if_present<arith::SelectOp>(op);
  auto cmp =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!cmp)
    return std::nullopt;
  using enum arith::CmpFPredicate;
  bool isGreater = llvm::is_contained({OGT, OGE, UGT, UGE}, cmp.getPredicate());
  bool isLess = llvm::is_contained({OLT, OLE, ULT, ULE}, cmp.getPredicate());
  std::pair compared(cmp.getLhs(), cmp.getRhs());
  bool picksLhs =
      compared == std::pair(select.getTrueValue(), select.getFalseValue());
  bool picksRhs =
      compared == std::pair(select.getFalseValue(), select.getTrueValue());
  if (!(isGreater || isLess) || !(picksLhs || picksRhs))
    return std::nullopt;
  return Extremum{isGreater == picksLhs, term.getOperand(1),
                  term.getOperand(2)};
}

void Clamp::absorbBounds(Tracer &tracer) {
  // A bound inside others matters only as far as they let it through.
  auto absorb = [&](bool isLower, double bound) {
    (isLower ? lower : upper) = std::clamp(bound, lower, upper);
  };
  while (!tracer.isExhausted()) {
    const Term &term = operand.term;
    if (operand.is<math::ClampFOp>()) {
      std::optional<double> low = matchConstant(tracer, term.getOperand(1));
      std::optional<double> high = matchConstant(tracer, term.getOperand(2));
      if (!low || !high || !(*low <= *high))
        return;
      absorb(true, *low);
      absorb(false, *high);
      operand = tracer.follow(term.getOperand(0));
      continue;
    }
    std::optional<Extremum> extremum = matchExtremum(term);
    if (!extremum)
      return;
    Origin lhs = tracer.follow(extremum->lhs);
    Origin rhs = tracer.follow(extremum->rhs);
    if (matchConstant(lhs))
      std::swap(lhs, rhs);
    std::optional<double> bound = matchConstant(rhs);
    if (!bound || std::isnan(*bound))
      return;
    absorb(extremum->isMax, *bound);
    operand = std::move(lhs);
  }
}
