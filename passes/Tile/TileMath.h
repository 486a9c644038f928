//===- TileMath.h - Scalar arithmetic, done on tiles ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_TILEMATH_H
#define SLUICE_PASSES_TILE_TILEMATH_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::sluice::tile {

/// Computes with scalars, and with vectors that broadcast to each other. A
/// result is no larger than its operands make it, so what depends on the row
/// alone is computed once per row. Equal index arithmetic gives the same value,
/// and is placed outside the loops that it does not depend on.
class TileMath {
public:
  /// Unless `isExact`, costly ops take the forms of FastMath.h.
  TileMath(KernelBuilder &b, bool isExact)
      : b(b), outermost(b.getInsertionBlock()), isExact(isExact) {}

  /// Moves the insertion point ahead of the loops that define none of `values`,
  /// but not out of the block that it was in at first.
  void leaveLoops(ArrayRef<Value> values);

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
  Block *outermost;
  bool isExact;
  DenseMap<int64_t, Value> constants;
  DenseMap<std::tuple<TypeID, Value, Value>, Value> results;
};

/// Whether `index` is a scalar, or a tile of one column.
bool isSameInAllColumns(Value index);

/// Combines the elements of `tile` along `dim`.
Value reduceTile(KernelBuilder &b, vector::CombiningKind kind, Value tile,
                 unsigned dim);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_TILEMATH_H
