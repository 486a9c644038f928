//===- AttentionBuilder.cpp - What attention's kernels share --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/AttentionBuilder.h"
#include "Bufferize/Signature.h"
#include "Decompose/Formulas.h"
#include "Tile/PassDetail.h"
#include "Tile/TileMath.h"
#include "mlir/IR/TypeUtilities.h"
#include <cfloat>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Gives `kernel` a body, and returns stand-ins for the operands of `op`.
static SmallVector<Value> createBody(KernelBuilder &b, KernelOp kernel,
                                     PagedAttentionOp op, TypeRange inputs,
                                     TypeRange outputs) {
  Block *body = b.createBlock(&kernel.getRegion());
  SmallVector<Value> operands;
  for (Value operand : op->getOperands().drop_back(op.getBuffer() ? 1 : 0))
    operands.push_back(
        body->addArgument(getContiguousType(operand.getType()), b.getLoc()));
  for (Type type : llvm::concat<Type>(inputs, outputs))
    body->addArgument(isa<ShapedType>(type) ? getContiguousType(type) : type,
                      b.getLoc());
  if (op.getBuffer())
    operands.push_back(body->getArguments().back());
  return operands;
}

AttentionBuilder::AttentionBuilder(KernelBuilder &b, const Attention &attention,
                                   StringRef name, TypeRange inputs,
                                   TypeRange outputs, int64_t warps,
                                   ArrayAttr layouts)
    : b(b), guard(b), attention(attention),
      kernel(KernelOp::create(b, name, outputs.size(), warps, layouts)),
      arguments(createBody(b, kernel, attention.op, inputs, outputs)),
      operands(arguments, attention.op),
      extraInputs(kernel.getInputs().take_back(inputs.size())) {}

Int AttentionBuilder::iota(int64_t count) {
  return narrow(
      vector::StepOp::create(b, VectorType::get(count, b.getIndexType())));
}

Value AttentionBuilder::asColumn(Value list) {
  auto type = cast<VectorType>(list.getType());
  return vector::ShapeCastOp::create(
      b, VectorType::get({type.getDimSize(0), 1}, type.getElementType()), list);
}

Value AttentionBuilder::asRow(Value list) {
  auto type = cast<VectorType>(list.getType());
  return vector::ShapeCastOp::create(
      b, VectorType::get({1, type.getDimSize(0)}, type.getElementType()), list);
}

Value AttentionBuilder::load(Value array, ValueRange leading, Int index,
                             Value wanted) {
  SmallVector<Value> indices = leading;
  auto list = dyn_cast<VectorType>(index.getType());
  indices.push_back(list ? b.index(0) : widen(index));
  if (!list)
    return memref::LoadOp::create(b, array, indices);
  VectorType type = list.clone(getElementTypeOrSelf(array));
  Value otherwise = isa<FloatType>(type.getElementType())
                        ? b.real(type, -1)
                        : b.constant(type, -1);
  if (!wanted)
    wanted = b.constant(list.clone(b.getI1Type()), -1);
  return vector::GatherOp::create(b, type, array, indices, index, wanted,
                                  otherwise);
}

Int AttentionBuilder::loadStart(Int sequence, Value wanted) {
  Type i64 = b.getI64Type();
  return narrow(b.wrap(load(operands.getStarts(), {}, sequence, wanted))
                    .toSigned(i64)
                    .clamp(0, b.dim(operands.getQuery(), 0).to(i64)));
}

Real AttentionBuilder::loadDescale(unsigned which) {
  if (operands.getDescales().empty())
    return b.f32(1);
  return b.asReal(memref::LoadOp::create(b, operands.getDescales()[which]));
}

Value AttentionBuilder::loadPerHead(Value array, Int heads) {
  Value values =
      b.asReal(b.convertFloat(load(array, {}, heads), b.getF32Type())) *
      b.f32(llvm::numbers::log2e);
  return isa<VectorType>(values.getType()) ? asColumn(values) : values;
}

Real AttentionBuilder::exp2(Value exponent) {
  return b.asReal(math::Exp2Op::create(b, exponent, arith::FastMathFlags::afn));
}

/// A finite reference keeps a row that has seen no key from giving NaN.
AttentionBuilder::Softmax AttentionBuilder::startSoftmax(Type statistics,
                                                         Type sum) {
  return {b.real(statistics, -FLT_MAX), b.real(statistics, 0), b.real(sum, 0)};
}

Value AttentionBuilder::finishSoftmax(const Softmax &softmax, Int heads) {
  Real total = b.asReal(softmax.total);
  if (Value sinks = operands.getSinks())
    total =
        total + exp2(b.asReal(loadPerHead(sinks, heads)) - softmax.reference);
  Value zero = b.real(softmax.total.getType(), 0);
  Value factor = b.select(
      arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, total, zero), zero,
      loadDescale(2) / (total * b.f32(attention.getWeightScale())));
  return b.convertFloat(b.asReal(softmax.sum) * factor,
                        getElementTypeOrSelf(attention.op.getOutput()));
}

void AttentionBuilder::write(Value tile, Value tokens, Value heads,
                             Value firstColumn) {
  auto scatter = [&](Value values, Value output) {
    ScatterOp::create(b, values, RowAccess(output, {tokens, heads, Value()}),
                      firstColumn);
  };
  ValueRange outputs = kernel.getOutputs();
  if (!attention.quantize)
    return scatter(tile, outputs.back());
  // Columns beyond the width are zeros, or copies of the last.
  Value x = formulas::widen(b, tile);
  Value scale =
      formulas::computeScale(b, attention.quantize,
                             reduceTile(b, vector::CombiningKind::MAXIMUMF,
                                        math::AbsFOp::create(b, x), /*dim=*/1));
  Value divisor = b.broadcastTogether({formulas::widen(b, scale), x}).front();
  scatter(formulas::quantize(b, attention.quantize, x, divisor),
          outputs.drop_back().back());
  scatter(scale, outputs.back());
}
