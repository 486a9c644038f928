//===- GpuAttention.cpp - The plain GPU kernel of paged_attention ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A warp takes one token and head, and goes once over the keys that they see.
// Neighbouring lanes hold neighbouring columns of the query and of the sum.
//
//===----------------------------------------------------------------------===//

#include "Decompose/AttentionRow.h"
#include "Outline/GpuKernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;

namespace {

/// One of a lane's columns. Past the row's end, the last column stands in.
struct LaneColumn {
  Int index;
  Int exists;
  Value query;
};

} // namespace

/// A lane's share of the dot product of the query with a key.
static Value multiplyColumns(KernelBuilder &b, PagedAttentionOp op,
                             AttentionRow &row, ArrayRef<LaneColumn> columns,
                             const Key &key) {
  Value dot = b.f32(0);
  for (const LaneColumn &column : columns) {
    Real element = row.readCache(op.getCaches()[0], key, column.index);
    dot = b.select(column.exists, element.fma(column.query, dot), dot);
  }
  return dot;
}

void outline::emitGpuAttention(KernelBuilder &b, PagedAttentionOp op, Int token,
                               Int head, Int lane, int64_t warpSize) {
  AttentionRow::Cache values = op.getCaches()[1];
  int64_t width = values.shape.width;
  SmallVector<LaneColumn> columns;
  for (int64_t first = 0; first < width; first += warpSize) {
    Int index = (lane + first).min(width - 1);
    columns.push_back({index, lane + first < width,
                       read(b, op.getQuery(), {token, head, index})});
  }

  // The loop carries the softmax, then a sum for each column.
  AttentionRow row(b, op, token, head);
  auto addKey = [&](const Key &key, ValueRange before) {
    Value dot =
        sumOverWarp(b, multiplyColumns(b, op, row, columns, key), warpSize);
    Softmax softmax = {before[0], before[1]};
    Softmax::Step step = softmax.add(b, row.getScore(key, dot));
    SmallVector<Value> after = {softmax.greatest, softmax.sum};
    for (auto [column, sum] : llvm::zip_equal(columns, before.drop_front(2)))
      after.push_back(row.readCache(values, key, column.index)
                          .fma(step.weight, step.decay * sum));
    return after;
  };
  Softmax start = Softmax::start(b, b.getF32Type());
  SmallVector<Value> state = {start.greatest, start.sum};
  state.append(columns.size(), b.f32(0));
  state = row.forEachKey(state, addKey);

  Real normalizer = row.getNormalizer({state[0], state[1]});
  for (auto [column, sum] :
       llvm::zip_equal(columns, llvm::drop_begin(state, 2))) {
    Value result =
        b.convertFloat(normalizer * sum, getElementTypeOrSelf(op.getBuffer()));
    b.when(column.exists, [&] {
      memref::StoreOp::create(b, result, op.getBuffer(),
                              ValueRange{token, head, column.index});
    });
  }
}
