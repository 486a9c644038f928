//===- Expression.h - Integers that depend on data ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An `Index` is known from the shapes alone. A token's slot or a sequence's
// length is read from a tensor, and may be negative. Such an integer is kept as
// a linear form, so that a matcher can solve for a variable and cancel terms:
//
//   position[] + i - j      two variables and an element
//   8 * table[b, j/8] + 1   an element at a symbolic position
//   slots[t] remsi 8        any other arithmetic is one term, with its operands
//
// Values are signed and wrap at 64 bits.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_EXPRESSION_H
#define SLUICE_PASSES_RAISE_EXPRESSION_H

#include "Raise/Variables.h"
#include "Raise/View.h"

#include <vector>

namespace mlir::sluice::raising {

class Expression {
public:
  /// What a form is linear in. It is one of:
  ///  - a digit or a dynamic size: no value, and that index as the position;
  ///  - an element or a scalar: a term, without operands; or
  ///  - what the op that defines the value gives for `operands`.
  struct Atom : Term {
    std::vector<Expression> operands;

    bool operator==(const Atom &other) const;
  };

  struct Summand {
    Atom atom;
    int64_t coefficient;
  };

  Expression(int64_t constant = 0) : constant(constant) {}
  explicit Expression(const Index &index);

  /// Fails if the integer needs a value that is not available.
  static std::optional<Expression> trace(Tracer &tracer, const Term &term);
  static std::optional<Expression> trace(Tracer &tracer, OpFoldResult scalar);

  int64_t getConstant() const { return constant; }
  ArrayRef<Summand> getSummands() const { return summands; }
  /// The digits of all atoms: what the value depends on.
  SmallVector<Digit> getDigits() const;

  std::optional<int64_t> asConstant() const;
  /// The value, if it depends on no data and has no negative part.
  std::optional<Index> asIndex() const;

  /// `c` if the value is `c * variable` plus terms without that variable.
  std::optional<int64_t> getSlope(unsigned variable) const;
  /// The greatest common divisor of the constant and the coefficients.
  uint64_t getCommonFactor() const;

  bool operator==(const Expression &other) const;
  Expression operator+(const Expression &other) const;
  Expression operator-(const Expression &other) const;
  Expression operator*(int64_t factor) const;
  /// `divisor` must divide the common factor.
  Expression operator/(int64_t divisor) const;

  LogicalResult substitute(const Substitution &substitution);

private:
  class Reader;

  explicit Expression(Atom atom) { add(std::move(atom), 1); }
  void add(Atom atom, int64_t coefficient);

  int64_t constant = 0;
  std::vector<Summand> summands;
};

/// The `i64` tensor over `shape` whose elements `combine` makes from the values
/// of `expressions`. It is one elementwise op.
Value tabulate(ViewBuilder &b, ArrayRef<Size> shape,
               ArrayRef<Expression> expressions,
               function_ref<Value(ArrayRef<Int>)> combine);

/// The same for one expression as it is. A small tensor that depends on no data
/// is a constant, which costs no launch.
Value tabulate(ViewBuilder &b, ArrayRef<Size> shape,
               const Expression &expression);

/// The tensor over `shape` whose elements are those of `tensor` at
/// `coordinates`.
Value gather(ViewBuilder &b, ArrayRef<Size> shape, Value tensor,
             ArrayRef<Expression> coordinates);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_EXPRESSION_H
