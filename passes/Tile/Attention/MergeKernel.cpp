//===- MergeKernel.cpp - From the parts of a split attention to its result ===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A workgroup is one warp, and merges one row at a time, or a slice of its
// columns. The parts are merged in a fixed order, so the result does not depend
// on which finished first.
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/AttentionBuilder.h"
#include "Tile/PassDetail.h"
#include "Tile/TileMath.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Of many parts, a lane reads as many as these registers hold, if it has a
/// share of the whole row, or of a slice.
static constexpr int64_t kRowRegisters = 96, kSliceRegisters = 48;
/// A slice is read by 4 lanes, 16 bytes each, so the others read other parts.
static constexpr int64_t kSliceRun = 4, kSliceLanes = 4;

namespace {
class MergeKernel : public AttentionBuilder {
public:
  MergeKernel(KernelBuilder &b, const Attention &attention, TypeRange types,
              const MergeTile &tile)
      : AttentionBuilder(b, attention,
                         tile.hasManyParts ? "attention_merge_many"
                                           : "attention_merge",
                         types, attention.getOutputTypes(), /*warps=*/1,
                         b.getArrayAttr(tile.layout)),
        parts(extraInputs), tile(tile), atOnce(tile.layout.getShape()[0]),
        columns(tile.layout.getShape()[1]),
        id(narrow(gpu::BlockIdOp::create(b, gpu::Dimension::x))),
        column(widen(id % tile.slices) * columns) {
    id = id / tile.slices;
  }

  void build();

private:
  void mergeItem();
  /// Clears all but the `owned` tokens from `begin` on.
  void clearOtherTokens(Int begin, Int owned);
  /// The lists of the parts' references and of their totals, and their sums.
  SmallVector<Value> loadParts(Int head, Int row, Int first, Int end);
  /// Of the `loaded` parts, only the first `count` exist.
  Softmax addParts(const Softmax &before, ValueRange loaded, Int count);
  /// The sums of the parts from `first` to `end`, made into a row of the
  /// result.
  Value mergeRow(Int head, Int row, Int queryHead, Int first, Int end);
  void writeRow(Value row, Int token, Int head) {
    write(row, widen(token), widen(head), tile.slices == 1 ? Value() : column);
  }
  VectorType getRowType(Type element) {
    return VectorType::get({1, columns}, element);
  }

  AttentionParts parts;
  MergeTile tile;
  int64_t atOnce, columns;
  /// Its number among the workgroups of its slice, and that slice's first
  /// column.
  Int id, column;
};
} // namespace

SmallVector<Value> MergeKernel::loadParts(Int head, Int row, Int first,
                                          Int end) {
  SmallVector<Value> loaded;
  for (int64_t which : {0, 1})
    loaded.push_back(load(parts.statistics,
                          {b.index(which), widen(head), widen(row)},
                          (iota(atOnce) + first).min(end - 1)));
  // A view that ends with the parts gives zeros for any more.
  auto type = cast<MemRefType>(parts.sums.getType());
  auto sizes = getAsIndexOpFoldResult(b.getContext(), type.getShape());
  sizes[0] = Value(widen(end));
  Value view = memref::ReinterpretCastOp::create(
      b, type, parts.sums, b.getIndexAttr(0), sizes,
      getAsIndexOpFoldResult(b.getContext(), type.getStridesAndOffset().first));
  loaded.push_back(vector::TransferReadOp::create(
      b, VectorType::get({atOnce, columns}, b.getF32Type()), view,
      ValueRange{widen(first), widen(head), widen(row), column}, b.f32(0),
      AffineMap::getMultiDimMapWithTargets(4, {0, 3}, b.getContext()),
      ArrayRef<bool>{false, attention.width % columns == 0}));
  return loaded;
}

AttentionBuilder::Softmax MergeKernel::addParts(const Softmax &before,
                                                ValueRange loaded, Int count) {
  Real references = b.asReal(loaded[0]), totals = b.asReal(loaded[1]),
       sums = b.asReal(loaded[2]);
  auto combine = [&](vector::CombiningKind kind, Value list) {
    return b.asReal(vector::ReductionOp::create(b, kind, list));
  };
  Real reference =
      combine(vector::CombiningKind::MAXNUMF, references).max(before.reference);
  Real decay = exp2(b.asReal(before.reference) - reference);
  Value weights =
      b.select(iota(atOnce) < count, exp2(references - reference), b.f32(0));
  return {
      reference,
      decay.fma(before.total,
                combine(vector::CombiningKind::ADD, totals * weights)),
      decay.fma(before.sum, reduceTile(b, vector::CombiningKind::ADD,
                                       sums * asColumn(weights), /*dim=*/0))};
}

// Each step loads for the next. Within one, ptxas would wait for the first
// loads before it starts the last.
Value MergeKernel::mergeRow(Int head, Int row, Int queryHead, Int first,
                            Int end) {
  auto loadFrom = [&](Int part) { return loadParts(head, row, part, end); };
  auto carry = [](const Softmax &softmax, ValueRange loaded) {
    SmallVector<Value> all = {softmax.reference, softmax.total, softmax.sum};
    llvm::append_range(all, loaded);
    return all;
  };
  auto step = [&](Int part, ValueRange carried) {
    ValueRange loaded = carried.drop_front(3);
    Softmax softmax =
        addParts({carried[0], carried[1], carried[2]}, loaded, end - part);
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
    b.loop(id % stride, rows, b.i32(stride), [&](Int row) {
      Int queryHead = head * group + (firstRow + row) % group;
      writeRow(mergeRow(head, row, queryHead, first, first + count),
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
         narrow(gpu::GridDimOp::create(b, gpu::Dimension::x)) / tile.slices,
         [&](Int row) {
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

MergeTile tile::chooseMergeTile(const Attention &attention, bool hasManyParts) {
  // A quantisation needs the whole row for its scale.
  bool isSliced = hasManyParts && !attention.quantize;
  int64_t lanes = attention.target.warpSize,
          across = isSliced ? kSliceLanes : lanes;
  int64_t run =
      isSliced ? kSliceRun : llvm::divideCeilSigned(attention.width, lanes);
  int64_t registers = isSliced ? kSliceRegisters : kRowRegisters;
  int64_t own = hasManyParts ? registers / std::max(run, kSliceRun) : kFewParts;
  int64_t down = lanes / across;
  auto layout = LayoutAttr::get(attention.op.getContext(),
                                {{run, {0, 1}}, {own, {down, 0}}},
                                {{across, {0, run}}, {down, {1, 0}}}, {});
  return {hasManyParts, layout,
          llvm::divideCeilSigned(attention.width, across * run)};
}

KernelOp tile::buildMergeKernel(KernelBuilder &b, const Attention &attention,
                                const MergeTile &tile, TypeRange types) {
  MergeKernel builder(b, attention, types, tile);
  builder.build();
  return builder.getKernel();
}
