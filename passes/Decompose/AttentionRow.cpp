//===- AttentionRow.cpp - What attention computes for one query -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/AttentionRow.h"

#include "Decompose/CacheUpdate.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <limits>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;

Real formulas::getWeight(KernelBuilder &b, Value score, Value greatest) {
  return b.asReal(math::ExpOp::create(b, b.asReal(score) - greatest));
}

/// `max(x - y, 0)`, for signed `x` and a `y` that is not negative.
static Int subtractDownToZero(KernelBuilder &b, Int x, Int y) {
  return b.wrap(arith::MaxSIOp::create(b, x, y)) - y;
}

Softmax Softmax::start(KernelBuilder &b, Type type) {
  // From minus infinity, a score of minus infinity would give a NaN.
  return {b.real(type, std::numeric_limits<float>::lowest()), b.real(type, 0)};
}

Softmax::Step Softmax::add(KernelBuilder &b, Value score) {
  Value before = greatest;
  greatest = b.asReal(before).max(score);
  Step step = {getWeight(b, before, greatest), getWeight(b, score, greatest)};
  sum = step.decay.fma(sum, step.weight);
  return step;
}

/// An entry of an array of `i32` or `i64`, as an index.
static Int readIndex(KernelBuilder &b, Value array, ValueRange indices) {
  Value entry = isa<MemRefType>(array.getType())
                    ? Value(memref::LoadOp::create(b, array, indices))
                    : Value(tensor::ExtractOp::create(b, array, indices));
  return b.wrap(entry).toSigned(b.getIndexType());
}

static Int findSequence(KernelBuilder &b, Value starts, Int token) {
  IndexReader reader;
  return findSequences(b, reader, starts, token.to(b.getI64Type()))
      .to(b.getIndexType());
}

static Int findHorizon(KernelBuilder &b, PagedAttentionOp op, Int sequence,
                       Int token) {
  auto ofSequence = [&]() -> Value {
    Int end = readIndex(b, op.getStarts(), {sequence + 1})
                  .min(b.dim(op.getQuery(), 0));
    return subtractDownToZero(b, readIndex(b, op.getLengths(), {sequence}),
                              end - token - 1);
  };
  return b.wrap(b.choose(sequence < b.dim(op.getLengths(), 0), ofSequence,
                         [&]() -> Value { return b.index(0); }));
}

AttentionRow::AttentionRow(KernelBuilder &b, PagedAttentionOp op, Int token,
                           Int head)
    : b(b), op(op), head(head),
      sequence(findSequence(b, op.getStarts(), token)),
      horizon(findHorizon(b, op, sequence, token)), keys{b.index(0), horizon},
      scale(b.f32(op.getScale().convertToFloat())) {
  keys.end =
      horizon.min(b.dim(op.getTable(), 1) * op.getCaches()[0].shape.pageSize);
  if (std::optional<int64_t> window = op.getWindow())
    keys.begin = subtractDownToZero(b, horizon, b.index(*window));
  for (Value descale : op.getDescales().take_front(2))
    scale = scale * read(b, descale, {});
}

/// `condition ? body() : otherwise`.
static SmallVector<Value> guard(KernelBuilder &b, Value condition,
                                ValueRange otherwise,
                                function_ref<SmallVector<Value>()> body) {
  return scf::IfOp::create(
             b, condition,
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, body()); },
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, otherwise); })
      .getResults();
}

AttentionRow::Values
AttentionRow::ifSeen(Int index, ValueRange otherwise,
                     function_ref<Values(const Key &)> body) {
  int64_t pageSize = op.getCaches()[0].shape.pageSize;
  return guard(b, (index >= keys.begin) & (index < keys.end), otherwise, [&] {
    Int page = readIndex(b, op.getTable(), {sequence, index / pageSize});
    return guard(b, page < b.dim(op.getKeys(), 0), otherwise,
                 [&] { return body({index, page, index % pageSize}); });
  });
}

AttentionRow::Values
AttentionRow::forEachKey(ValueRange initial,
                         function_ref<Values(const Key &, ValueRange)> body) {
  return b.loop(keys.begin, keys.end, b.index(1), initial,
                [&](Int index, ValueRange carried) {
                  return ifSeen(index, carried, [&](const Key &key) {
                    return body(key, carried);
                  });
                });
}

AttentionRow::Values AttentionRow::locate(const CacheShape &shape,
                                          const Key &key, Int column) {
  return shape.getIndices(b, b.getLoc(), key.page, key.slot,
                          head / op.getGroupSize(), column);
}

Real AttentionRow::readCache(const Cache &cache, const Key &key, Int column) {
  Real element =
      b.asReal(read(b, cache.elements, locate(cache.shape, key, column)));
  if (!cache.scales)
    return element;
  return element * read(b, cache.scales,
                        locate(cache.scaleShape, key, column / cache.block));
}

Value AttentionRow::readHeads(Value array, Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return read(b, array, {head});
  return widen(
      b, vector::LoadOp::create(b, vector.clone(getElementTypeOrSelf(array)),
                                array, ValueRange{head}));
}

Value AttentionRow::getScore(const Key &key, Value dot) {
  Real score = scale * dot;
  if (std::optional<APFloat> softcap = op.getSoftcap()) {
    Real cap = b.f32(softcap->convertToFloat());
    score = cap * math::TanhOp::create(b, score / cap);
  }
  if (!op.getSlopes())
    return score;
  Value offset = widen(b, (key.index + 1 - horizon).to(b.getI64Type()));
  return score + b.asReal(offset) * readHeads(op.getSlopes(), dot.getType());
}

Real AttentionRow::getNormalizer(Softmax softmax) {
  Type type = softmax.sum.getType();
  Real total = b.asReal(softmax.sum);
  // If the sink's term overflows, the result is the zero that it should be.
  if (op.getSinks())
    total =
        total + getWeight(b, readHeads(op.getSinks(), type), softmax.greatest);
  Real descale = op.getDescales().empty()
                     ? b.f32(1)
                     : b.asReal(read(b, op.getDescales()[2], {}));
  Value zero = b.real(type, 0);
  Value seesNothing =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, softmax.sum, zero);
  return b.asReal(b.select(seesNothing, zero, descale / total));
}
