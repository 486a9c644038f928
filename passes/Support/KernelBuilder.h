//===- KernelBuilder.h - Build IR that reads like the formula -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thin layer over ImplicitLocOpBuilder:
//
//   Int offset = b.wrap(row) * stride + col;
//   b.when(offset < size, [&] { ... });
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SUPPORT_KERNELBUILDER_H
#define SLUICE_PASSES_SUPPORT_KERNELBUILDER_H

#include "mlir/IR/Builders.h"

namespace mlir::sluice {

class KernelBuilder;

/// An integer or index value, or a vector of them. Operators create unsigned
/// `arith` ops, folded where possible, at the builder's insertion point, and
/// broadcast their operands to one shape.
class Int {
public:
  /// A right-hand side: a value, or a number that takes the left side's type.
  struct Operand {
    Operand(Int value) : value(value) {}
    Operand(Value value) : value(value) {}
    template <std::integral T>
    Operand(T number) : number(static_cast<int64_t>(number)) {}
    Value value;
    int64_t number = 0;
  };

  Int(KernelBuilder &builder, Value value) : builder(&builder), value(value) {}
  operator Value() const { return value; }
  Type getType() const { return value.getType(); }

  Int operator+(Operand rhs) const;
  Int operator-(Operand rhs) const;
  Int operator*(Operand rhs) const;
  Int operator/(Operand rhs) const;
  Int operator%(Operand rhs) const;
  Int operator&(Operand rhs) const;
  Int operator|(Operand rhs) const;
  Int operator^(Operand rhs) const;
  Int operator<(Operand rhs) const;
  Int operator>=(Operand rhs) const;
  Int equals(Operand rhs) const;
  Int min(Operand rhs) const;
  Int max(Operand rhs) const;
  Int ceilDiv(Operand rhs) const;
  Int isSignedBelow(Operand rhs) const;
  /// The nearest value from `least` to `most`, all taken as signed.
  Int clamp(Operand least, Operand most) const;

  /// Zero-extends or truncates to an integer or index type.
  Int to(Type type) const;
  /// The same, but extends the sign.
  Int toSigned(Type type) const;

private:
  Value materialize(Operand operand) const;
  template <typename OpT, typename... Attrs>
  Int apply(Operand rhs, Attrs... attrs) const;

  KernelBuilder *builder;
  Value value;
};

/// The same for floats.
class Real {
public:
  Real(KernelBuilder &builder, Value value) : builder(&builder), value(value) {}
  operator Value() const { return value; }

  Real operator+(Value rhs) const;
  Real operator-(Value rhs) const;
  Real operator*(Value rhs) const;
  Real operator/(Value rhs) const;
  Real operator-() const;
  /// The greater, or whichever is not NaN.
  Real max(Value rhs) const;
  /// `*this * factor + addend`, rounded once.
  Real fma(Value factor, Value addend) const;

private:
  template <typename OpT>
  Real apply(Value rhs) const;

  KernelBuilder *builder;
  Value value;
};

class KernelBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Int wrap(Value value) { return {*this, value}; }
  Int constant(Type type, int64_t number);
  Int index(int64_t number) { return constant(getIndexType(), number); }
  Int i32(int64_t number) { return constant(getI32Type(), number); }
  /// A scalar or splat floating-point constant.
  Value real(Type type, double number);
  Real asReal(Value value) { return {*this, value}; }
  Real f32(double number) { return asReal(real(getF32Type(), number)); }
  /// Stretches scalars, and dimensions of one, until all have one shape.
  SmallVector<Value> broadcastTogether(ValueRange values);
  Value select(Value condition, Value ifTrue, Value ifFalse);
  /// The size of one dimension of a memref or tensor.
  Int dim(Value array, int64_t dimension);
  /// Converts a scalar or vector of floats to another element type.
  Value convertFloat(Value value, Type elementType);

  /// `if (condition) body()`.
  void when(Value condition, function_ref<void()> body);
  /// `condition ? first() : second()`, of which only one runs.
  Value choose(Value condition, function_ref<Value()> first,
               function_ref<Value()> second);
  /// `for (i = lower; i < upper; i += step) body(i)`.
  void loop(Int lower, Int upper, Int step, function_ref<void(Int)> body);
  /// The same, carrying values: `body` maps them to those of the next step.
  SmallVector<Value>
  loop(Int lower, Int upper, Int step, ValueRange initial,
       function_ref<SmallVector<Value>(Int, ValueRange)> body);
};

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SUPPORT_KERNELBUILDER_H
