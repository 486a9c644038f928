//===- MergeKernel.cpp - From the parts of a split attention to its result ===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A workgroup is one warp, and merges one row at a time. The parts are merged
// in a fixed order, so the result does not depend on which finished first.
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/AttentionBuilder.h"
#include "Tile/PassDetail.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The parts whose loads are under way together.
static constexpr int64_t kPartsAtOnce = 16;

namespace {
class MergeKernel : public AttentionBuilder {
public:
  MergeKernel(KernelBuilder &b, const Attention &attention, TypeRange types,
              LayoutAttr layout)
      : AttentionBuilder(b, attention, "attention_merge", types,
                         attention.getOutputTypes(), /*warps=*/1,
                         b.getArrayAttr(layout)),
        parts(extraInputs), columns(layout.getShape()[1]),
        id(narrow(gpu::BlockIdOp::create(b, gpu::Dimension::x))) {}

  void build();

private:
  void mergeItem();
  /// Clears all but the `owned` tokens from `begin` on.
  void clearOtherTokens(Int begin, Int owned);
  Softmax addParts(const Softmax &before, Int head, Int row, Int first,
                   Int last);
  void writeRow(Value list, Int token, Int head);

  AttentionParts parts;
  int64_t columns;
  Int id;
};
} // namespace

void MergeKernel::writeRow(Value list, Int token, Int head) {
  Value row = asRow(list), index = widen(token);
  write(row, index, widen(head));
}

/// Reading the last part again, with no weight, is cheaper than a branch.
AttentionBuilder::Softmax MergeKernel::addParts(const Softmax &before, Int head,
                                                Int row, Int first, Int last) {
  Int numbers = iota(kPartsAtOnce) + first;
  auto loadStatistic = [&](int64_t which) {
    return b.asReal(load(parts.statistics,
                         {b.index(which), widen(head), widen(row)},
                         numbers.min(last)));
  };
  auto combine = [&](vector::CombiningKind kind, Value list) {
    return b.asReal(vector::ReductionOp::create(b, kind, list));
  };
  Real references = loadStatistic(0), totals = loadStatistic(1);
  Int column = iota(columns).min(attention.width - 1);
  auto sums = llvm::map_to_vector(llvm::seq(kPartsAtOnce), [&](int64_t i) {
    return b.asReal(
        load(parts.sums,
             {widen((first + i).min(last)), widen(head), widen(row)}, column));
  });

  Real reference =
      combine(vector::CombiningKind::MAXNUMF, references).max(before.reference);
  Real decay = exp2(b.asReal(before.reference) - reference);
  Value weights =
      b.select(last >= numbers, exp2(references - reference), b.f32(0));
  Real sum = decay * before.sum;
  for (int64_t i = 0; i < kPartsAtOnce; ++i)
    sum = sums[i].fma(vector::ExtractOp::create(b, weights, i), sum);
  return {reference,
          decay.fma(before.total,
                    combine(vector::CombiningKind::ADD, totals * weights)),
          sum};
}

void MergeKernel::mergeItem() {
  int64_t stride = getMergesPerItem(attention), group = attention.group;
  int64_t heads = attention.keys.shape.heads;
  Int head = id / stride % heads, item = id / stride / heads;
  Int capacity = b.dim(parts.records, 0) - 1;
  b.when(widen(item) < capacity, [&] {
    auto read = [&](Int record, int64_t field) {
      return b.wrap(load(parts.records, Value(widen(record)), b.i32(field)));
    };
    // A record beyond the items holds anything.
    Int rows = b.wrap(b.select(item < read(capacity, 0),
                               read(item, AttentionParts::Rows), b.i32(0)));
    Int firstRow = read(item, AttentionParts::FirstRow);
    Int first = read(item, AttentionParts::FirstPart);
    Int end = read(item, AttentionParts::Parts) + first;
    b.loop(id % stride, rows, b.i32(stride), [&](Int row) {
      Softmax start = startSoftmax(b.getF32Type(),
                                   VectorType::get(columns, b.getF32Type()));
      SmallVector<Value> all =
          b.loop(first, end, b.i32(kPartsAtOnce),
                 {start.reference, start.total, start.sum},
                 [&](Int part, ValueRange carried) -> SmallVector<Value> {
                   Softmax next = addParts({carried[0], carried[1], carried[2]},
                                           head, row, part, end - 1);
                   return {next.reference, next.total, next.sum};
                 });
      Int queryHead = head * group + (firstRow + row) % group;
      writeRow(finishSoftmax({all[0], all[1], all[2]}, queryHead),
               (firstRow + row) / group, queryHead);
    });
  });
}

void MergeKernel::clearOtherTokens(Int begin, Int owned) {
  int64_t heads = attention.op.getHeads();
  Int others = narrow(b.dim(operands.getQuery(), 0)) - owned;
  Value zeros = b.real(
      VectorType::get(columns, getElementTypeOrSelf(attention.op.getOutput())),
      0);
  b.loop(id, others * heads,
         narrow(gpu::GridDimOp::create(b, gpu::Dimension::x)), [&](Int row) {
           Int token = row / heads;
           writeRow(zeros,
                    b.wrap(b.select(token < begin, token, token + owned)),
                    row % heads);
         });
}

void MergeKernel::build() {
  kernel.setPortable(true);
  Int begin = loadStart(b.i32(0));
  Int owned = loadStart(b.dim(operands.getLengths(), 0)).max(begin) - begin;
  mergeItem();
  clearOtherTokens(begin, owned);
}

KernelOp tile::buildMergeKernel(KernelBuilder &b, const Attention &attention,
                                TypeRange types) {
  int64_t lanes = attention.target.warpSize;
  auto layout = LayoutAttr::get(
      b.getContext(),
      Digit{llvm::divideCeilSigned(attention.width, lanes), {0, lanes}},
      Digit{lanes, {0, 1}}, {});
  MergeKernel builder(b, attention, types, layout);
  builder.build();
  return builder.getKernel();
}
