//===- Formulas.cpp - The arithmetic of the sluice ops --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/Formulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::sluice;

formulas::Span formulas::getBlockSpan(KernelBuilder &b, Int index,
                                      int64_t block, Int size) {
  if (block == kWholeDimension)
    return {b.index(0), size};
  Int begin = index * block;
  return {begin, (begin + block).min(size)};
}

Int formulas::getBlockIndex(KernelBuilder &b, Int index, int64_t block) {
  return block == kWholeDimension ? b.index(0) : index / block;
}

Int formulas::countBlocks(KernelBuilder &b, Int size, int64_t block) {
  return block == kWholeDimension ? b.index(1) : size.ceilDiv(block);
}

Type formulas::withElements(Type type, Type elements) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    return shaped.clone(elements);
  return elements;
}

Value formulas::widen(KernelBuilder &b, Value value) {
  if (isa<FloatType>(getElementTypeOrSelf(value)))
    return b.convertFloat(value, b.getF32Type());
  return arith::SIToFPOp::create(
      b, withElements(value.getType(), b.getF32Type()), value);
}

static Value load(KernelBuilder &b, Value array, ValueRange indices) {
  if (isa<MemRefType>(array.getType()))
    return memref::LoadOp::create(b, array, indices);
  return tensor::ExtractOp::create(b, array, indices);
}

Value formulas::read(KernelBuilder &b, Value array, ValueRange indices) {
  return widen(b, load(b, array, indices));
}

Value formulas::readScaled(KernelBuilder &b,
                           const ScaledMatmulOp::Factor &factor, Int row, Int k,
                           Value group) {
  auto readAt = [&](Value array, Value i, Value j) {
    return read(b, array,
                ArrayRef<Value>{group, i, j}.drop_front(group ? 0 : 1));
  };
  Value value = readAt(factor.values, row, k);
  if (!factor.scales)
    return value;
  Int blockRow = getBlockIndex(b, row, factor.block[0]);
  return arith::MulFOp::create(
      b, value,
      readAt(factor.scales, blockRow, getBlockIndex(b, k, factor.block[1])));
}

SmallVector<Value> formulas::forEachGroup(
    KernelBuilder &b, Value sizes, Int rows, ValueRange initial,
    function_ref<SmallVector<Value>(Int, Span, ValueRange)> body) {
  Int count = b.dim(sizes, 0);
  auto step = [&](Int group, ValueRange carried) {
    Int begin = b.wrap(carried.back()), rest = rows - begin;
    auto readSize = [&]() -> Value {
      return b.wrap(load(b, sizes, Value(group)))
          .toSigned(b.getIndexType())
          .clamp(0, rest.to(b.getIndexType()))
          .to(rows.getType());
    };
    Int end = begin + b.choose(group < count, readSize, [&] { return rest; });
    SmallVector<Value> next = body(group, {begin, end}, carried.drop_back());
    next.push_back(end);
    return next;
  };
  SmallVector<Value> carried(initial);
  carried.push_back(b.constant(rows.getType(), 0));
  carried = b.loop(b.index(0), count + 1, b.index(1), carried, step);
  carried.pop_back();
  return carried;
}

Value formulas::updateAmax(KernelBuilder &b, Value amax, Value x) {
  return arith::MaximumFOp::create(b, amax, math::AbsFOp::create(b, x));
}

/// E8M0 and f32 bias their exponents alike, so `floor(log2 amax)` is a shift.
static Value computePowerOfTwoScale(KernelBuilder &b, QuantizeOp op, Value amax,
                                    Value isFinite) {
  Type i32 = formulas::withElements(amax.getType(), b.getI32Type());
  Int bits = b.wrap(arith::BitcastOp::create(b, i32, amax));
  Int exponent =
      b.wrap(arith::ShRUIOp::create(b, bits, b.constant(i32, 23))) & 0xff;
  Value code = exponent - std::ilogb(op.getLargestValue());
  code = arith::MaxSIOp::create(b, code, b.constant(i32, 1));
  code = arith::SelectOp::create(b, isFinite, code, b.constant(i32, 0xff));
  return arith::BitcastOp::create(
      b, formulas::withElements(i32, b.getType<Float8E8M0FNUType>()),
      b.wrap(code).to(b.getI8Type()));
}

Value formulas::computeScale(KernelBuilder &b, QuantizeOp op, Value amax) {
  using Limits = std::numeric_limits<double>;
  Type f32 = amax.getType();
  if (op.getMinAmax())
    amax = arith::MaximumFOp::create(b, amax, b.real(f32, op.getAmaxFloor()));
  Value isFinite = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, amax,
                                         b.real(f32, Limits::infinity()));
  if (!getElementTypeOrSelf(op.getScales()).isF32())
    return computePowerOfTwoScale(b, op, amax, isFinite);
  Value scale =
      arith::DivFOp::create(b, amax, b.real(f32, op.getLargestValue()));
  scale = arith::MaximumFOp::create(b, scale,
                                    b.real(f32, QuantizeOp::kSmallestScale));
  return arith::SelectOp::create(b, isFinite, scale,
                                 b.real(f32, Limits::quiet_NaN()));
}

Value formulas::quantize(KernelBuilder &b, QuantizeOp op, Value x,
                         Value scale) {
  Type type = x.getType();
  Value q = arith::DivFOp::create(b, x, scale);
  q = arith::MinimumFOp::create(b, q, b.real(type, op.getLargestValue()));
  q = arith::MaximumFOp::create(b, q, b.real(type, -op.getLargestValue()));
  Type elements = getElementTypeOrSelf(op.getValues());
  if (isa<FloatType>(elements))
    return b.convertFloat(q, elements);
  // Converting a NaN to an integer would be poison.
  Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, q, q);
  q = arith::SelectOp::create(b, isNan, b.real(type, 0), q);
  return arith::FPToSIOp::create(b, withElements(type, elements),
                                 math::RoundEvenOp::create(b, q));
}
