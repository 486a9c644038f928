//===- TileMath.h - Scalar arithmetic, done on tiles ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_TILEMATH_H
#define SLUICE_PASSES_TILE_TILEMATH_H

#include "Support/KernelBuilder.h"

namespace mlir::sluice::tile {

/// Computes with scalars, and with vectors that broadcast to each other. A
/// result is no larger than its operands make it, so what depends on the row
/// alone is computed once per row. Equal index arithmetic gives the same value,
/// so all use must be within one block.
class TileMath {
public:
  /// Unless `isExact`, costly ops take the forms of FastMath.h.
  TileMath(KernelBuilder &b, bool isExact) : b(b), isExact(isExact) {}

  /// The elementwise `op`, on other operands.
  SmallVector<Value> apply(Operation *op, ArrayRef<Value> operands);
  /// The value of an expression. `operands` are its dimensions, and then its
  /// symbols.
  Value apply(AffineExpr expr, unsigned dims, ArrayRef<Value> operands);

  Value index(int64_t number);
  /// The numbers from 0 along one dimension of a tile whose other has size 1.
  Value count(unsigned dim, int64_t size);
  Value add(Value lhs, Value rhs);
  Value multiply(Value lhs, Value rhs);
  Value divide(Value lhs, Value rhs);
  Value remainder(Value lhs, Value rhs);
  Value min(Value lhs, Value rhs);

  /// `value`, with the shape of `like`.
  Value broadcast(Value value, Type like);

private:
  template <typename OpT>
  Value combine(Value lhs, Value rhs);

  KernelBuilder &b;
  bool isExact;
  DenseMap<int64_t, Value> constants;
  DenseMap<std::tuple<TypeID, Value, Value>, Value> results;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_TILEMATH_H
