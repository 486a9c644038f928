//===- MatmulVariants.cpp - Choosing among tiles by their waves -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each multiprocessor computes one tile at a time, so a launch takes as many
// *waves* as its tiles need rounds, however empty the last is. The same
// estimate chooses the kernels to compile, and among those the one to launch.
//
//===----------------------------------------------------------------------===//

#include "Tile/MatmulVariants.h"

#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// What a launch takes, whatever its tile.
static constexpr int64_t kLaunchCycles = 3000;
/// From a small batch of decoding to a chunk of a prompt, in each group.
static constexpr int64_t kUsualRows[] = {16, 64, 128, 512, 4096};
/// A further kernel must be this much faster at one of those.
static constexpr double kLeastGain = 1.04;
/// So many more may serve the other rows, up to twice the most usual. Each must
/// lower the mean loss by this much: by 0.2 squared, say, for one M in a
/// hundred.
static constexpr int64_t kMostFurtherTiles = 5;
static constexpr double kLeastMeanGain = 4e-4;
/// The estimate splits K into no more workgroups, which bounds the workspace.
static constexpr int64_t kMostShares = 4 * kUsualProcessors;

namespace {
/// A number that is known now, with the operations of Int.
struct Known {
  Known operator+(Known rhs) const { return {value + rhs.value}; }
  Known operator+(uint64_t rhs) const { return {value + rhs}; }
  Known operator-(Known rhs) const { return {value - rhs.value}; }
  Known operator*(uint64_t rhs) const { return {value * rhs}; }
  Known min(uint64_t rhs) const { return {std::min(value, rhs)}; }
  Known max(uint64_t rhs) const { return {std::max(value, rhs)}; }
  Known ceilDiv(uint64_t rhs) const { return {llvm::divideCeil(value, rhs)}; }

  uint64_t value;
};
} // namespace

/// The cycles of a launch, if any groups are equal.
template <typename Number>
static Number estimate(const Tiling &tiling, const MatmulTile &tile,
                       Number rows) {
  rows = rows.ceilDiv(tiling.matmul.groups.value_or(1));
  int64_t across =
      tiling.matmul.countTilesAcross(tile) * tiling.matmul.groups.value_or(1);
  Number down = rows.ceilDiv(tile.getClusterRows()) * tile.down;
  Tiling::Cycles cycles = tiling.estimateCycles(tile);
  Number tiles = down * across, missing = down * tile.rows - rows;
  Number time = (tiles * tile.splits).ceilDiv(kUsualProcessors) * cycles.tile +
                (missing - missing.min(cycles.freeRows)) * cycles.missingRow *
                    llvm::divideCeil(across * tile.splits, kUsualProcessors);
  if (tile.splits == 1)
    return time + cycles.once;
  constexpr int64_t kNever = int64_t{1} << 48;
  Number shares = tiles * tile.splits;
  return time.max(cycles.least) + cycles.once +
         tiles.ceilDiv(kUsualProcessors) * cycles.sum +
         (shares - shares.min(kMostShares)).min(1) * kNever;
}

static uint64_t estimateLaunch(const Tiling &tiling, const MatmulTile &tile,
                               uint64_t rows) {
  return estimate(tiling, tile, Known{rows}).value + kLaunchCycles;
}

static MatmulTile findFastest(const Tiling &tiling, ArrayRef<MatmulTile> tiles,
                              int64_t rows) {
  return *llvm::min_element(tiles, [&](MatmulTile a, MatmulTile b) {
    return estimateLaunch(tiling, a, rows) < estimateLaunch(tiling, b, rows);
  });
}

static int64_t getRowsOfAllGroups(const Tiling &tiling, int64_t rows) {
  return rows * std::min<int64_t>(tiling.matmul.groups.value_or(1), INT32_MAX);
}

/// A few rows more can cost a whole wave, which another tile would spare. The
/// loss at an M is the square of the time lost, relative to the best tile's.
static void fillGaps(const Tiling &tiling, ArrayRef<MatmulTile> candidates,
                     SmallVector<MatmulTile> &chosen) {
  SmallVector<SmallVector<double>> losses(candidates.size());
  for (int64_t rows = 16; rows < 2 * std::end(kUsualRows)[-1];
       rows += rows / 16) {
    auto times = llvm::map_to_vector(candidates, [&](const MatmulTile &tile) {
      return static_cast<double>(
          estimateLaunch(tiling, tile, getRowsOfAllGroups(tiling, rows)));
    });
    double best = *llvm::min_element(times);
    for (auto [own, time] : llvm::zip_equal(losses, times))
      own.push_back(std::pow(time / best - 1, 2));
  }
  // At each M, that of the best tile so far.
  SmallVector<double> least(losses.front().size(), INFINITY);
  auto take = [&](ArrayRef<double> own) {
    for (auto [loss, other] : llvm::zip_equal(least, own))
      loss = std::min(loss, other);
  };
  for (const MatmulTile &tile : chosen)
    take(losses[llvm::find(candidates, tile) - candidates.begin()]);
  for (int64_t added = 0; added < kMostFurtherTiles; ++added) {
    auto gains = llvm::map_to_vector(losses, [&](ArrayRef<double> own) {
      double gain = 0;
      for (auto [loss, other] : llvm::zip_equal(least, own))
        gain += std::max(loss - other, 0.0);
      return gain / static_cast<double>(least.size());
    });
    size_t best = llvm::max_element(gains) - gains.begin();
    if (gains[best] < kLeastMeanGain)
      return;
    chosen.push_back(candidates[best]);
    take(losses[best]);
  }
}

/// The best tile, or if M is dynamic those that are best for some M.
static SmallVector<MatmulTile> chooseTiles(const Tiling &tiling) {
  SmallVector<MatmulTile> candidates = tiling.listTiles();
  int64_t knownRows = tiling.matmul.getRows();
  if (candidates.size() == 1)
    return candidates;
  if (ShapedType::isStatic(knownRows))
    return {findFastest(tiling, candidates, std::max<int64_t>(knownRows, 1))};

  SmallVector<MatmulTile> chosen;
  for (int64_t rows : llvm::reverse(kUsualRows)) {
    rows = getRowsOfAllGroups(tiling, rows);
    auto timeFastestOf = [&](ArrayRef<MatmulTile> tiles) {
      return static_cast<double>(
          estimateLaunch(tiling, findFastest(tiling, tiles, rows), rows));
    };
    if (chosen.empty() ||
        timeFastestOf(chosen) > kLeastGain * timeFastestOf(candidates))
      chosen.push_back(findFastest(tiling, candidates, rows));
  }
  fillGaps(tiling, candidates, chosen);
  // Any number of rows must find a tile that needs no workspace.
  auto splits = [](const MatmulTile &tile) { return tile.splits > 1; };
  if (llvm::all_of(chosen, splits)) {
    llvm::erase_if(candidates, splits);
    chosen.push_back(findFastest(tiling, candidates, std::end(kUsualRows)[-1]));
  }
  return chosen;
}

MatmulVariants::MatmulVariants(ArrayRef<ScaledMatmulOp> ops,
                               const Tiling &tiling, TuningFile &tuning)
    : tiling(tiling) {
  if (std::optional<MatmulTile> requested = getRequestedTile(ops.front())) {
    tiles = {*requested};
    return;
  }
  tiles = chooseTiles(tiling);
  numEstimated = tiles.size();
  int64_t rows = tiling.matmul.getRows();
  SmallVector<TunedTile> entries = tuning.lookUp(ops, tiling);
  for (const TunedTile &entry : llvm::reverse(entries)) {
    if (ShapedType::isDynamic(rows)) {
      tuned.push_back(entry);
      if (!llvm::is_contained(tiles, entry.tile))
        tiles.push_back(entry.tile);
    } else if (entry.rows == rows) {
      tiles = {entry.tile};
    }
  }
}

static void sortTilesBy(MutableArrayRef<MatmulTile> tiles,
                        function_ref<int64_t(const MatmulTile &)> getCost) {
  llvm::sort(tiles, [&](const MatmulTile &a, const MatmulTile &b) {
    return std::tuple(getCost(a), a.getNumbers()) <
           std::tuple(getCost(b), b.getNumbers());
  });
}

/// Without an estimate, the nearer to a usual tile the likelier.
static SmallVector<MatmulTile>
rankPortableTiles(const Tiling &tiling, MatmulTile usual, int64_t rows) {
  constexpr int64_t kSides[] = {16, 32, 64, 128, 256};
  SmallVector<MatmulTile> tiles;
  for (int64_t height : kSides)
    for (int64_t width : kSides)
      if (MatmulTile tile = {height, width, usual.depth};
          !tiling.checkTile(tile))
        tiles.push_back(tile);
  rows = llvm::divideCeilSigned(rows, tiling.matmul.groups.value_or(1));
  auto countDoublings = [](int64_t a, int64_t b) {
    return std::abs(int64_t{llvm::Log2_64_Ceil(a)} - llvm::Log2_64_Ceil(b));
  };
  sortTilesBy(tiles, [&](const MatmulTile &tile) {
    return countDoublings(tile.rows, std::min(rows, usual.rows)) +
           countDoublings(tile.columns, usual.columns);
  });
  return tiles;
}

SmallVector<MatmulTile> tile::rankTiles(const Tiling &tiling, int64_t rows) {
  MatmulTile usual = findFastest(tiling, chooseTiles(tiling), rows);
  SmallVector<MatmulTile> tiles;
  if (tiling.isPortable()) {
    tiles = rankPortableTiles(tiling, usual, rows);
  } else {
    tiles = tiling.listTiles();
    sortTilesBy(tiles, [&](const MatmulTile &tile) {
      return estimateLaunch(tiling, tile, rows);
    });
  }
  llvm::erase(tiles, usual);
  tiles.insert(tiles.begin(), usual);
  return tiles;
}

/// Each group may end in a partial tile.
static Int countTiles(KernelBuilder &b, const Matmul &matmul,
                      ValueRange outputs, const MatmulTile &tile) {
  Int across = b.index(0);
  for (Value output : outputs)
    across = across + b.dim(output, 1).ceilDiv(tile.getClusterColumns());
  Int rows = b.dim(outputs.front(), 0),
      down = rows.ceilDiv(tile.getClusterRows());
  return (matmul.groups ? (down + *matmul.groups).min(rows) : down) * across *
         tile.getClusterSize();
}

/// A timing is a better guide than no estimate, and than an estimate while the
/// rows take the same grid. Groups have no one grid.
static int64_t getFewestRows(const Tiling &tiling, const TunedTile &entry) {
  if (tiling.isPortable())
    return 1;
  int64_t inWholeTiles =
      llvm::alignDown(entry.rows - 1, entry.tile.getClusterRows());
  return std::max(entry.rows / 2, tiling.matmul.groups ? 0 : inWholeTiles) + 1;
}

SmallVector<Value> MatmulVariants::countLaunched(KernelBuilder &b,
                                                 ValueRange outputs) const {
  auto all = llvm::map_to_vector(tiles, [&](const MatmulTile &tile) {
    return Value(countTiles(b, tiling.matmul, outputs, tile));
  });
  if (tiles.size() == 1)
    return all;
  // A time's last digit is its tile's number, so that no two are equal.
  SmallVector<Int> times;
  Int rows = b.dim(outputs.front(), 0);
  for (size_t number = 0; number < numEstimated; ++number)
    times.push_back(estimate(tiling, tiles[number], rows) * numEstimated +
                    number);
  Int least = times.front();
  for (Int time : llvm::drop_begin(times))
    least = least.min(time);
  Value none = b.index(0);
  SmallVector<Value> counts(tiles.size(), none);
  for (auto [number, time] : llvm::enumerate(times))
    counts[number] = b.select(time.equals(least), all[number], none);

  // The rows fall, so that the nearest entry has the last word.
  for (const TunedTile &entry : tuned) {
    Int applies =
        (rows >= getFewestRows(tiling, entry)) & (rows < entry.rows + 1);
    for (auto [tile, whole, count] : llvm::zip_equal(tiles, all, counts))
      count = b.select(applies, tile == entry.tile ? whole : none, count);
  }
  return counts;
}

std::optional<int64_t>
MatmulVariants::boundWorkgroups(const MatmulTile &tile) const {
  if (tiles.size() == 1)
    return std::nullopt;
  bool isEstimated =
      llvm::is_contained(ArrayRef(tiles).take_front(numEstimated), tile);
  int64_t most = isEstimated ? kMostShares : 0;
  for (const TunedTile &entry : tuned)
    if (entry.tile == tile)
      most = std::max(
          most, llvm::divideCeilSigned(entry.rows, tile.getClusterRows()) *
                    tile.down * tiling.matmul.countTilesAcross(tile) *
                    tile.splits);
  return most;
}

static Value allocateShares(KernelBuilder &b, const Tiling &tiling,
                            const MatmulTile &tile, Int workgroups,
                            bool isTensor) {
  MemRefType type = tiling.getSharesType(tile);
  Value rows = workgroups * (tile.rows * tile.columns / type.getDimSize(1));
  if (isTensor)
    return tensor::EmptyOp::create(b, type.getShape(), type.getElementType(),
                                   rows);
  return memref::AllocOp::create(b, type, rows);
}

SmallVector<Value> MatmulVariants::launch(KernelBuilder &b, ValueRange inputs,
                                          ValueRange outputs,
                                          KernelSource getKernel) const {
  bool onTensors = isa<TensorType>(outputs.front().getType());
  SmallVector<Value> results = outputs;
  for (auto [tile, count] : llvm::zip_equal(tiles, countLaunched(b, outputs))) {
    Value shares;
    auto launchStage = [&](MatmulStage stage, Value workgroups) {
      SmallVector<Value> read = inputs, written = results;
      KernelOp kernel = getKernel(tile, stage, read);
      if (stage == MatmulStage::Shares)
        written.insert(written.begin(), shares);
      else if (stage == MatmulStage::Sum)
        read.push_back(shares);
      auto op =
          LaunchOp::create(b, onTensors ? TypeRange(written) : TypeRange(),
                           kernel.getSymName(), workgroups, read, written);
      if (!onTensors)
        return;
      results = op.getResults().take_back(results.size());
      if (stage == MatmulStage::Shares)
        shares = op.getResult(0);
    };
    if (tile.splits == 1) {
      launchStage(MatmulStage::Whole, count);
      continue;
    }
    Int workgroups = b.wrap(count) * tile.splits;
    std::optional<int64_t> most = boundWorkgroups(tile);
    shares = allocateShares(b, tiling, tile, most ? b.index(*most) : workgroups,
                            onTensors);
    launchStage(MatmulStage::Shares, workgroups);
    launchStage(MatmulStage::Sum, count);
  }
  return results;
}
