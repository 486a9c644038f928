//===- MatmulTiling.cpp - Which matmuls get a tile kernel, and its tile ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Tile/Matmul.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;

/// The most bytes of a row that one copy moves.
static constexpr int64_t kMaxDepthBytes = 128;

static Scaling getScaling(std::optional<ArrayRef<int64_t>> block,
                          MemRefType matrix) {
  if (!block)
    return {};
  auto normalize = [&](unsigned dim) {
    bool spans =
        !matrix.isDynamicDim(dim) && (*block)[dim] >= matrix.getDimSize(dim);
    return spans ? kWholeDimension : (*block)[dim];
  };
  return {true, normalize(0), normalize(1)};
}

Matmul::Matmul(ArrayRef<ScaledMatmulOp> ops, bool maySplit)
    : maySplit(maySplit) {
  for (ScaledMatmulOp op : ops)
    widths.push_back(cast<ShapedType>(op.getOutput().getType()).getDimSize(1));
  // A block that spans a narrower one has its scale in the first row too.
  ScaledMatmulOp op = ops[llvm::max_element(widths) - widths.begin()];
  lhs = getContiguousType(op.getLhs().getType());
  rhs = getContiguousType(op.getRhs().getType());
  if (op.getGroups()) {
    groups = rhs.getDimSize(0);
    rhs = MemRefType::Builder(rhs).setShape(rhs.getShape().drop_front());
  }
  result = getContiguousType(op.getOutput().getType());
  lhsScaling = getScaling(op.getLhsBlock(), lhs);
  rhsScaling = getScaling(op.getRhsBlock(), rhs);
}

int64_t Matmul::countTilesAcross(const MatmulTile &tile) const {
  return llvm::sum_of(llvm::map_range(widths, [&](int64_t width) {
    return llvm::divideCeilSigned(width, tile.getClusterColumns()) *
           tile.across;
  }));
}

MatmulTile MatmulTile::fromNumbers(ArrayRef<int64_t> numbers) {
  SmallVector<int64_t> all(numbers);
  all.resize(6, 1);
  return {all[0], all[1], all[2], all[3], all[4], all[5]};
}

SmallVector<int64_t> MatmulTile::getNumbers() const {
  SmallVector<int64_t> all = {rows, columns, depth, splits, down, across};
  all.truncate(down != 1 || across != 1 ? 6 : splits != 1 ? 4 : 3);
  return all;
}

int64_t Tiling::getMaxDepth() const {
  int64_t depth = kMaxDepthBytes / std::max(getElementBytes(matmul.lhs),
                                            getElementBytes(matmul.rhs));
  for (const Scaling &scaling : {matmul.lhsScaling, matmul.rhsScaling})
    if (scaling.changesAlongDepth())
      depth = std::gcd(depth, scaling.blockDepth);
  return depth;
}

Obstacle Tiling::checkBlocks(int64_t rows, int64_t depth) const {
  if (matmul.getDepth() == 0 || matmul.getColumns() == 0 || matmul.groups == 0)
    return "it is empty";
  if (matmul.groups &&
      !ShapedType::isStaticShape(
          {*matmul.groups, matmul.getColumns(), matmul.rhs.getDimSize(0)}))
    return "it has groups, but not a static number of them and of columns";
  if (getMaxDepth() < depth)
    return formatv("a block along K is not a multiple of {0}", depth);
  if (!matmul.lhsScaling.scalesRunsEvenly(rows))
    return formatv("the block along M is neither 1 nor a multiple of {0}",
                   rows);
  if (!matmul.rhsScaling.scalesRunsEvenly(kColumnStep))
    return formatv("the block along N is neither 1 nor a multiple of {0}",
                   kColumnStep);
  return std::nullopt;
}

Obstacle Tiling::checkTileInBlocks(const MatmulTile &tile,
                                   int64_t minDepth) const {
  if (!matmul.lhsScaling.scalesRunsEvenly(tile.rows))
    return formatv("{0} rows do not divide the block along M", tile.rows);
  if (tile.depth < minDepth || getMaxDepth() % tile.depth != 0)
    return formatv("expected a depth of at least {0} that divides {1}, got {2}",
                   minDepth, getMaxDepth(), tile.depth);
  return std::nullopt;
}

int64_t Tiling::getStripColumns(const MatmulTile &tile) const {
  const Scaling &scaling = matmul.rhsScaling;
  int64_t columns = getProductColumns(tile);
  bool isCut = scaling.blockRows > 1 && scaling.changesAlongDepth();
  return isCut ? std::gcd(columns, scaling.blockRows) : columns;
}

int64_t Tiling::getAddedColumns(const MatmulTile &tile) const {
  if (swapsOperands(tile))
    return getStripColumns(tile);
  return std::gcd(getStripColumns(tile),
                  llvm::bit_floor<uint32_t>(kAddedColumns / tile.splits));
}

MemRefType Tiling::getSharesType(const MatmulTile &tile) const {
  return MemRefType::get({ShapedType::kDynamic, swapsOperands(tile)
                                                    ? tile.rows
                                                    : getStripColumns(tile)},
                         Float32Type::get(matmul.lhs.getContext()));
}

std::unique_ptr<Tiling>
tile::chooseTiling(const Matmul &matmul, const Target &target, bool portable) {
  if (target.warpgroup && !portable)
    if (auto tiling = createHopperTiling(matmul, target);
        !tiling->findObstacle())
      return tiling;
  return createPortableTiling(matmul, target);
}

std::optional<MatmulTile> tile::getRequestedTile(ScaledMatmulOp op) {
  std::optional<ArrayRef<int64_t>> sizes = op.getTile();
  if (!sizes)
    return std::nullopt;
  return MatmulTile::fromNumbers(*sizes);
}
