//===- KeyLoop.cpp - Attention of one tile of rows over a range of keys ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//   q = wait(copy(queries))
//   for each step through the keys:
//     k, v = wait(copy(keys in their pages), copy(values in their pages))
//     scores = mma(q, k), or -inf where unseen
//     reference = max(reference, max of scores)
//     weights = exp2(scores - reference)
//     total = total * decay + sum of weights
//     sum = sum * decay + mma(weights, v)
//
// where `decay` makes up for the change of the reference. A key that no row
// sees is not copied, so that what its slot holds cannot matter.
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/KeyLoop.h"
#include "Tile/CacheRows.h"
#include "Tile/PassDetail.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::numbers::log2e;

/// No sequence has more keys, so sums of positions do not overflow.
static constexpr int64_t kMaxLength = 1 << 30;
/// A greater cap bends no score that leaves a digit to the others.
static constexpr double kMaxSoftcap = 1e18;

KeyLoop::KeyLoop(KernelBuilder &b, const Attention &attention,
                 const AttentionTile &tile, bool isShort, TypeRange outputs)
    : AttentionBuilder(
          b, attention, isShort ? "attention_short" : "attention_long",
          b.getI32Type(), outputs, tile.warps, attention.getLayouts(tile)),
      tile(tile), isShort(isShort),
      head(narrow(gpu::BlockIdOp::create(b, gpu::Dimension::x))),
      workgroup(head / attention.keys.shape.heads) {
  // The heads that share pages run side by side.
  head = head % attention.keys.shape.heads;
  if (attention.op.getWindow().value_or(kMaxLength) < kMaxLength)
    window = attention.op.getWindow();
  factor = b.f32(attention.op.getScale().convertToFloat()) * loadDescale(0) *
           loadDescale(1);
}

KeyLoop::Sequence KeyLoop::loadSequence(Int number, Value wanted) {
  Int start = loadStart(number, wanted), end = loadStart(number + 1, wanted);
  Int length = b.wrap(load(operands.getLengths(), {}, number, wanted));
  return {number, start, end.max(start) - start,
          narrow(length.clamp(0, kMaxLength))};
}

KeyLoop::Item KeyLoop::getItem(const Sequence &sequence, Int firstRow,
                               Int::Operand rows) {
  Int count = (sequence.tokens * attention.group - firstRow).min(rows);
  Int past = sequence.length - sequence.tokens;
  Int first = past + firstRow / attention.group;
  Int last = past + (firstRow + count - 1) / attention.group;
  Int capacity =
      narrow((b.dim(operands.getTable(), 1) * attention.keys.shape.pageSize)
                 .min(kMaxLength));
  Int end = (last + 1).clamp(0, capacity);
  Int begin = window ? (first - (*window - 1)).clamp(0, end) : end * 0;
  return {sequence, firstRow, count, first, last, begin, end};
}

Int KeyLoop::getTokens(const Item &item) {
  Int row = iota(tile.rows);
  Int token = (row + item.firstRow) / attention.group + item.sequence.start;
  return b.wrap(b.select(row < item.rows, token, b.i32(-1)));
}

Int KeyLoop::getHeads(const Item &item) {
  return (iota(tile.rows) + item.firstRow) % attention.group +
         head * attention.group;
}

Int KeyLoop::loadPages(const Item &item, Int keys, Value wanted) {
  return b.wrap(load(operands.getTable(), Value(widen(item.sequence.number)),
                     keys / attention.keys.shape.pageSize, wanted));
}

Value KeyLoop::copyRows(Value array, const CacheShape &shape, Int pages,
                        Int keys, int64_t columns) {
  Int slots = keys % shape.pageSize;
  RowAccess rows = locateRows(array, shape, pages, slots, widen(head));
  auto type =
      VectorType::get({tile.keys, columns}, getElementTypeOrSelf(array));
  return CopyOp::create(b, PendingType::get(type), rows, isShort);
}

std::array<KeyLoop::CacheTiles, 2> KeyLoop::copyCaches(const Item &item,
                                                       Int first, Int pages) {
  Int keys = iota(tile.keys) + first;
  SmallVector<Value> copies = {copyRows(operands.getKeys(),
                                        attention.keys.shape, pages, keys,
                                        attention.getKeyColumns())};
  const CacheShape &shape = attention.values.shape;
  if (shape.layout == CacheLayout::ShuffledV) {
    // Its runs of keys are what the product takes, so they are copied whole.
    Int runs = iota(tile.keys / shape.x) * shape.x + first;
    Int wanted = (runs < item.endKey) & (runs + (shape.x - 1) >= item.beginKey);
    Value array = operands.getValues();
    auto type = VectorType::get(
        {tile.keys / shape.x, attention.getValueColumns() * shape.x},
        getElementTypeOrSelf(array));
    copies.push_back(CopyOp::create(
        b, PendingType::get(type),
        RowAccess(array, {loadPages(item, runs, wanted), widen(head),
                          runs % shape.pageSize / shape.x, Value(), Value()}),
        isShort));
  } else {
    copies.push_back(copyRows(operands.getValues(), shape, pages, keys,
                              attention.getValueColumns()));
  }
  for (auto [scales, cache] :
       llvm::zip(operands.getScales(), attention.op.getCaches()))
    copies.push_back(copyRows(scales, cache.scaleShape, pages, keys,
                              attention.getScaleColumns(cache)));

  SmallVector<Value> tiles(WaitTilesOp::create(b, copies).getTiles());
  tiles.resize(4);
  return {{{tiles[0], tiles[2]}, {tiles[1], tiles[3]}}};
}

static IntegerAttr getBlock(Builder &b, const PagedAttentionOp::Cache &cache) {
  // A block that is wider than any row changes nothing.
  return cache.scales ? b.getI64IntegerAttr(std::min<int64_t>(cache.block, 256))
                      : nullptr;
}

Real KeyLoop::score(const Queries &queries, const CacheTiles &keys, Int first) {
  Real scores = b.asReal(MmaOp::create(
      b, queries.tile, keys.elements, /*accumulator=*/Value(), keys.scales,
      /*depths=*/{}, /*depth_major=*/nullptr, getBlock(b, attention.keys)));
  if (std::optional<APFloat> softcap = attention.op.getSoftcap()) {
    double cap = std::min<double>(softcap->convertToFloat(), kMaxSoftcap);
    Value bent =
        math::TanhOp::create(b, scores * (b.asReal(factor) / b.f32(cap)));
    scores = b.f32(cap * log2e) * bent;
  } else {
    // Fused into the exponent, this would leave its rounding error there, and
    // the weight of a huge score could overflow.
    scores = scores * (b.asReal(factor) * b.f32(log2e));
  }
  if (!queries.slopes)
    return scores;
  auto toFloat = [&](Value tile) {
    auto type = cast<VectorType>(tile.getType()).clone(b.getF32Type());
    return b.asReal(arith::SIToFPOp::create(b, type, tile));
  };
  Real distances =
      toFloat(first - queries.positions) + toFloat(asRow(iota(tile.keys)));
  return distances.fma(queries.slopes, scores);
}

Value KeyLoop::hideUnseen(Value scores, const Item &item,
                          const Queries &queries, Int first, Int pages) {
  Type i64 = b.getI64Type();
  Int isAbsent = pages.toSigned(i64) >= b.dim(operands.getKeys(), 0).to(i64);
  Int hidesAny = b.wrap(vector::ReductionOp::create(
                     b, vector::CombiningKind::OR, isAbsent)) |
                 item.firstPosition.isSignedBelow(first + (tile.keys - 1));
  if (window)
    hidesAny =
        hidesAny | first.isSignedBelow(item.lastPosition - (*window - 1));

  auto hide = [&]() -> Value {
    Int keys = b.wrap(asRow(
        b.select(isAbsent, b.i32(llvm::maxIntN(32)), iota(tile.keys) + first)));
    Int positions = b.wrap(queries.positions);
    Int isHidden = positions.isSignedBelow(keys);
    if (window)
      isHidden = isHidden | keys.isSignedBelow(positions - (*window - 1));
    return b.select(isHidden, b.f32(-INFINITY), scores);
  };
  return b.choose(hidesAny, hide, [&] { return scores; });
}

void KeyLoop::writeResult(const Item &item, const Softmax &softmax) {
  Int heads = getHeads(item);
  Value result = finishSoftmax(softmax, heads);
  write(result, getTokens(item), heads);
}

KeyLoop::Softmax KeyLoop::step(const Item &item, const Queries &queries,
                               Int first, const Softmax &before) {
  Int keys = iota(tile.keys) + first;
  Int pages =
      loadPages(item, keys, keys - item.beginKey < item.endKey - item.beginKey);
  auto [keyTiles, valueTiles] = copyCaches(item, first, pages);
  Real scores = b.asReal(
      hideUnseen(score(queries, keyTiles, first), item, queries, first, pages));

  auto combineRows = [&](vector::CombiningKind kind, Value values) {
    return b.asReal(ReduceOp::create(b, getTileType(1), kind, values));
  };
  Real reference =
      combineRows(vector::CombiningKind::MAXNUMF, scores).max(before.reference);
  Real decay = exp2(b.asReal(before.reference) - reference);
  Real weights = exp2(scores - reference);
  Real total =
      decay.fma(before.total, combineRows(vector::CombiningKind::ADD, weights));

  const CacheShape &shape = attention.values.shape;
  bool hasRuns = shape.layout == CacheLayout::ShuffledV;
  SmallVector<Value> depths;
  if (hasRuns)
    depths = {item.beginKey - first, item.endKey - first};
  Value sum =
      MmaOp::create(b,
                    b.convertFloat(weights * b.f32(attention.getWeightScale()),
                                   attention.getProbabilityType()),
                    valueTiles.elements, decay * before.sum, valueTiles.scales,
                    depths, b.getI64IntegerAttr(hasRuns ? shape.x : 1),
                    getBlock(b, attention.values));
  return {reference, total, sum};
}

KeyLoop::Softmax KeyLoop::attend(const Item &item, Int begin, Int end) {
  Int heads = getHeads(item);
  auto type =
      VectorType::get({tile.rows, attention.getKeyColumns()}, attention.query);
  Value copy = CopyOp::create(
      b, PendingType::get(type),
      RowAccess(operands.getQuery(), {getTokens(item), heads, Value()}));
  Int past = item.sequence.length - item.sequence.tokens;
  Queries queries = {
      Value(),
      asColumn((iota(tile.rows) + item.firstRow) / attention.group + past),
      operands.getSlopes() ? loadPerHead(operands.getSlopes(), heads)
                           : Value()};

  Softmax start =
      startSoftmax(getTileType(1), getTileType(attention.getValueColumns()));
  begin = begin.max(item.beginKey / tile.keys);
  end = end.min(item.endKey.ceilDiv(tile.keys));
  Int one = b.i32(1);
  // Right before the loop, so that its first copies can start ahead of this.
  queries.tile = WaitTilesOp::create(b, copy).getResult(0);
  SmallVector<Value> results =
      b.loop(begin, end, one, {start.reference, start.total, start.sum},
             [&](Int number, ValueRange carried) -> SmallVector<Value> {
               Softmax next = step(item, queries, number * tile.keys,
                                   {carried[0], carried[1], carried[2]});
               return {next.reference, next.total, next.sum};
             });
  return {results[0], results[1], results[2]};
}
