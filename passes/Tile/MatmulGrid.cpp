//===- MatmulGrid.cpp - Which tile of a matmul a workgroup has ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/Formulas.h"
#include "Tile/MatmulBuilder.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Workgroups go down this many tiles before they move right, so that those
/// that run together share their operands in the L2 cache.
static constexpr int64_t kBandTiles = 16;

Int MatmulBuilder::countClustersDown() {
  Int rows = b.dim(siblings.front().output, 0);
  if (!groups)
    return rows.ceilDiv(tile.getClusterRows()).to(b.getI32Type());
  auto add = [&](Int, formulas::Span span, ValueRange count) {
    return SmallVector<Value>{
        (span.end - span.begin).ceilDiv(tile.getClusterRows()) + count[0]};
  };
  return b.wrap(formulas::forEachGroup(b, groups, rows.to(b.getI32Type()),
                                       Value(b.i32(0)), add)[0]);
}

/// Up to the end of each sibling.
SmallVector<Int> MatmulBuilder::countClustersAcross() {
  SmallVector<Int> ends;
  for (const Sibling &sibling : siblings)
    ends.push_back(b.dim(sibling.output, 1)
                       .ceilDiv(tile.getClusterColumns())
                       .to(b.getI32Type()) +
                   (ends.empty() ? b.i32(0) : ends.back()));
  return ends;
}

/// Of the groups that start at or before the tile, it is in the last.
void MatmulBuilder::findGroup(Int down) {
  auto visit = [&](Int number, formulas::Span span, ValueRange found) {
    Int before = b.wrap(found[0]);
    auto keep = [&](Value own, Value earlier) {
      return b.select(down >= before, own, earlier);
    };
    return SmallVector<Value>{
        before + (span.end - span.begin).ceilDiv(tile.getClusterRows()),
        keep(number.to(b.getI32Type()), found[1]),
        keep(span.begin + (down - before) * tile.getClusterRows(), found[2]),
        keep(span.end, found[3])};
  };
  SmallVector<Value> found = formulas::forEachGroup(
      b, groups, b.dim(siblings.front().output, 0).to(b.getI32Type()),
      SmallVector<Value>(4, b.i32(0)), visit);
  for (Value &number : found)
    number = b.wrap(number).to(b.getIndexType());
  std::tie(group, row, groupEnd) = std::tie(found[1], found[2], found[3]);
}

void MatmulBuilder::findTile(Int id, Int member, Int clustersDown,
                             ArrayRef<Int> ends) {
  int64_t band = kBandTiles / tile.down;
  Int bandSize = ends.back() * band;
  // With one band, nothing is left to divide by but constants.
  bool isOneBand =
      getConstantIntValue(Value(clustersDown)).value_or(INT64_MAX) <= band;
  Int bandStart = isOneBand ? b.i32(0) : id / bandSize * band;
  Int inBand = isOneBand ? id : id % bandSize;
  Int bandHeight = (clustersDown - bandStart).min(band);
  Int down = bandStart + inBand % bandHeight;
  if (groups)
    findGroup(down);
  else
    row = down.to(b.getIndexType()) * tile.getClusterRows();

  Int across = inBand / bandHeight;
  Value first = own = b.i32(0);
  for (auto [number, end] : llvm::enumerate(llvm::drop_end(ends))) {
    own = b.select(across < end, own, b.i32(static_cast<int64_t>(number) + 1));
    first = b.select(across < end, first, end);
  }
  column = (across - first).to(b.getIndexType()) * tile.getClusterColumns();
  // One of a pair may lie beyond the result. It still takes its turns to copy.
  if (tile.down > 1)
    row = member * tile.rows + row;
  if (tile.across > 1)
    column = member * tile.columns + column;
  rhs = choose(&Sibling::rhs);
  rhsScales = choose(&Sibling::rhsScale);
}

Value MatmulBuilder::choose(Value Sibling::*operand) {
  Value chosen = siblings.front().*operand;
  if (!chosen || siblings.size() == 1)
    return chosen;
  auto type = cast<MemRefType>(chosen.getType());
  auto forgetRows = [&](Value matrix) -> Value {
    return memref::CastOp::create(
        b,
        MemRefType::get({ShapedType::kDynamic, type.getDimSize(1)},
                        type.getElementType()),
        matrix);
  };
  chosen = forgetRows(chosen);
  for (size_t i = 1; i < siblings.size(); ++i) {
    Value isOwn = b.wrap(own).equals(i);
    chosen = arith::SelectOp::create(b, isOwn, forgetRows(siblings[i].*operand),
                                     chosen);
  }
  return chosen;
}
