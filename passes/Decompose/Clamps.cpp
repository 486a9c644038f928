//===- Clamps.cpp - The bounds that clamps put on a float -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/Clamps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <limits>

using namespace mlir;

namespace {
struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// The lesser or the greater of a value and a constant.
struct Clamp {
  Value input;
  Value bound;
  bool isUpper;
  bool keepsNan;
};
} // namespace

static std::optional<Clamp> matchClamp(Operation *op) {
  if (isa<arith::MinimumFOp, arith::MinNumFOp, arith::MaximumFOp,
          arith::MaxNumFOp>(op))
    return Clamp{op->getOperand(0), op->getOperand(1),
                 isa<arith::MinimumFOp, arith::MinNumFOp>(op),
                 isa<arith::MinimumFOp, arith::MaximumFOp>(op)};

  // torch-mlir writes `x > bound ? bound : x`.
  auto select = dyn_cast<arith::SelectOp>(op);
  auto compare =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  Attribute compared, chosen;
  if (!compare || compare.getLhs() != select.getFalseValue() ||
      !matchPattern(compare.getRhs(), m_Constant(&compared)) ||
      !matchPattern(select.getTrueValue(), m_Constant(&chosen)) ||
      compared != chosen)
    return std::nullopt;
  using enum arith::CmpFPredicate;
  bool isUpper =
      llvm::is_contained({OGT, OGE, UGT, UGE}, compare.getPredicate());
  if (!isUpper &&
      !llvm::is_contained({OLT, OLE, ULT, ULE}, compare.getPredicate()))
    return std::nullopt;
  return Clamp{
      compare.getLhs(), compare.getRhs(), isUpper,
      llvm::is_contained({OGT, OGE, OLT, OLE}, compare.getPredicate())};
}

static Interval findInterval(Value value, unsigned depth) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0)
    return {};
  if (auto widened = dyn_cast<arith::ExtFOp>(op))
    return findInterval(widened.getIn(), depth - 1);
  std::optional<Clamp> clamp = matchClamp(op);
  APFloat constant(0.0);
  if (!clamp || !matchPattern(clamp->bound, m_ConstantFloat(&constant)) ||
      constant.isNaN() || APFloat::getSizeInBits(constant.getSemantics()) > 64)
    return {};
  // Some clamps turn a NaN into their bound, so that is always included.
  double bound = constant.convertToDouble();
  Interval input = findInterval(clamp->input, depth - 1);
  return clamp->isUpper ? Interval{std::min(input.low, bound), bound}
                        : Interval{bound, std::max(input.high, bound)};
}

double mlir::sluice::findLargestMagnitude(Value value) {
  Interval interval = findInterval(value, /*depth=*/4);
  return std::max(-interval.low, interval.high);
}

Value mlir::sluice::skipSaturation(Value value, double largest) {
  while (Operation *op = value.getDefiningOp()) {
    std::optional<Clamp> clamp = matchClamp(op);
    APFloat bound(0.0);
    if (!clamp || !clamp->keepsNan ||
        !matchPattern(clamp->bound, m_ConstantFloat(&bound)) ||
        !bound.isExactlyValue(clamp->isUpper ? largest : -largest))
      break;
    value = clamp->input;
  }
  return value;
}
