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

/// The parts whose loads are under way together: few if an item has no more,
/// and else as many as a lane holds in these registers.
static constexpr int64_t kFewParts = 8, kManyParts = 32, kPartRegisters = 64;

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
  /// The list of the parts' references, that of their totals, and each's sum.
  SmallVector<Value> loadParts(Int head, Int row, Int first, Int last,
                               int64_t count);
  /// Of the `loaded` parts, only those up to `last` count.
  Softmax addParts(const Softmax &before, ValueRange loaded, Int last);
  /// The sums of the parts from `first` to `end`, made into a row of the
  /// result.
  Value mergeRow(Int head, Int row, Int queryHead, Int first, Int end,
                 int64_t atOnce);
  void writeRow(Value row, Int token, Int head) {
    write(row, widen(token), widen(head));
  }
  VectorType getRowType(Type element) {
    return VectorType::get({1, columns}, element);
  }

  AttentionParts parts;
  int64_t columns;
  Int id;
};
} // namespace

/// Reading the last part again, with no weight, is cheaper than a branch.
SmallVector<Value> MergeKernel::loadParts(Int head, Int row, Int first,
                                          Int last, int64_t count) {
  SmallVector<Value> loaded;
  for (int64_t which : {0, 1})
    loaded.push_back(load(parts.statistics,
                          {b.index(which), widen(head), widen(row)},
                          (iota(count) + first).min(last)));
  for (int64_t i : llvm::seq(count))
    loaded.push_back(vector::TransferReadOp::create(
        b, getRowType(b.getF32Type()), parts.sums,
        ValueRange{widen((first + i).min(last)), widen(head), widen(row),
                   b.index(0)},
        b.f32(0), ArrayRef<bool>{true, columns == attention.width}));
  return loaded;
}

AttentionBuilder::Softmax MergeKernel::addParts(const Softmax &before,
                                                ValueRange loaded, Int last) {
  auto combine = [&](vector::CombiningKind kind, Value list) {
    return b.asReal(vector::ReductionOp::create(b, kind, list));
  };
  Real references = b.asReal(loaded[0]), totals = b.asReal(loaded[1]);
  ValueRange sums = loaded.drop_front(2);
  Real reference =
      combine(vector::CombiningKind::MAXNUMF, references).max(before.reference);
  Real decay = exp2(b.asReal(before.reference) - reference);
  Value weights = b.select(last >= iota(std::ssize(sums)),
                           exp2(references - reference), b.f32(0));
  Real sum = decay * before.sum;
  for (int64_t i : llvm::seq(std::ssize(sums)))
    sum = b.asReal(sums[i]).fma(vector::ExtractOp::create(b, weights, i), sum);
  return {reference,
          decay.fma(before.total,
                    combine(vector::CombiningKind::ADD, totals * weights)),
          sum};
}

// Each step loads for the next. Within one, ptxas would wait for the first
// loads before it starts the last.
Value MergeKernel::mergeRow(Int head, Int row, Int queryHead, Int first,
                            Int end, int64_t atOnce) {
  auto loadFrom = [&](Int part) {
    return loadParts(head, row, part, end - 1, atOnce);
  };
  auto carry = [](const Softmax &softmax, ValueRange loaded) {
    SmallVector<Value> all = {softmax.reference, softmax.total, softmax.sum};
    llvm::append_range(all, loaded);
    return all;
  };
  auto step = [&](Int part, ValueRange carried) {
    ValueRange loaded = carried.drop_front(3);
    Softmax softmax =
        addParts({carried[0], carried[1], carried[2]}, loaded, end - 1 - part);
    auto next = scf::IfOp::create(
        b, part + atOnce < end,
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(b, loadFrom(part + atOnce));
        },
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, loaded); });
    return carry(softmax, next.getResults());
  };
  Softmax start = startSoftmax(b.getF32Type(), getRowType(b.getF32Type()));
  SmallVector<Value> all =
      b.loop(first, end, b.i32(atOnce), carry(start, loadFrom(first)), step);
  return finishSoftmax({all[0], all[1], all[2]}, queryHead);
}

void MergeKernel::mergeItem() {
  int64_t stride = getMergesPerItem(attention), group = attention.group;
  int64_t heads = attention.keys.shape.heads;
  Int head = id / stride % heads, item = id / stride / heads;
  Int capacity = b.dim(parts.records, 0) - 1;
  b.when(widen(item) < capacity, [&] {
    // As lists, the fields are loaded at once, and not each where it is needed.
    auto read = [&](Int number) {
      return load(parts.records, Value(widen(number)),
                  iota(AttentionParts::NumFields));
    };
    auto get = [&](Value record, int64_t field) {
      return b.wrap(vector::ExtractOp::create(b, record, field));
    };
    Value own = read(item), last = read(capacity);
    // A record beyond those that count holds anything.
    Int rows = b.wrap(b.select(item < get(last, 0),
                               get(own, AttentionParts::Rows), b.i32(0)));
    Int firstRow = get(own, AttentionParts::FirstRow);
    Int first = get(own, AttentionParts::FirstPart);
    Int count = get(own, AttentionParts::Parts);
    int64_t many = std::min(
        kManyParts, kPartRegisters * attention.target.warpSize / columns);
    b.loop(id % stride, rows, b.i32(stride), [&](Int row) {
      Int queryHead = head * group + (firstRow + row) % group;
      auto merge = [&](int64_t atOnce) {
        return mergeRow(head, row, queryHead, first, first + count, atOnce);
      };
      writeRow(b.choose(
                   count < kFewParts + 1, [&] { return merge(kFewParts); },
                   [&] { return merge(many); }),
               (firstRow + row) / group, queryHead);
    });
  });
}

void MergeKernel::clearOtherTokens(Int begin, Int owned) {
  int64_t heads = attention.op.getHeads();
  Int others = narrow(b.dim(operands.getQuery(), 0)) - owned;
  Value zeros =
      b.real(getRowType(getElementTypeOrSelf(attention.op.getOutput())), 0);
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
  int64_t run = llvm::divideCeilSigned(attention.width, lanes);
  auto layout = LayoutAttr::get(b.getContext(), Digit{run, {0, 1}},
                                Digit{lanes, {0, run}}, {});
  MergeKernel builder(b, attention, types, layout);
  builder.build();
  return builder.getKernel();
}
