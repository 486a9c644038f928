//===- IndexFolding.cpp - Evaluate index arithmetic symbolically ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Index.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice::raising;

static std::optional<Index> combine(AffineExprKind kind,
                                    const std::optional<Index> &lhs,
                                    const std::optional<Index> &rhs) {
  if (!lhs || !rhs)
    return std::nullopt;
  if (kind == AffineExprKind::Add)
    return lhs->plus(*rhs);
  if (std::optional<Size> factor = lhs->asSize();
      factor && kind == AffineExprKind::Mul)
    return *rhs * *factor;
  std::optional<Size> size = rhs->asSize();
  if (!size)
    return std::nullopt;
  if (kind == AffineExprKind::Mul)
    return *lhs * *size;
  auto parts = lhs->divide(*size);
  if (!parts || (kind == AffineExprKind::CeilDiv && parts->second != Index()))
    return std::nullopt;
  return kind == AffineExprKind::Mod ? parts->second : parts->first;
}

static std::optional<Index> evaluate(AffineExpr expr, ArrayRef<Index> dims,
                                     ArrayRef<Index> symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    if (constant.getValue() < 0)
      return std::nullopt;
    return Index(constant.getValue());
  }
  auto binary = cast<AffineBinaryOpExpr>(expr);
  return combine(expr.getKind(), evaluate(binary.getLHS(), dims, symbols),
                 evaluate(binary.getRHS(), dims, symbols));
}

std::optional<Position>
mlir::sluice::raising::applyMap(AffineMap map, ArrayRef<Index> operands) {
  if (operands.size() != map.getNumInputs())
    return std::nullopt;
  Position results;
  for (AffineExpr expr : map.getResults()) {
    std::optional<Index> result =
        evaluate(expr, operands.take_front(map.getNumDims()),
                 operands.drop_front(map.getNumDims()));
    if (!result)
      return std::nullopt;
    results.push_back(std::move(*result));
  }
  return results;
}

/// Whether `lhs < rhs`, if that is the same for all values of the symbols.
static std::optional<bool> isLess(const Index &lhs, const Index &rhs) {
  if (lhs == rhs || rhs == Index())
    return false;
  std::optional<Size> left = lhs.asSize(), right = rhs.asSize();
  if (right && right->isStatic() && lhs.isBelow(*right))
    return true;
  if (left && right && left->isStatic() && right->isStatic())
    return false;
  return std::nullopt;
}

static std::optional<bool> compare(arith::CmpIPredicate predicate,
                                   const Index &lhs, const Index &rhs) {
  using enum arith::CmpIPredicate;
  switch (predicate) {
  case slt:
  case ult:
    return isLess(lhs, rhs);
  case sgt:
  case ugt:
    return isLess(rhs, lhs);
  case eq:
    if (lhs == rhs)
      return true;
    if (isLess(lhs, rhs) == true || isLess(rhs, lhs) == true)
      return false;
    return std::nullopt;
  default:
    if (std::optional<bool> opposite =
            compare(arith::invertPredicate(predicate), lhs, rhs))
      return !*opposite;
    return std::nullopt;
  }
}

static std::optional<AffineExprKind> getAffineKind(Operation *op) {
  if (isa<arith::AddIOp>(op))
    return AffineExprKind::Add;
  if (isa<arith::MulIOp>(op))
    return AffineExprKind::Mul;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(op))
    return AffineExprKind::FloorDiv;
  if (isa<arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return AffineExprKind::CeilDiv;
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return AffineExprKind::Mod;
  return std::nullopt;
}

static std::optional<Index> foldBinaryOp(Operation *op, const Index &lhs,
                                         const Index &rhs) {
  if (std::optional<AffineExprKind> kind = getAffineKind(op))
    return combine(*kind, lhs, rhs);
  if (isa<arith::SubIOp>(op))
    return lhs.minus(rhs);
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op) && rhs.asSize() &&
      rhs.isBelow(63))
    return combine(AffineExprKind::FloorDiv, lhs,
                   Index(int64_t{1} << rhs.getOffset().getFactor()));
  if (isa<arith::MinSIOp, arith::MinUIOp, arith::MaxSIOp, arith::MaxUIOp>(op))
    if (std::optional<bool> less = isLess(lhs, rhs))
      return *less == isa<arith::MinSIOp, arith::MinUIOp>(op) ? lhs : rhs;
  // As a signed number, a true `i1` is -1.
  if (auto cmp = dyn_cast<arith::CmpIOp>(op);
      cmp && !getElementTypeOrSelf(cmp.getLhs()).isInteger(1))
    if (std::optional<bool> holds = compare(cmp.getPredicate(), lhs, rhs))
      return Index(*holds ? 1 : 0);
  return std::nullopt;
}

static std::optional<Index>
foldUnbounded(Operation *op,
              function_ref<std::optional<Index>(Value)> getOperand) {
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    std::optional<Index> condition = getOperand(select.getCondition());
    if (condition == Index(0))
      return getOperand(select.getFalseValue());
    if (condition == Index(1))
      return getOperand(select.getTrueValue());
    return std::nullopt;
  }
  if (!isa<arith::ArithDialect, affine::AffineDialect>(op->getDialect()))
    return std::nullopt;
  Position operands;
  for (Value value : op->getOperands()) {
    Type type = getElementTypeOrSelf(value);
    if (!type.isIntOrIndex() || (type.isInteger(1) && !isa<arith::ExtUIOp>(op)))
      return std::nullopt;
    std::optional<Index> operand = getOperand(value);
    if (!operand)
      return std::nullopt;
    operands.push_back(std::move(*operand));
  }
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    std::optional<Position> results = applyMap(apply.getMap(), operands);
    return results ? std::optional(results->front()) : std::nullopt;
  }
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
          arith::ExtUIOp, arith::TruncIOp>(op))
    return operands.front();
  if (operands.size() == 2)
    return foldBinaryOp(op, operands[0], operands[1]);
  return std::nullopt;
}

std::optional<Index> mlir::sluice::raising::foldIntegerOp(
    Operation *op, function_ref<std::optional<Index>(Value)> getOperand) {
  if (op->getNumResults() != 1 || !op->isRegistered())
    return std::nullopt;
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (!type.isIntOrIndex())
    return std::nullopt;
  std::optional<Index> result = foldUnbounded(op, getOperand);
  if (!result || type.isIndex() || type.getIntOrFloatBitWidth() >= 64)
    return result;
  // A narrower type could wrap around.
  unsigned valueBits = std::max(type.getIntOrFloatBitWidth(), 2U) - 1;
  return result->isBelow(int64_t{1} << valueBits) ? result : std::nullopt;
}
