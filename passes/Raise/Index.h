//===- Index.h - Symbolic sizes and indices -------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reshapes split and join indices. Affine expressions can write that down, but
// cannot simplify it once a size is dynamic. So an index is kept as a sum of
// weighted digits of its variables, in a normal form: splitting divides a digit
// in two, and joining merges neighbours again.
//
// With m < T and k < 384, an element of a [T, 384] matrix is, in other shapes:
//
//   shape         element
//   [384T]        384m + k
//   [3T, 128]     3m + k/128, k%128
//   [T, 3, 128]   m, k/128, k%128
//
// An operation whose result has no such form gives `std::nullopt`.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_INDEX_H
#define SLUICE_PASSES_RAISE_INDEX_H

#include "mlir/IR/AffineExpr.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace mlir::sluice::raising {

/// A non-negative number times a product of symbols, such as 384·B·T. Symbols
/// stand for dynamic sizes; `ShapeFacts` knows which.
class Size {
public:
  Size(int64_t factor = 0) : factor(factor) {}
  static Size getSymbol(unsigned symbol);

  int64_t getFactor() const { return factor; }
  ArrayRef<unsigned> getSymbols() const { return symbols; }
  bool isStatic() const { return symbols.empty() && !hasOverflowed(); }
  /// Like a NaN, such a size equals nothing and divides nothing.
  bool hasOverflowed() const { return factor < 0; }

  bool operator==(const Size &other) const;
  Size operator*(const Size &other) const;
  std::optional<Size> plus(const Size &other) const;
  /// The quotient, if the division is exact whatever the symbols are.
  std::optional<Size> dividedBy(const Size &divisor) const;
  /// Whether `*this <= other` whenever no symbol is zero.
  bool isAtMost(const Size &other) const;
  /// A total order in which a divisor comes before its multiples.
  bool precedes(const Size &other) const;

private:
  int64_t factor;
  SmallVector<unsigned, 2> symbols;
};

using Shape = SmallVector<Size, 4>;

Size getProduct(ArrayRef<Size> sizes);

/// `weight * (variable / stride % radix)`, for a variable below `extent`.
struct Digit {
  unsigned variable;
  Size extent;
  Size stride = 1;
  /// Absent from a variable's leading digit, which never wraps around.
  std::optional<Size> radix = std::nullopt;
  Size weight = 1;

  bool operator==(const Digit &other) const = default;
  /// How many values the digit takes.
  std::optional<Size> getCount() const;
  bool isWholeVariable() const { return stride == 1 && !radix; }
};

/// A non-negative integer: an offset plus a sum of digits.
class Index {
public:
  Index(Size offset = 0) : offset(std::move(offset)) {}
  Index(Size offset, ArrayRef<Digit> digits);
  static Index getVariable(unsigned variable, const Size &extent);

  const Size &getOffset() const { return offset; }
  ArrayRef<Digit> getDigits() const { return digits; }
  /// The value of an index that has no variables.
  std::optional<Size> asSize() const;

  bool operator==(const Index &other) const = default;
  Index operator*(const Size &factor) const;
  std::optional<Index> plus(const Index &other) const;
  std::optional<Index> minus(const Index &other) const;
  /// The quotient and the remainder.
  std::optional<std::pair<Index, Index>> divide(const Size &divisor) const;
  /// Whether `*this < bound` whenever no symbol is zero.
  bool isBelow(const Size &bound) const;
  /// Replaces variable `i` by `values[i]`, which must be present if it is used.
  std::optional<Index> substitute(ArrayRef<std::optional<Index>> values) const;

private:
  Size offset;
  SmallVector<Digit, 1> digits;
};

/// An index for each dimension of a tensor, or for each loop of an op.
using Position = SmallVector<Index, 0>;

/// Variable `i` for dimension `i`.
Position getIdentity(ArrayRef<Size> shape);

/// The row-major offset of a position, and its inverse.
std::optional<Index> linearize(ArrayRef<Index> position, ArrayRef<Size> shape);
std::optional<Position> delinearize(Index offset, ArrayRef<Size> shape);

/// Evaluates a map's results. `operands` holds its dimensions, then its
/// symbols.
std::optional<Position> applyMap(AffineMap map, ArrayRef<Index> operands);

/// Evaluates an integer op of the `arith` or `affine` dialect. `getOperand` is
/// asked only for the operands that decide the result.
std::optional<Index>
foldIntegerOp(Operation *op,
              function_ref<std::optional<Index>(Value)> getOperand);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_INDEX_H
