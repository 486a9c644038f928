//===- PortableTiling.cpp - A matmul's tiles for any chip -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Matmul.h"
#include "Tile/WarpProducts.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;

/// A tile's rows in shared memory have at least this many bytes.
static constexpr int64_t kMinDepthBytes = 32;
static constexpr int64_t kMaxSide = 256;
static constexpr int64_t kUsualSide = 128;
/// One warp for each matrix unit. Two such workgroups share a multiprocessor,
/// and each multiplies while the other is at its barrier.
static constexpr int64_t kUsualWarps = 4;
static constexpr int64_t kMaxSums = 128;

namespace {
class PortableTiling final : public Tiling {
public:
  PortableTiling(const Matmul &matmul, const Target &target)
      : Tiling(matmul, target), unit(*target.matrixUnit) {}

  bool isPortable() const override { return true; }
  Obstacle findObstacle() const override;
  Obstacle checkTile(const MatmulTile &tile) const override;
  SmallVector<MatmulTile> listTiles() const override;
  LayoutAttr getLayout(const MatmulTile &tile) const override;
  int64_t getProductColumns(const MatmulTile &tile) const override;

private:
  /// The shallowest step that an instruction can compute, or 0 if none can.
  int64_t getMinDepth() const;
  int64_t getWarps(const MatmulTile &tile) const;
  /// Whether the next step's tiles wait in registers.
  bool stashesTiles() const {
    return target.asyncCopy.kind == AsyncCopy::Kind::None;
  }
  bool widensOperands() const;
  int64_t getMostSums() const;

  const MatrixUnit &unit;
};
} // namespace

int64_t PortableTiling::getMinDepth() const {
  int64_t shallowest = kMinDepthBytes / std::min(getElementBytes(matmul.lhs),
                                                 getElementBytes(matmul.rhs));
  for (int64_t depth : {shallowest, 2 * shallowest})
    if (chooseInstruction(unit, matmul.lhs.getElementType(),
                          matmul.rhs.getElementType(), depth))
      return depth;
  return 0;
}

Obstacle PortableTiling::findObstacle() const {
  if (getMinDepth() == 0)
    return formatv("{0} has no tuned product of {1} and {2}", target.chip,
                   matmul.lhs.getElementType(), matmul.rhs.getElementType());
  return checkBlocks(unit.rows, getMinDepth());
}

bool PortableTiling::widensOperands() const {
  Type lhs = matmul.lhs.getElementType(), rhs = matmul.rhs.getElementType();
  Elements used = chooseInstruction(unit, lhs, rhs, getMinDepth())->elements;
  return getElements(lhs) != used || getElements(rhs) != used;
}

/// The sums that a lane has room for, beside what else it keeps: their
/// products, the next tiles, and widened operands.
int64_t PortableTiling::getMostSums() const {
  if (stashesTiles())
    return widensOperands() ? kMaxSums / 4 : kMaxSums / 2;
  return matmul.sumsInRegisters() ? kMaxSums / 2 : kMaxSums;
}

int64_t PortableTiling::getWarps(const MatmulTile &tile) const {
  bool fits =
      tile.rows * tile.columns <= kUsualWarps * target.warpSize * getMostSums();
  return fits ? kUsualWarps : 2 * kUsualWarps;
}

int64_t PortableTiling::getProductColumns(const MatmulTile &tile) const {
  bool fits = tile.rows * tile.columns <=
              getWarps(tile) * target.warpSize * kMaxSums / 2;
  bool halves = tile.columns % (2 * kColumnStep) == 0;
  return matmul.sumsInRegisters() && !fits && halves ? tile.columns / 2
                                                     : tile.columns;
}

LayoutAttr PortableTiling::getLayout(const MatmulTile &tile) const {
  int64_t strip = getProductColumns(tile);
  if (matmul.rhsScaling.blockRows > 1)
    strip = std::gcd(strip, matmul.rhsScaling.blockRows);
  return getPortableLayout(matmul.lhs.getContext(), unit,
                           {tile.rows, tile.columns}, strip, getWarps(tile));
}

Obstacle PortableTiling::checkTile(const MatmulTile &tile) const {
  if (tile.splits != 1)
    return "only Hopper's schedule splits K";
  if (tile.down != 1 || tile.across != 1)
    return "only Hopper's schedule has clusters";
  for (int64_t side : {tile.rows, tile.columns})
    if (side % kColumnStep != 0 || side > kMaxSide)
      return formatv("expected rows and columns that are multiples of {0} up "
                     "to {1}, got {2}",
                     kColumnStep, kMaxSide, side);
  LayoutAttr layout = getLayout(tile);
  if (!layout || getNumValues(layout.getRegisters()) > kMaxSums)
    return formatv("a lane would hold more than {0} of its {1} x {2} sums, as "
                   "warps share them out only by halving",
                   kMaxSums, tile.rows, tile.columns);
  return checkTileInBlocks(tile, getMinDepth());
}

SmallVector<MatmulTile> PortableTiling::listTiles() const {
  auto chooseSide = [](int64_t size, int64_t least) {
    if (ShapedType::isDynamic(size) || size >= kUsualSide)
      return kUsualSide;
    return std::max(least, static_cast<int64_t>(llvm::PowerOf2Ceil(size)));
  };
  MatmulTile tile = {chooseSide(matmul.getRows(), unit.rows),
                     chooseSide(matmul.getColumns(), kColumnStep),
                     getMaxDepth()};
  while (!matmul.lhsScaling.scalesRunsEvenly(tile.rows))
    tile.rows /= 2;
  // With more warps, each holds less of the next tiles.
  while ((getWarps(tile) > kUsualWarps && !stashesTiles()) ||
         getNumValues(getLayout(tile).getRegisters()) > getMostSums())
    tile.columns /= 2;
  return {tile};
}

std::unique_ptr<Tiling> tile::createPortableTiling(const Matmul &matmul,
                                                   const Target &target) {
  return std::make_unique<PortableTiling>(matmul, target);
}
