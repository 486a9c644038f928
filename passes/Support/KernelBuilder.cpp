//===- KernelBuilder.cpp - Build IR that reads like the formula -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;

Value Int::materialize(Operand operand) const {
  if (operand.value)
    return operand.value;
  return builder->constant(getType(), operand.number);
}

template <typename OpT, typename... Attrs>
Int Int::apply(Operand rhs, Attrs... attrs) const {
  SmallVector<Value> sides =
      builder->broadcastTogether({value, materialize(rhs)});
  return builder->wrap(
      builder->createOrFold<OpT>(attrs..., sides[0], sides[1]));
}

Int Int::operator+(Operand rhs) const { return apply<arith::AddIOp>(rhs); }
Int Int::operator-(Operand rhs) const { return apply<arith::SubIOp>(rhs); }
Int Int::operator*(Operand rhs) const { return apply<arith::MulIOp>(rhs); }
Int Int::operator/(Operand rhs) const { return apply<arith::DivUIOp>(rhs); }
Int Int::operator%(Operand rhs) const { return apply<arith::RemUIOp>(rhs); }
Int Int::operator&(Operand rhs) const { return apply<arith::AndIOp>(rhs); }
Int Int::operator|(Operand rhs) const { return apply<arith::OrIOp>(rhs); }
Int Int::operator^(Operand rhs) const { return apply<arith::XOrIOp>(rhs); }
Int Int::min(Operand rhs) const { return apply<arith::MinUIOp>(rhs); }
Int Int::max(Operand rhs) const { return apply<arith::MaxUIOp>(rhs); }

Int Int::operator<(Operand rhs) const {
  return apply<arith::CmpIOp>(rhs, arith::CmpIPredicate::ult);
}

Int Int::operator>=(Operand rhs) const {
  return apply<arith::CmpIOp>(rhs, arith::CmpIPredicate::uge);
}

Int Int::equals(Operand rhs) const {
  return apply<arith::CmpIOp>(rhs, arith::CmpIPredicate::eq);
}

Int Int::ceilDiv(Operand rhs) const {
  Int divisor = builder->wrap(materialize(rhs));
  return (*this + (divisor - 1)) / divisor;
}

Int Int::isSignedBelow(Operand rhs) const {
  return apply<arith::CmpIOp>(rhs, arith::CmpIPredicate::slt);
}

Int Int::clamp(Operand least, Operand most) const {
  return apply<arith::MinSIOp>(most).apply<arith::MaxSIOp>(least);
}

template <typename IndexCastT, typename ExtendT>
static Value convertInteger(KernelBuilder &b, Value value, Type to) {
  Type from = getElementTypeOrSelf(value), type = to;
  if (from == to)
    return value;
  if (auto shaped = dyn_cast<ShapedType>(value.getType()))
    type = shaped.clone(to);
  if (to.isIndex() || from.isIndex())
    return b.createOrFold<IndexCastT>(type, value);
  if (to.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth())
    return b.createOrFold<ExtendT>(type, value);
  return b.createOrFold<arith::TruncIOp>(type, value);
}

Int Int::to(Type type) const {
  return builder->wrap(convertInteger<arith::IndexCastUIOp, arith::ExtUIOp>(
      *builder, value, type));
}

Int Int::toSigned(Type type) const {
  return builder->wrap(convertInteger<arith::IndexCastOp, arith::ExtSIOp>(
      *builder, value, type));
}

template <typename OpT>
Real Real::apply(Value rhs) const {
  SmallVector<Value> sides = builder->broadcastTogether({value, rhs});
  return builder->asReal(builder->createOrFold<OpT>(sides[0], sides[1]));
}

Real Real::operator+(Value rhs) const { return apply<arith::AddFOp>(rhs); }
Real Real::operator-(Value rhs) const { return apply<arith::SubFOp>(rhs); }
Real Real::operator*(Value rhs) const { return apply<arith::MulFOp>(rhs); }
Real Real::operator/(Value rhs) const { return apply<arith::DivFOp>(rhs); }
Real Real::max(Value rhs) const { return apply<arith::MaxNumFOp>(rhs); }

Real Real::operator-() const {
  return builder->asReal(arith::NegFOp::create(*builder, value));
}

Real Real::fma(Value factor, Value addend) const {
  SmallVector<Value> all = builder->broadcastTogether({value, factor, addend});
  return builder->asReal(math::FmaOp::create(*builder, all[0], all[1], all[2]));
}

SmallVector<Value> KernelBuilder::broadcastTogether(ValueRange values) {
  SmallVector<int64_t> shape;
  for (Type type : values.getTypes()) {
    if (auto vector = dyn_cast<VectorType>(type)) {
      shape.resize(vector.getRank(), 1);
      for (auto [size, own] : llvm::zip_equal(shape, vector.getShape()))
        size = std::max(size, own);
    }
  }
  if (shape.empty())
    return values;
  return llvm::map_to_vector(values, [&](Value value) -> Value {
    auto type = VectorType::get(shape, getElementTypeOrSelf(value));
    if (value.getType() == type)
      return value;
    return createOrFold<vector::BroadcastOp>(type, value);
  });
}

Value KernelBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  SmallVector<Value> all = broadcastTogether({condition, ifTrue, ifFalse});
  return createOrFold<arith::SelectOp>(all[0], all[1], all[2]);
}

Int KernelBuilder::constant(Type type, int64_t number) {
  if (type.isIndex())
    return wrap(arith::ConstantIndexOp::create(*this, number));
  if (getElementTypeOrSelf(type).isIndex())
    return wrap(arith::ConstantOp::create(
        *this, DenseElementsAttr::get(cast<ShapedType>(type), number)));
  // The overload for `int64_t` keeps a negative number's bits above the type's
  // width, and LLVM then reasons wrongly about the constant.
  APInt bits(getElementTypeOrSelf(type).getIntOrFloatBitWidth(), number,
             /*isSigned=*/true, /*implicitTrunc=*/true);
  return wrap(createScalarOrSplatConstant(*this, getLoc(), type, bits));
}

Value KernelBuilder::real(Type type, double number) {
  TypedAttr value = getFloatAttr(getElementTypeOrSelf(type), number);
  if (auto shaped = dyn_cast<ShapedType>(type))
    value = DenseElementsAttr::get(shaped, value);
  return arith::ConstantOp::create(*this, value);
}

Int KernelBuilder::dim(Value array, int64_t dimension) {
  return wrap(linalg::createOrFoldDimOp(*this, getLoc(), array, dimension));
}

Value KernelBuilder::convertFloat(Value value, Type elementType) {
  Type source = getElementTypeOrSelf(value);
  if (source == elementType)
    return value;
  Type type = elementType;
  if (auto shaped = dyn_cast<ShapedType>(value.getType()))
    type = shaped.clone(elementType);
  unsigned from = source.getIntOrFloatBitWidth();
  unsigned to = elementType.getIntOrFloatBitWidth();
  if (from == to)
    return convertFloat(convertFloat(value, getF32Type()), elementType);
  if (from < to)
    return arith::ExtFOp::create(*this, type, value);
  return arith::TruncFOp::create(*this, type, value);
}

void KernelBuilder::when(Value condition, function_ref<void()> body) {
  auto branch = scf::IfOp::create(*this, condition);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

Value KernelBuilder::choose(Value condition, function_ref<Value()> first,
                            function_ref<Value()> second) {
  auto yield = [&](function_ref<Value()> arm) {
    return [this, arm](OpBuilder &, Location) {
      scf::YieldOp::create(*this, arm());
    };
  };
  return scf::IfOp::create(*this, condition, yield(first), yield(second))
      .getResult(0);
}

void KernelBuilder::loop(Int lower, Int upper, Int step,
                         function_ref<void(Int)> body) {
  loop(lower, upper, step, {}, [&](Int i, ValueRange) {
    body(i);
    return SmallVector<Value>();
  });
}

SmallVector<Value>
KernelBuilder::loop(Int lower, Int upper, Int step, ValueRange initial,
                    function_ref<SmallVector<Value>(Int, ValueRange)> body) {
  // With a body builder, even an empty one, the loop gets no terminator.
  auto forOp = scf::ForOp::create(
      *this, Value(lower), Value(upper), Value(step), initial,
      [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(forOp.getBody());
  scf::YieldOp::create(
      *this, body(wrap(forOp.getInductionVar()), forOp.getRegionIterArgs()));
  return forOp.getResults();
}
