//===- DecomposeAttention.cpp - The meaning of paged_attention ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// On tensors, each step has a linalg op, J being the keys that a row of the
// table can hold:
//
//   scores[T, H, J]    minus infinity for a key that is not seen
//   greatest[T, H]     the greatest score
//   weights[T, H, J]   exp(score - greatest)
//   result[T, H, D]    the weighted sum of the values that are seen
//
// A slot that is not seen is never read, since a weight of 0 would not hide a
// NaN in it.
//
//===----------------------------------------------------------------------===//

#include "Decompose/DecomposeAttention.h"

#include "Decompose/AttentionRow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <limits>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;

/// Sets each element of `output` to `body` of its indices and its old value.
/// Returns the new tensor, or null for a memref.
static Value generate(KernelBuilder &b, Value output,
                      function_ref<Value(ArrayRef<Int>, Value)> body) {
  int64_t rank = cast<ShapedType>(output.getType()).getRank();
  SmallVector<Type> results;
  if (isa<TensorType>(output.getType()))
    results.push_back(output.getType());
  auto generic = linalg::GenericOp::create(
      b, results, ValueRange(), output, b.getMultiDimIdentityMap(rank),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location, ValueRange old) {
        OpBuilder::InsertionGuard guard(b);
        b.restoreInsertionPoint(nested.saveInsertionPoint());
        SmallVector<Int> indices;
        for (int64_t dim : llvm::seq(rank))
          indices.push_back(b.wrap(linalg::IndexOp::create(b, dim)));
        linalg::YieldOp::create(b, body(indices, old[0]));
      });
  return results.empty() ? Value() : generic.getResult(0);
}

namespace {

/// The steps of the formula, for the token and head that `at` begins with.
class PlainRow : public AttentionRow {
public:
  PlainRow(KernelBuilder &b, PagedAttentionOp op, ArrayRef<Int> at)
      : AttentionRow(b, op, at[0], at[1]), b(b), op(op), at(at) {}

  Value computeScore(const Key &key) {
    Cache keys = op.getCaches()[0];
    auto addTerm = [&](Int column, ValueRange sum) -> Values {
      Value query = read(b, op.getQuery(), {at[0], at[1], column});
      return {readCache(keys, key, column) * query + sum[0]};
    };
    return getScore(key, b.loop(b.index(0), b.index(keys.shape.width),
                                b.index(1), Value(b.f32(0)), addTerm)[0]);
  }

  Value findGreatest(function_ref<Value(const Key &)> scoreOf) {
    return forEachKey(Softmax::start(b, b.getF32Type()).greatest,
                      [&](const Key &key, ValueRange greatest) -> Values {
                        return {b.asReal(greatest[0]).max(scoreOf(key))};
                      })[0];
  }

  /// Column `at[2]` of the result.
  Value computeResult(Value greatest,
                      function_ref<Value(const Key &)> weightOf) {
    Value zero = b.f32(0);
    Values sums =
        forEachKey({zero, zero}, [&](const Key &key, ValueRange sum) -> Values {
          Real weight = b.asReal(weightOf(key));
          Real value = readCache(op.getCaches()[1], key, at[2]);
          return {weight + sum[0], weight * value + sum[1]};
        });
    Real result = getNormalizer({greatest, sums[0]}) * sums[1];
    return b.convertFloat(result, getElementTypeOrSelf(op.getOutput()));
  }

private:
  KernelBuilder &b;
  PagedAttentionOp op;
  ArrayRef<Int> at;
};

} // namespace

static Value attendOnTensors(KernelBuilder &b, PagedAttentionOp op) {
  Type f32 = b.getF32Type();
  auto createEmpty = [&](ValueRange sizes) -> Value {
    return tensor::EmptyOp::create(b, getAsOpFoldResult(sizes), f32);
  };
  Int tokens = b.dim(op.getQuery(), 0);
  Int heads = b.index(op.getHeads());
  Int keys = b.dim(op.getTable(), 1) * op.getCaches()[0].shape.pageSize;

  Value scores = generate(
      b, createEmpty({tokens, heads, keys}), [&](ArrayRef<Int> at, Value) {
        PlainRow row(b, op, at);
        Value unseen = b.real(f32, -std::numeric_limits<double>::infinity());
        return row.ifSeen(at[2], unseen, [&](const Key &key) {
          return PlainRow::Values{row.computeScore(key)};
        })[0];
      });
  Value greatest =
      generate(b, createEmpty({tokens, heads}), [&](ArrayRef<Int> at, Value) {
        return PlainRow(b, op, at).findGreatest([&](const Key &key) {
          return read(b, scores, {at[0], at[1], key.index});
        });
      });
  Value weights = generate(b, scores, [&](ArrayRef<Int> at, Value score) {
    return getWeight(b, score, read(b, greatest, {at[0], at[1]}));
  });

  RankedTensorType type = op.getResult().getType();
  Value output = tensor::EmptyOp::create(
      b, type, ValueRange{tokens}.take_front(type.getNumDynamicDims()));
  return generate(b, output, [&](ArrayRef<Int> at, Value) {
    return PlainRow(b, op, at).computeResult(
        read(b, greatest, {at[0], at[1]}), [&](const Key &key) {
          return read(b, weights, {at[0], at[1], key.index});
        });
  });
}

/// After bufferization there is no room for temporaries, so each element of
/// the result computes its own scores.
static void attendOnBuffers(KernelBuilder &b, PagedAttentionOp op) {
  generate(b, op.getBuffer(), [&](ArrayRef<Int> at, Value) {
    PlainRow row(b, op, at);
    Value greatest =
        row.findGreatest([&](const Key &key) { return row.computeScore(key); });
    return row.computeResult(greatest, [&](const Key &key) {
      return getWeight(b, row.computeScore(key), greatest);
    });
  });
}

LogicalResult mlir::sluice::decomposeAttention(PagedAttentionOp op,
                                               PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  if (op.getResult()) {
    rewriter.replaceOp(op, attendOnTensors(b, op));
    return success();
  }
  attendOnBuffers(b, op);
  rewriter.eraseOp(op);
  return success();
}
