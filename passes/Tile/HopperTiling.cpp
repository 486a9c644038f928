//===- HopperTiling.cpp - A matmul's tiles for TMA and wgmma --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/ChipModel.h"
#include "Tile/Matmul.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;

/// A lane holds a sum and a product of this many columns in 192 registers.
static constexpr int64_t kMaxSummedColumns = 192;

/// Those of an H100 SXM. A chip with others gets a slower tile, not a wrong
/// one.
static constexpr int64_t kUsualProcessors = 132;

namespace {
class HopperTiling final : public Tiling {
public:
  HopperTiling(const Matmul &matmul, const Target &target)
      : Tiling(matmul, target), matrix(*target.warpgroup) {}

  bool isPortable() const override { return false; }
  Obstacle findObstacle() const override;
  Obstacle checkTile(const MatmulTile &tile) const override;
  MatmulTile chooseTile() const override;

  LayoutAttr getLayout(const MatmulTile &tile) const override {
    return getProductLayout(matmul.lhs.getContext(), matrix, tile.rows,
                            tile.columns);
  }

  int64_t getProductColumns(const MatmulTile &tile) const override {
    bool fits = !matmul.sumsInRegisters() || tile.columns <= kMaxSummedColumns;
    return fits ? tile.columns : tile.columns / 2;
  }

private:
  int64_t getMinDepth() const {
    return matrix.depthBytes / getElementBytes(matmul.lhs);
  }
  bool scalesFitRegisters(const MatmulTile &tile) const;

  const WarpgroupInstruction &matrix;
};
} // namespace

Obstacle HopperTiling::findObstacle() const {
  if (!matrix.multiplies(matmul.lhs.getElementType(),
                         matmul.rhs.getElementType()))
    return "wgmma does not multiply these types";
  if (matmul.rhs.isDynamicDim(0) || matmul.result.isDynamicDim(1) ||
      !TensorMapOp::hasAlignedRows(matmul.lhs) ||
      !TensorMapOp::hasAlignedRows(matmul.rhs))
    return "TMA needs static N and K, and aligned rows";
  return checkBlocks(matrix.rows, getMinDepth());
}

Obstacle HopperTiling::checkTile(const MatmulTile &tile) const {
  if (tile.rows != matrix.rows && tile.rows != 2 * matrix.rows)
    return formatv("expected {0} or {1} rows, got {2}", matrix.rows,
                   2 * matrix.rows, tile.rows);
  if (tile.columns % kColumnStep != 0 || tile.columns > matrix.maxColumns)
    return formatv("expected a multiple of {0} columns up to {1}, got {2}",
                   kColumnStep, matrix.maxColumns, tile.columns);
  return checkTileInBlocks(tile, getMinDepth());
}

/// The warps that load scales have registers for four strips. The computing
/// warps have them for a scale per column only if the tile is narrow.
bool HopperTiling::scalesFitRegisters(const MatmulTile &tile) const {
  if (matmul.rhsScaling.blockRows == 1 && matmul.rhsScaling.changesAlongDepth())
    return tile.columns <= 128;
  return tile.columns / getStripColumns(tile) <= 4;
}

MatmulTile HopperTiling::chooseTile() const {
  int64_t rows = 2 * matrix.rows;
  bool fewRows =
      ShapedType::isStatic(matmul.getRows()) && matmul.getRows() <= matrix.rows;
  if (fewRows || !matmul.lhsScaling.scalesRunsEvenly(rows))
    rows = matrix.rows;

  // A tile costs its columns and, for its rows of the left operand, about this
  // many more.
  constexpr int64_t kOverhead = 24;
  auto cost = [&](int64_t columns) {
    int64_t tiles = matmul.countTilesAcross(columns);
    if (fewRows)
      tiles = llvm::divideCeilSigned(tiles, kUsualProcessors);
    return tiles * (columns + kOverhead);
  };
  // One row of tiles must be narrow to occupy all multiprocessors.
  int64_t step = fewRows ? kColumnStep : 64, best = step, depth = getMaxDepth();
  for (int64_t columns = 2 * step; columns <= matrix.maxColumns;
       columns += step)
    if (cost(columns) < cost(best) &&
        scalesFitRegisters({rows, columns, depth}) &&
        (columns <= kMaxSummedColumns || columns % 64 == 0))
      best = columns;
  return {rows, best, depth};
}

std::unique_ptr<Tiling> tile::createHopperTiling(const Matmul &matmul,
                                                 const Target &target) {
  return std::make_unique<HopperTiling>(matmul, target);
}
