//===- TileMath.cpp - Scalar arithmetic, done on tiles --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/TileMath.h"
#include "Decompose/Formulas.h"
#include "Tile/FastMath.h"
#include "Tile/PassDetail.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

bool tile::isSameInAllColumns(Value index) {
  auto tile = dyn_cast<VectorType>(index.getType());
  return !tile || (tile.getRank() == 2 && tile.getDimSize(1) == 1);
}

Value tile::reduceTile(KernelBuilder &b, vector::CombiningKind kind, Value tile,
                       unsigned dim) {
  auto type = cast<VectorType>(tile.getType());
  return ReduceOp::create(
      b, VectorType(VectorType::Builder(type).setDim(dim, 1)), kind, tile);
}

void TileMath::leaveLoops(ArrayRef<Value> values) {
  for (Block *block = b.getInsertionBlock();
       block != outermost && llvm::none_of(values,
                                           [&](Value value) {
                                             return value.getParentBlock() ==
                                                    block;
                                           });
       block = b.getInsertionBlock())
    b.setInsertionPoint(block->getParentOp());
}

Value TileMath::broadcast(Value value, Type like) {
  Type type = formulas::withElements(like, getElementTypeOrSelf(value));
  if (type == value.getType())
    return value;
  return b.createOrFold<vector::BroadcastOp>(type, value);
}

SmallVector<Value> TileMath::apply(Operation *op, ArrayRef<Value> operands) {
  if (Value faster = isExact ? Value() : approximate(b, op, operands))
    return {faster};
  SmallVector<Value> unified = b.broadcastTogether(operands);
  Operation *copy = b.clone(*op);
  copy->setOperands(unified);
  for (Value result : copy->getResults())
    result.setType(formulas::withElements(unified[0].getType(),
                                          getElementTypeOrSelf(result)));
  SmallVector<Value> folded;
  if (failed(b.tryFold(copy, folded)) || folded.empty())
    return copy->getResults();
  copy->erase();
  return folded;
}

Value TileMath::apply(AffineExpr expr, unsigned dims,
                      ArrayRef<Value> operands) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return operands[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return operands[dims + symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return index(constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Value lhs = apply(binary.getLHS(), dims, operands);
  Value rhs = apply(binary.getRHS(), dims, operands);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return add(lhs, rhs);
  case AffineExprKind::Mul:
    return multiply(lhs, rhs);
  case AffineExprKind::FloorDiv:
    return combine<arith::FloorDivSIOp>(lhs, rhs);
  case AffineExprKind::CeilDiv:
    return combine<arith::CeilDivSIOp>(lhs, rhs);
  default:
    return combine<arith::SubIOp>(
        lhs, multiply(combine<arith::FloorDivSIOp>(lhs, rhs), rhs));
  }
}

template <typename OpT>
Value TileMath::combine(Value lhs, Value rhs) {
  Value &result = results[{TypeID::get<OpT>(), lhs, rhs}];
  if (!result) {
    OpBuilder::InsertionGuard guard(b);
    leaveLoops({lhs, rhs});
    SmallVector<Value> unified = b.broadcastTogether({lhs, rhs});
    result = b.createOrFold<OpT>(unified[0], unified[1]);
  }
  return result;
}

Value TileMath::index(int64_t number) {
  OpBuilder::InsertionGuard guard(b);
  leaveLoops({});
  // DenseMap reserves the two extreme keys.
  if (!llvm::isInt<63>(number))
    return b.index(number);
  Value &constant = constants[number];
  if (!constant)
    constant = b.index(number);
  return constant;
}

Value TileMath::count(unsigned dim, int64_t size) {
  if (size == 1)
    return index(0);
  OpBuilder::InsertionGuard guard(b);
  leaveLoops({});
  Value list =
      vector::StepOp::create(b, VectorType::get(size, b.getIndexType()));
  return vector::ShapeCastOp::create(
      b,
      VectorType::get({dim == 0 ? size : 1, dim == 0 ? 1 : size},
                      b.getIndexType()),
      list);
}

Value TileMath::add(Value lhs, Value rhs) {
  return combine<arith::AddIOp>(lhs, rhs);
}

Value TileMath::multiply(Value lhs, Value rhs) {
  return combine<arith::MulIOp>(lhs, rhs);
}

Value TileMath::divide(Value lhs, Value rhs) {
  return combine<arith::DivUIOp>(lhs, rhs);
}

Value TileMath::remainder(Value lhs, Value rhs) {
  return combine<arith::RemUIOp>(lhs, rhs);
}

Value TileMath::min(Value lhs, Value rhs) {
  return combine<arith::MinUIOp>(lhs, rhs);
}
