//===- Sources.cpp - Where in global memory a tile's pieces are -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Portable/PortableLanes.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

namespace {
class BlockSource final : public CopySource {
public:
  BlockSource(SharedShape shape, Value first, Int stride, Int rows,
              Int rowBytes)
      : CopySource(shape), first(first), stride(stride), rows(rows),
        rowBytes(rowBytes) {}

  Piece find(Int row, int64_t, int64_t down, Int byte) override {
    Type i64 = stride.getType();
    Int rowsLeft = (rows - row.min(rows)) * (byte < rowBytes).to(row.getType());
    return {.tile = first,
            .commonOffset = stride * down,
            .ownOffset = row.to(i64) * stride + byte.to(i64),
            .inBounds = rowsLeft >= down + 1};
  }

private:
  Value first;
  /// The bytes from one row to the next, as an `i64`.
  Int stride;
  /// The tile's rows, and the bytes of each, that lie inside the matrix.
  Int rows, rowBytes;
};
} // namespace

class PortableLanes::RowSource final : public CopySource {
public:
  RowSource(SharedShape shape, PortableLanes &lanes, FillOp fill)
      : CopySource(shape), lanes(lanes), access(fill.getAccess()),
        start(lanes.getStart(access.memory)),
        offsets(lanes.locateRows(fill, access, shape.tile.getDimSize(0))) {}

  Piece find(Int row, int64_t span, int64_t down, Int byte) override {
    // All the rounds that lie within fewer rows than the tile's start alike.
    bool isRegular = span < shape.tile.getDimSize(0);
    Value &offset = fetched[{isRegular ? Value() : row, down}];
    if (!offset)
      offset = lanes.fetch(offsets, row + down, down, down + span - 1);
    Int column = byte / getElementBytes(shape.tile);
    Int inBounds = lanes.b.wrap(offset).isSignedBelow(0).equals(0);
    if (shape.tile != shape.panel ||
        access.getWidth() < shape.tile.getDimSize(1))
      inBounds = inBounds & (column < access.getWidth());
    return {.tile = start,
            .commonOffset = lanes.b.constant(offset.getType(), 0),
            .ownOffset = lanes.locateColumn(access, column) + offset,
            .inBounds = inBounds};
  }

private:
  PortableLanes &lanes;
  RowAccess access;
  Value start;
  SmallVector<Value> offsets;
  DenseMap<std::pair<Value, int64_t>, Value> fetched;
};

std::unique_ptr<CopySource> PortableLanes::getSource(FillOp fill) {
  VectorType tile = fill.getQueue().getType().getTile();
  SharedShape shape(tile, usesWgmma);
  if (fill.gathers())
    return std::make_unique<RowSource>(shape, *this, fill);

  Value matrix = mapping.lookup(Value(fill.getSource()));
  Type i64 = b.getI64Type();
  // A position has 31 bits, so a size that has no more spares 64-bit
  // arithmetic. One that is beyond them, after a loop's last step, is merely
  // another place.
  auto locate = [&](unsigned dim, Value position) {
    bool isSmall = llvm::isUInt<31>(fill.getSource().getType().getDimSize(dim));
    Type type = isSmall ? b.getI32Type() : i64;
    Int first = b.wrap(mapping.lookup(position)).to(type);
    return std::pair(first.to(i64), countInside(b.dim(matrix, dim).to(type),
                                                first, tile.getDimSize(dim)));
  };
  auto [row, rows] = locate(0, fill.getRow());
  auto [column, columns] = locate(1, fill.getColumn());
  int64_t bytes = getElementBytes(tile);
  Int stride = (b.dim(matrix, 1) * bytes).to(i64);
  Value first = advance(b, advance(b, getStart(fill.getSource()), row * stride),
                        column * bytes);
  return std::make_unique<BlockSource>(shape, first, stride, rows,
                                       columns * bytes);
}
