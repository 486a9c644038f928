//===- MatmulTiling.cpp - Which matmuls get a tile kernel, and its tile ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Matmul.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;

/// The most bytes of a row that one copy moves.
static constexpr int64_t kMaxDepthBytes = 128;
/// Columns that share a scale are stored together, 16 at the least.
static constexpr int64_t kColumnStep = 16;
/// A lane holds a sum and a product of this many columns in 192 registers.
static constexpr int64_t kMaxSummedColumns = 192;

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

Matmul::Matmul(ScaledMatmulOp op)
    : lhs(cast<MemRefType>(op.getLhs().getType())),
      rhs(cast<MemRefType>(op.getRhs().getType())),
      result(cast<MemRefType>(op.getOutput().getType())),
      lhsScaling(getScaling(op.getLhsBlock(), lhs)),
      rhsScaling(getScaling(op.getRhsBlock(), rhs)) {}

/// The deepest step that lies within one block of each operand.
static int64_t getMaxDepth(const Matmul &matmul) {
  int64_t depth = kMaxDepthBytes / getElementBytes(matmul.lhs);
  for (const Scaling &scaling : {matmul.lhsScaling, matmul.rhsScaling})
    if (scaling.changesAlongDepth())
      depth = std::gcd(depth, scaling.blockDepth);
  return depth;
}

/// Whether each run of `count` rows has one scale, or one for each row.
static bool scalesRunsEvenly(const Scaling &scaling, int64_t count) {
  return scaling.blockRows == kWholeDimension || scaling.blockRows == 1 ||
         scaling.blockRows % count == 0;
}

std::optional<std::string> tile::findObstacle(const Matmul &matmul,
                                              const Target &target) {
  const WarpgroupInstruction &matrix = *target.warpgroup;
  Type lhs = matmul.lhs.getElementType(), rhs = matmul.rhs.getElementType();
  if (!matrix.multiplies(lhs, rhs))
    return formatv("{0} has no tuned product of {1} and {2}", target.chip, lhs,
                   rhs);
  if (!matmul.rhs.hasStaticShape() || matmul.lhs.isDynamicDim(1) ||
      matmul.result.isDynamicDim(1))
    return "N and K are not both static";
  if (matmul.getDepth() == 0 || matmul.getColumns() == 0)
    return "it is empty";
  if (!TensorMapOp::hasAlignedRows(matmul.lhs) ||
      !TensorMapOp::hasAlignedRows(matmul.rhs))
    return formatv("rows of K = {0} elements are not a multiple of {1} bytes",
                   matmul.getDepth(), TensorMapOp::kAlignment);
  if (getMaxDepth(matmul) * getElementBytes(matmul.lhs) < matrix.depthBytes)
    return formatv("a block along K is not a multiple of {0} bytes",
                   matrix.depthBytes);
  if (!scalesRunsEvenly(matmul.lhsScaling, matrix.rows))
    return formatv("the block along M is neither 1 nor a multiple of {0}",
                   matrix.rows);
  if (!scalesRunsEvenly(matmul.rhsScaling, kColumnStep))
    return formatv("the block along N is neither 1 nor a multiple of {0}",
                   kColumnStep);
  return std::nullopt;
}

std::optional<std::string> tile::findObstacle(const Matmul &matmul,
                                              const MatmulTile &tile,
                                              const Target &target) {
  const WarpgroupInstruction &matrix = *target.warpgroup;
  if (tile.rows != matrix.rows && tile.rows != 2 * matrix.rows)
    return formatv("expected {0} or {1} rows, got {2}", matrix.rows,
                   2 * matrix.rows, tile.rows);
  if (!scalesRunsEvenly(matmul.lhsScaling, tile.rows))
    return formatv("{0} rows do not divide the block along M", tile.rows);
  if (tile.columns % kColumnStep != 0 || tile.columns > matrix.maxColumns)
    return formatv("expected a multiple of {0} columns up to {1}, got {2}",
                   kColumnStep, matrix.maxColumns, tile.columns);
  int64_t minDepth = matrix.depthBytes / getElementBytes(matmul.lhs);
  if (tile.depth < minDepth || getMaxDepth(matmul) % tile.depth != 0)
    return formatv("expected a depth of at least {0} that divides {1}, got {2}",
                   minDepth, getMaxDepth(matmul), tile.depth);
  return std::nullopt;
}

int64_t tile::getProductColumns(const Matmul &matmul, const MatmulTile &tile) {
  bool fits = !matmul.sumsInRegisters() || tile.columns <= kMaxSummedColumns;
  return fits ? tile.columns : tile.columns / 2;
}

int64_t tile::getStripColumns(const Matmul &matmul, const MatmulTile &tile) {
  const Scaling &scaling = matmul.rhsScaling;
  int64_t columns = getProductColumns(matmul, tile);
  bool isCut = scaling.blockRows > 1 && scaling.changesAlongDepth();
  return isCut ? std::gcd(columns, scaling.blockRows) : columns;
}

/// The warps that load scales have registers for four strips. The computing
/// warps have them for a scale per column only if the tile is narrow.
static bool scalesFitRegisters(const Matmul &matmul, const MatmulTile &tile) {
  if (matmul.rhsScaling.blockRows == 1 && matmul.rhsScaling.changesAlongDepth())
    return tile.columns <= 128;
  return tile.columns / getStripColumns(matmul, tile) <= 4;
}

MatmulTile tile::chooseTile(const Matmul &matmul, const Target &target) {
  int64_t rows = 2 * target.warpgroup->rows;
  bool fewRows = ShapedType::isStatic(matmul.getRows()) &&
                 matmul.getRows() <= target.warpgroup->rows;
  if (fewRows || !scalesRunsEvenly(matmul.lhsScaling, rows))
    rows = target.warpgroup->rows;

  // A tile costs its columns and, for its rows of the left operand, about this
  // many more.
  constexpr int64_t kOverhead = 24;
  auto cost = [&](int64_t columns) {
    return llvm::divideCeilSigned(matmul.getColumns(), columns) *
           (columns + kOverhead);
  };
  int64_t best = 64, depth = getMaxDepth(matmul);
  for (int64_t columns : {128, 192, 256})
    if (cost(columns) < cost(best) &&
        scalesFitRegisters(matmul, {rows, columns, depth}))
      best = columns;
  return {rows, best, depth};
}
