//===- CpuAttention.cpp - paged_attention on the CPU ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A task takes one token and up to 8 heads that share a head of the caches, and
// goes once over the keys that they see:
//
//   for each key:
//     take its dot product with each head       (vectors along the width)
//     update the heads' softmax                 (a vector across the heads)
//     add its value to each head's decayed sum  (vectors along the width)
//
// So a row of the caches is converted once for all of the task's heads.
//
//===----------------------------------------------------------------------===//

#include "Decompose/AttentionRow.h"
#include "Outline/CpuKernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;
using namespace mlir::sluice::outline;

/// The most that divide a group evenly and fit in a vector.
static int64_t countHeadsPerTask(PagedAttentionOp op) {
  int64_t heads = kCpuLanes;
  while (op.getGroupSize() % heads != 0)
    --heads;
  return heads;
}

/// Whether each aligned run of `lanes` columns is consecutive in memory.
static bool hasRuns(const CacheShape &shape, int64_t lanes) {
  if (shape.layout == CacheLayout::ShuffledK)
    return shape.x % lanes == 0;
  return shape.layout != CacheLayout::ShuffledV;
}

namespace {

class AttentionTask {
public:
  AttentionTask(KernelBuilder &b, PagedAttentionOp op, Int token, Int head)
      : b(b), op(op), token(token), head(head), row(b, op, token, head),
        heads(countHeadsPerTask(op)), width(op.getCaches()[0].shape.width),
        lanes(std::gcd(width, kCpuLanes)),
        runType(VectorType::get(lanes, b.getF32Type())),
        headsType(VectorType::get(heads, b.getF32Type())), queries(allocate()),
        sums(allocate()) {}

  void emit() {
    forEachRun([&](Int column) {
      for (int64_t i : llvm::seq(heads)) {
        store(readVector(b, runType, op.getQuery(), {token, head + i, column}),
              queries, i, column);
        store(b.real(runType, 0), sums, i, column);
      }
    });
    Softmax start = Softmax::start(b, headsType);
    Values end = row.forEachKey(
        {start.greatest, start.sum}, [&](const Key &key, ValueRange state) {
          Softmax softmax = {state[0], state[1]};
          addValue(key, softmax.add(b, row.getScore(key, multiply(key))));
          return Values{softmax.greatest, softmax.sum};
        });
    storeResult(row.getNormalizer({end[0], end[1]}));
  }

private:
  using Values = SmallVector<Value>;

  Value allocate() {
    auto type = MemRefType::get({heads, width}, b.getF32Type());
    return memref::AllocaOp::create(b, type, b.getI64IntegerAttr(64));
  }

  void forEachRun(function_ref<void(Int)> body) {
    b.loop(b.index(0), b.index(width), b.index(lanes), body);
  }

  Value load(Value panel, int64_t i, Int column) {
    return readVector(b, runType, panel, {b.index(i), column});
  }

  void store(Value run, Value panel, int64_t i, Int column) {
    vector::StoreOp::create(b, run, panel, ValueRange{b.index(i), column});
  }

  Real pick(Value perHead, int64_t i) {
    return b.asReal(vector::ExtractOp::create(b, perHead, i));
  }

  /// A run of `array`, whose column `c` lies at `locate(c)`, as `f32`.
  Value gather(Value array, Int first, function_ref<Values(Int)> locate) {
    Values elements;
    for (int64_t lane : llvm::seq(lanes))
      elements.push_back(
          memref::LoadOp::create(b, array, locate(first + lane)));
    return widen(b,
                 vector::FromElementsOp::create(
                     b, runType.clone(getElementTypeOrSelf(array)), elements));
  }

  Value readRun(const AttentionRow::Cache &cache, const Key &key, Int first) {
    auto inCache = [&](Int column) {
      return row.locate(cache.shape, key, column);
    };
    Value run = hasRuns(cache.shape, lanes)
                    ? readVector(b, runType, cache.elements, inCache(first))
                    : gather(cache.elements, first, inCache);
    if (!cache.scales)
      return run;
    auto inScales = [&](Int column) {
      return row.locate(cache.scaleShape, key, column / cache.block);
    };
    return b.asReal(run) * (cache.block % lanes == 0
                                ? read(b, cache.scales, inScales(first))
                                : gather(cache.scales, first, inScales));
  }

  /// The dot product of each head's query with a key.
  Value multiply(const Key &key) {
    auto addRun = [&](Int column, ValueRange partial) {
      Value run = readRun(op.getCaches()[0], key, column);
      Values next;
      for (int64_t i : llvm::seq(heads))
        next.push_back(b.asReal(run).fma(load(queries, i, column), partial[i]));
      return next;
    };
    Values dots = b.loop(b.index(0), b.index(width), b.index(lanes),
                         Values(heads, b.real(runType, 0)), addRun);
    for (Value &dot : dots)
      dot = vector::ReductionOp::create(b, vector::CombiningKind::ADD, dot,
                                        arith::FastMathFlags::reassoc);
    return vector::FromElementsOp::create(b, headsType, dots);
  }

  void addValue(const Key &key, Softmax::Step step) {
    forEachRun([&](Int column) {
      Value run = readRun(op.getCaches()[1], key, column);
      for (int64_t i : llvm::seq(heads)) {
        Real kept = pick(step.decay, i) * load(sums, i, column);
        store(pick(step.weight, i).fma(run, kept), sums, i, column);
      }
    });
  }

  void storeResult(Value normalizers) {
    Type elements = getElementTypeOrSelf(op.getBuffer());
    forEachRun([&](Int column) {
      for (int64_t i : llvm::seq(heads)) {
        Real run = pick(normalizers, i) * load(sums, i, column);
        vector::StoreOp::create(b, b.convertFloat(run, elements),
                                op.getBuffer(),
                                ValueRange{token, head + i, column});
      }
    });
  }

  KernelBuilder &b;
  PagedAttentionOp op;
  Int token;
  Int head;
  AttentionRow row;
  int64_t heads;
  int64_t width;
  int64_t lanes;
  VectorType runType;
  VectorType headsType;
  /// `[heads, width]` of `f32`, on the stack.
  Value queries;
  Value sums;
};

} // namespace

void outline::emitCpuAttention(KernelBuilder &b, PagedAttentionOp op) {
  Int tokens = b.dim(op.getQuery(), 0);
  int64_t heads = countHeadsPerTask(op);
  // Neighbouring tasks mostly read the same keys.
  forEachTask(b, tokens * (op.getHeads() / heads), [&](Int task) {
    Int token = task % tokens;
    AttentionTask(b, op, token, task / tokens * heads).emit();
  });
}
