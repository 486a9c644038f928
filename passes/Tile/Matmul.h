//===- Matmul.h - The tile kernel of sluice.scaled_matmul -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_MATMUL_H
#define SLUICE_PASSES_TILE_MATMUL_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// On the kernel of a grouped product, whose cost its loops do not tell.
inline constexpr StringLiteral kGroupedAttr = "sluice.grouped";

/// How one operand is scaled. A block that spans a dimension is
/// kWholeDimension, however the op spelled it.
struct Scaling {
  bool present = false;
  int64_t blockRows = kWholeDimension;
  int64_t blockDepth = kWholeDimension;

  bool changesAlongDepth() const { return blockDepth != kWholeDimension; }
  /// Whether each run of `count` rows has one scale, or one for each row.
  bool scalesRunsEvenly(int64_t count) const {
    return blockRows == kWholeDimension || blockRows == 1 ||
           blockRows % count == 0;
  }
};

/// The part of the result that a workgroup computes, and the depth of a step.
/// A step that is deeper than one copy, or than a block, has several *parts*.
struct MatmulTile {
  int64_t rows, columns, depth;
  /// The workgroups that compute one tile, each for an equal *share* of K.
  int64_t splits = 1;
  /// The tiles of a *cluster*, whose workgroups copy their common operand once.
  int64_t down = 1, across = 1;

  /// From three, four or six numbers, in the order of the fields.
  static MatmulTile fromNumbers(ArrayRef<int64_t> numbers);
  /// As few as say all.
  SmallVector<int64_t> getNumbers() const;

  int64_t getClusterSize() const { return down * across; }
  int64_t getClusterRows() const { return rows * down; }
  int64_t getClusterColumns() const { return columns * across; }
  bool operator==(const MatmulTile &) const = default;
};

/// A matmul, or siblings that share a kernel, as far as that depends on them.
struct Matmul {
  explicit Matmul(ArrayRef<ScaledMatmulOp> ops, bool maySplit = true);

  /// The tiles that lie side by side in all results, in whole clusters.
  int64_t countTilesAcross(const MatmulTile &tile) const;

  /// The columns of each result.
  SmallVector<int64_t> widths;
  /// The number of groups, which may be dynamic, if the product is grouped.
  std::optional<int64_t> groups;
  /// Of the widest, or of one group.
  MemRefType lhs, rhs, result;
  Scaling lhsScaling, rhsScaling;
  /// Whether a tile that nobody asks for may split K.
  bool maySplit;

  int64_t getRows() const { return result.getDimSize(0); }
  int64_t getColumns() const { return result.getDimSize(1); }
  int64_t getDepth() const { return rhs.getDimSize(1); }

  /// Whether each step's product is added up apart from the matrix unit: to
  /// scale it, or because the unit sums FP8 products with too few bits.
  bool sumsInRegisters() const {
    return getElementBytes(lhs) == 1 || lhsScaling.changesAlongDepth() ||
           rhsScaling.changesAlongDepth();
  }
};

/// The kernel that adds the shares has registers for this many columns of all
/// of them together. Where the operands are swapped, those are the result's
/// rows.
inline constexpr int64_t kAddedColumns = 256;

/// What a kernel does. A split of K takes two, one after the other.
enum class MatmulStage : uint8_t { Whole, Shares, Sum };

/// Why something cannot be done, or nothing if it can.
using Obstacle = std::optional<std::string>;

/// How one schedule cuts a matmul into tiles.
class Tiling {
public:
  Tiling(const Matmul &matmul, const Target &target)
      : matmul(matmul), target(target) {}
  virtual ~Tiling() = default;

  struct Cycles {
    int64_t tile;
    /// More for each of its rows that lies beyond M.
    int64_t missingRow;
    /// More for the launch: nothing hides the last tile's stores, or the start
    /// of a cluster.
    int64_t once = 0;
    /// The missing rows that cost nothing, as the copies have time to spare.
    int64_t freeRows = 0;
    /// The least for all tiles together, and what adding a tile's shares takes.
    int64_t least = 0, sum = 0;
  };

  virtual bool isPortable() const = 0;
  /// Why the schedule cannot compute the matmul. If there is an obstacle,
  /// nothing below may be called.
  virtual Obstacle findObstacle() const = 0;
  /// Why `tile` does not suit the matmul.
  virtual Obstacle checkTile(const MatmulTile &tile) const = 0;
  /// The tiles that are worth a thought. There is at least one.
  virtual SmallVector<MatmulTile> listTiles() const = 0;
  /// What a workgroup takes for one, where there are several.
  virtual Cycles estimateCycles(const MatmulTile &tile) const { return {1, 0}; }
  /// Whether the kernel computes the transposed product, so that the weights
  /// and not the few rows fill the instruction.
  virtual bool swapsOperands(const MatmulTile &tile) const { return false; }
  /// Whether the weights are widened in registers before each product.
  virtual bool widensRhs() const { return false; }
  /// Whether the tile is for so few rows that no weight is needed again later.
  virtual bool streamsRhs(const MatmulTile &tile) const { return false; }
  virtual LayoutAttr getLayout(const MatmulTile &tile) const = 0;
  /// The columns of each of a step's products.
  virtual int64_t getProductColumns(const MatmulTile &tile) const = 0;
  /// The columns that share the right operand's scale in each step.
  int64_t getStripColumns(const MatmulTile &tile) const;
  /// The columns whose shares are added at a time.
  int64_t getAddedColumns(const MatmulTile &tile) const;
  /// The strips of all shares' sums, one below the other.
  MemRefType getSharesType(const MatmulTile &tile) const;
  int64_t getPartDepth(const MatmulTile &tile) const {
    return std::min(tile.depth, getMaxDepth());
  }

  const Matmul &matmul;
  const Target &target;

protected:
  /// Columns that share a scale are stored together, 16 at the least.
  static constexpr int64_t kColumnStep = 16;

  /// The deepest part that lies within one block of each operand.
  int64_t getMaxDepth() const;
  /// Checks that blocks fit steps of `depth` and tiles of `rows`, at the least.
  Obstacle checkBlocks(int64_t rows, int64_t depth) const;
  /// Checks that a step of `tile` lies within the blocks.
  Obstacle checkTileInBlocks(const MatmulTile &tile, int64_t minDepth) const;
};

std::unique_ptr<Tiling> createHopperTiling(const Matmul &matmul,
                                           const Target &target);
std::unique_ptr<Tiling> createPortableTiling(const Matmul &matmul,
                                             const Target &target);

/// Hopper's tiling if the chip and the matmul allow it, and else the portable
/// one, which may have an obstacle too.
std::unique_ptr<Tiling> chooseTiling(const Matmul &matmul, const Target &target,
                                     bool portable);

/// The op's `tile` attribute.
std::optional<MatmulTile> getRequestedTile(ScaledMatmulOp op);

/// What a kernel stores in place of the product.
struct Epilogue {
  Type elementType;
  /// Takes a part of the product, which may be transposed.
  function_ref<Value(Value part, Int row, Int column, bool isTransposed)> apply;
};

/// The inputs of the kernel of `ops`. It takes those of rank 3 as matrices.
SmallVector<Value> getKernelInputs(ArrayRef<ScaledMatmulOp> ops);

/// Builds the naive kernel. Siblings have no epilogue. The sums of any shares
/// are its argument between the inputs and the results.
KernelOp buildMatmulKernel(KernelBuilder &b, ArrayRef<ScaledMatmulOp> ops,
                           const Tiling &tiling, const MatmulTile &tile,
                           MatmulStage stage,
                           const Epilogue *epilogue = nullptr);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_MATMUL_H
