//===- HopperTiling.cpp - A matmul's tiles for TMA and wgmma --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/ChipModel.h"
#include "Tile/Matmul.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;

/// A lane holds a sum and a product of this many columns in 192 registers.
static constexpr int64_t kMaxSummedColumns = 192;

/// The most parts of a step, and the registers for all their products.
static constexpr int64_t kMaxParts = 8, kUsualParts = 4,
                         kProductRegisters = 128;
/// The most bytes of a step for which a ring has three slots.
static constexpr int64_t kMaxStepBytes = 64 << 10;
static constexpr int64_t kMaxSplits = 16;

namespace {
class HopperTiling final : public Tiling {
public:
  HopperTiling(const Matmul &matmul, const Target &target)
      : Tiling(matmul, target), matrix(*target.warpgroup) {}

  bool isPortable() const override { return false; }
  Obstacle findObstacle() const override;
  Obstacle checkTile(const MatmulTile &tile) const override;
  SmallVector<MatmulTile> listTiles() const override;
  Cycles estimateCycles(const MatmulTile &tile) const override;

  bool swapsOperands(const MatmulTile &tile) const override {
    return tile.rows < matrix.rows || widensRhs();
  }

  /// Only the instruction's left operand can be in registers.
  bool widensRhs() const override {
    return getElementBytes(matmul.lhs) == 2 && getElementBytes(matmul.rhs) == 1;
  }

  /// Tall tiles that share weights drift too far apart to evict them early.
  bool streamsRhs(const MatmulTile &tile) const override {
    bool isShort = tile.rows < matrix.rows;
    if (ShapedType::isDynamic(matmul.getRows()))
      return isShort;
    return matmul.getRows() <= (isShort ? 2 * matrix.rows : tile.rows);
  }

  LayoutAttr getLayout(const MatmulTile &tile) const override {
    auto [rows, columns] = getProductShape(tile);
    if (widensRhs())
      columns = std::max(columns, getPartDepth(tile));
    return getProductLayout(matmul.lhs.getContext(), matrix, rows, columns);
  }

  int64_t getProductColumns(const MatmulTile &tile) const override {
    bool fits = !matmul.sumsInRegisters() || tile.columns <= kMaxSummedColumns;
    return fits ? tile.columns : tile.columns / 2;
  }

private:
  int64_t getMinDepth() const {
    return matrix.depthBytes / getElementBytes(matmul.rhs);
  }
  Position getProductShape(const MatmulTile &tile) const {
    return swapsOperands(tile) ? Position{tile.columns, tile.rows}
                               : Position{tile.rows, tile.columns};
  }
  /// The parts that all steps have together.
  int64_t countParts() const {
    return llvm::divideCeilSigned(matmul.getDepth(), getMaxDepth());
  }
  int64_t getStepBytes(const MatmulTile &tile) const {
    return tile.depth * (tile.rows * getElementBytes(matmul.lhs) +
                         tile.columns * getElementBytes(matmul.rhs));
  }
  Obstacle checkSides(const MatmulTile &tile) const;
  Obstacle checkSplits(const MatmulTile &tile) const;
  bool scalesFitRegisters(const MatmulTile &tile) const;
  bool isWorthItsSplits(const MatmulTile &tile) const;
  MatmulTile deepen(MatmulTile tile) const;
  /// The cycles that a step's products take, and that its copies do.
  int64_t estimateProducts(const MatmulTile &tile) const;
  int64_t estimateCopies(const MatmulTile &tile) const;

  const WarpgroupInstruction &matrix;
};
} // namespace

Obstacle HopperTiling::findObstacle() const {
  Type lhs = matmul.lhs.getElementType();
  if (!matrix.multiplies(lhs, widensRhs() ? lhs : matmul.rhs.getElementType()))
    return "wgmma does not multiply these types";
  if (matmul.rhs.isDynamicDim(0) || matmul.result.isDynamicDim(1) ||
      !TensorMapOp::hasAlignedRows(matmul.lhs) ||
      !TensorMapOp::hasAlignedRows(matmul.rhs))
    return "TMA needs static N and K, and aligned rows";
  if (widensRhs() && !matmul.rhsScaling.scalesRunsEvenly(matrix.rows))
    return "a block of narrow weights does not fill whole instructions";
  return checkBlocks(matrix.rows, getMinDepth());
}

Obstacle HopperTiling::checkSides(const MatmulTile &tile) const {
  auto fillsWarpgroups = [&](int64_t side) {
    return side == matrix.rows || side == 2 * matrix.rows;
  };
  if (!fillsWarpgroups(tile.rows) &&
      !llvm::is_contained({8, 16, 32}, tile.rows))
    return formatv("expected 8, 16, 32, {0} or {1} rows, got {2}", matrix.rows,
                   2 * matrix.rows, tile.rows);
  if (tile.columns % kColumnStep != 0 || tile.columns > matrix.maxColumns)
    return formatv("expected a multiple of {0} columns up to {1}, got {2}",
                   kColumnStep, matrix.maxColumns, tile.columns);
  if (swapsOperands(tile) && !fillsWarpgroups(tile.columns))
    return formatv("expected {0} or {1} columns beside {2}, got {3}",
                   matrix.rows, 2 * matrix.rows,
                   widensRhs() ? "narrower weights"
                               : formatv("{0} rows", tile.rows).str(),
                   tile.columns);
  if (swapsOperands(tile) && !matmul.rhsScaling.scalesRunsEvenly(tile.columns))
    return formatv("{0} columns do not divide the block along N", tile.columns);
  return std::nullopt;
}

Obstacle HopperTiling::checkSplits(const MatmulTile &tile) const {
  if (tile.splits == 1)
    return std::nullopt;
  if (matmul.groups)
    return "a product with groups does not split K";
  int64_t unit = tile.depth;
  for (const Scaling &scaling : {matmul.lhsScaling, matmul.rhsScaling})
    if (scaling.changesAlongDepth())
      unit = std::lcm(unit, scaling.blockDepth);
  if (tile.splits > kMaxSplits || matmul.getDepth() % (unit * tile.splits) != 0)
    return formatv("expected up to {0} shares of K, each a multiple of {1}, "
                   "got {2} of K = {3}",
                   kMaxSplits, unit, tile.splits, matmul.getDepth());
  return std::nullopt;
}

Obstacle HopperTiling::checkTile(const MatmulTile &tile) const {
  if (Obstacle misfit = checkSides(tile))
    return misfit;
  if (std::max(tile.down, tile.across) > kPair || tile.getClusterSize() > kPair)
    return formatv("expected a cluster of 1x1, 2x1 or 1x2 tiles, got {0}x{1}",
                   tile.down, tile.across);
  int64_t part = getPartDepth(tile), parts = tile.depth / part;
  if (tile.depth % part != 0 || parts > kMaxParts || countParts() % parts != 0)
    return formatv("expected a depth of up to {0} parts of {1}, which divide "
                   "the {2} parts of K, got {3}",
                   kMaxParts, part, countParts(), tile.depth);
  if (getStepBytes(tile) >= target.sharedMemoryBytes)
    return formatv("a step takes {0} bytes of shared memory, but {1} has {2}",
                   getStepBytes(tile), target.chip, target.sharedMemoryBytes);
  if (Obstacle misfit = checkSplits(tile))
    return misfit;
  return checkTileInBlocks({tile.rows, tile.columns, part}, getMinDepth());
}

/// The warps that load scales have registers for four blocks. The computing
/// warps have them for a scale per column only if the tile is narrow.
bool HopperTiling::scalesFitRegisters(const MatmulTile &tile) const {
  const Scaling &scaling = matmul.rhsScaling;
  if (!scaling.changesAlongDepth() || scaling.blockRows == kWholeDimension)
    return true;
  if (scaling.blockRows == 1)
    return tile.columns <= 128;
  return tile.columns - std::gcd(tile.columns, scaling.blockRows) <=
         3 * scaling.blockRows;
}

/// The second launch must hold all shares of a swapped tile at once. Those of
/// the widest tiles take longer to store and add than narrower tiles lose.
bool HopperTiling::isWorthItsSplits(const MatmulTile &tile) const {
  if (swapsOperands(tile))
    return tile.rows * tile.splits <= kAddedColumns;
  return tile.splits == 1 || getProductColumns(tile) == tile.columns;
}

/// A small tile's step would be over sooner than its waits.
MatmulTile HopperTiling::deepen(MatmulTile tile) const {
  auto [rows, columns] = getProductShape(tile);
  // Widened weights take half a register each.
  int64_t registers = (columns + (widensRhs() ? tile.depth / 2 : 0)) / 2;
  const Scaling &scaling = matmul.rhsScaling;
  // A lane holds the scales of a quarter of the columns.
  if (!swapsOperands(tile) && scaling.changesAlongDepth() &&
      scaling.blockRows == 1)
    registers += columns / 4;
  // A lone warpgroup has twice the registers.
  int64_t warpgroups = rows / matrix.rows;
  int64_t parts =
      std::min({kUsualParts, kProductRegisters / warpgroups / registers,
                kMaxStepBytes / getStepBytes(tile)});
  while (parts > 1 && countParts() / tile.splits % parts != 0)
    --parts;
  tile.depth *= std::max<int64_t>(parts, 1);
  return tile;
}

SmallVector<MatmulTile> HopperTiling::listTiles() const {
  int64_t mostSplits = matmul.maySplit ? kMaxSplits : 1;
  SmallVector<MatmulTile> tiles;
  for (int64_t rows = matrix.columnStep; rows <= 2 * matrix.rows; rows *= 2) {
    for (int64_t columns = kColumnStep; columns <= matrix.maxColumns;
         columns += kColumnStep) {
      for (int64_t splits = 1; splits <= mostSplits; splits *= 2) {
        MatmulTile tile = {rows, columns, getMaxDepth(), splits};
        if (!checkTile(tile) && scalesFitRegisters(tile) &&
            isWorthItsSplits(tile) &&
            (columns <= kMaxSummedColumns || columns % (2 * kColumnStep) == 0))
          tiles.push_back(deepen(tile));
      }
    }
  }
  // The estimate does not know how many rows of each group a cluster would pad.
  for (MatmulTile tile : llvm::to_vector(tiles))
    if (!swapsOperands(tile) && !matmul.groups)
      for (auto [down, across] : {Position{kPair, 1}, Position{1, kPair}})
        tiles.push_back(
            {tile.rows, tile.columns, tile.depth, tile.splits, down, across});
  return tiles;
}

/// Products take about as long as their bytes through shared memory: each
/// instruction reads its two operands from there, after the copies have written
/// them. The other figures, here and below, are fitted to timings of an H100.
int64_t HopperTiling::estimateProducts(const MatmulTile &tile) const {
  constexpr int64_t kSharedBytesPerCycle = 128, kWidenedPerCycle = 32;
  constexpr int64_t kWaitCycles = 60, kStripCycles = 8,
                    kLoneColumnsPerCycle = 6;
  auto [rows, columns] = getProductShape(tile);
  int64_t products = tile.columns / getProductColumns(tile);
  int64_t rowsRead =
      rows / matrix.rows * ((products + 1) * matrix.rows / 2 + columns);
  int64_t bytes =
      rowsRead * tile.depth * getElementBytes(matmul.lhs) + getStepBytes(tile);
  int64_t cycles = bytes / kSharedBytesPerCycle + kWaitCycles;
  // No other warpgroup multiplies while a lone one adds.
  if (rows == matrix.rows)
    cycles +=
        columns * (tile.depth / getPartDepth(tile)) / kLoneColumnsPerCycle;
  else if (!swapsOperands(tile))
    cycles += tile.columns / getStripColumns(tile) * kStripCycles;
  if (widensRhs())
    cycles += tile.columns * tile.depth / kWidenedPerCycle;
  return cycles;
}

/// Weights are the slower, as they come from memory and not from the L2 cache.
/// So sharing them gains, while sharing the activations mostly does not.
int64_t HopperTiling::estimateCopies(const MatmulTile &tile) const {
  constexpr int64_t kLhsBytesPerCycle = 64, kRhsBytesPerCycle = 48;
  return tile.depth * tile.rows * getElementBytes(matmul.lhs) /
             kLhsBytesPerCycle +
         tile.depth * tile.columns * getElementBytes(matmul.rhs) /
             kRhsBytesPerCycle / tile.down;
}

Tiling::Cycles HopperTiling::estimateCycles(const MatmulTile &tile) const {
  constexpr int64_t kResultsPerCycle = 8, kStoreCycles = 200;
  constexpr int64_t kPutsPerCycle = 32, kPutCycles = 150;
  constexpr int64_t kPairStepCycles = 8, kPairDownCycles = 300,
                    kPairAcrossCycles = 1200;
  constexpr int64_t kMemoryBytesPerCycle = 1750, kSumCycles = 2500,
                    kAddCycles = 2000;
  bool isSwapped = swapsOperands(tile);
  // A copy makes up a row of zeros more slowly than it loads one.
  int64_t zeroRowCycles = isSwapped ? 4 : 2;
  Cycles cycles = {0, countParts() / tile.splits * zeroRowCycles};
  int64_t step = estimateProducts(tile);
  if (!isSwapped) {
    int64_t copies = estimateCopies(tile);
    step = std::max(step, copies);
    cycles.freeRows =
        (step - copies) / zeroRowCycles / (tile.depth / getPartDepth(tile));
  }
  if (tile.getClusterSize() > 1) {
    step += kPairStepCycles;
    cycles.once = tile.down > 1 ? kPairDownCycles : kPairAcrossCycles;
  }

  // Transposed results are stored one by one.
  int64_t stores =
      isSwapped ? 2
                : tile.columns / std::gcd(getStripColumns(tile), kWidestBox);
  int64_t store =
      tile.rows * tile.columns / kResultsPerCycle + stores * kStoreCycles;
  // Another warp stores a tile while the next is multiplied.
  int64_t put = store;
  if (!isSwapped && tile.splits == 1 && getElementBytes(matmul.result) == 2)
    put = tile.rows * tile.columns / kPutsPerCycle + stores * kPutCycles;
  int64_t steps =
      llvm::divideCeilSigned(matmul.getDepth() / tile.splits, tile.depth);
  cycles.tile = steps * step + put;
  cycles.once += store - put;
  if (tile.splits > 1) {
    // More workgroups gain nothing once the weights come as fast as they can.
    cycles.least = llvm::sum_of(matmul.widths) * matmul.getDepth() *
                   getElementBytes(matmul.rhs) / kMemoryBytesPerCycle;
    cycles.sum = kSumCycles + store +
                 tile.splits * tile.rows * tile.columns / kResultsPerCycle;
    if (!isSwapped)
      cycles.sum += tile.columns / getAddedColumns(tile) * kAddCycles;
  }
  return cycles;
}

std::unique_ptr<Tiling> tile::createHopperTiling(const Matmul &matmul,
                                                 const Target &target) {
  return std::make_unique<HopperTiling>(matmul, target);
}
