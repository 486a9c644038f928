//===- AttentionTiling.cpp - Attention's tile sizes, types and layouts ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Tile/Attention/Attention.h"
#include "Tile/ChipModel.h"
#include "Tile/WarpProducts.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using llvm::formatv;
using Cache = PagedAttentionOp::Cache;

static constexpr int64_t kMaxWidth = 256;
static constexpr int64_t kMaxKeys = 128;
static constexpr int64_t kMaxLongRows = 192;
/// A tile's rows in shared memory are a multiple of this many bytes.
static constexpr int64_t kPanelBytes = 32;
/// What a lane copies of one cache in a step of the short kernel.
static constexpr int64_t kLaneBytes = 256;

static Type getStoredType(const Cache &cache) {
  return getElementTypeOrSelf(cache.elements);
}

static int64_t getBytes(Type type) { return type.getIntOrFloatBitWidth() / 8; }

/// The type in which `cache` is multiplied with `lhs`, as `mma` defines it.
static Type getScaledType(const Cache &cache, Type lhs) {
  if (!cache.scales)
    return getStoredType(cache);
  return lhs.isF16() ? lhs : BFloat16Type::get(lhs.getContext());
}

/// The least depth of the best kind of instruction for a product, or 0.
static int64_t getDepthStep(const Target &target, Type lhs, const Cache &rhs) {
  auto choose = [&](int64_t depth) {
    return chooseInstruction(*target.matrixUnit, lhs, getScaledType(rhs, lhs),
                             depth);
  };
  const MatrixInstruction *best = choose(kMaxWidth);
  if (!best)
    return 0;
  int64_t depth = best->depth;
  while (choose(depth / 2) && choose(depth / 2)->elements == best->elements)
    depth /= 2;
  return depth;
}

Attention::Attention(PagedAttentionOp op, const Target &target)
    : op(op), target(target), query(getElementTypeOrSelf(op.getQuery())),
      keys(op.getCaches()[0]), values(op.getCaches()[1]),
      group(op.getGroupSize()), width(keys.shape.width) {}

Type Attention::getProbabilityType() const {
  Builder b(op.getContext());
  Type stored = getStoredType(values);
  if (values.scales)
    return getScaledType(values, query);
  if (getBytes(stored) > 1)
    return stored;
  // E5M2 has too few digits for them.
  if (isa<Float8E4M3FNType, Float8E4M3FNUZType>(query)) {
    const MatrixInstruction *instruction =
        chooseInstruction(*target.matrixUnit, query, stored, kMaxWidth);
    if (instruction->elements == Elements::OcpFp8)
      return b.getType<Float8E4M3FNType>();
    if (instruction->elements == Elements::FnuzFp8)
      return b.getType<Float8E4M3FNUZType>();
  }
  // It has more digits than any query's type, and FP8 widens to it cheaply.
  return b.getF16Type();
}

std::optional<std::string> Attention::findObstacle() const {
  if (op.getBuffer() &&
      !llvm::all_of(op->getOperandTypes(), isContiguousBuffer))
    return "an operand is not a contiguous buffer";
  if (width < 1 || width > kMaxWidth || group < 1 || keys.shape.pageSize < 1)
    return formatv("expected heads of 1 to {0} elements", kMaxWidth);
  for (const Cache &cache : {keys, values}) {
    if (getDepthStep(target, query, cache) == 0)
      return formatv("{0} has no tuned product of {1} and {2}", target.chip,
                     query, getStoredType(cache));
  }
  AttentionTile tile = chooseShortTile();
  return completeTile(tile);
}

int64_t Attention::getKeyColumns() const {
  int64_t narrowest = std::min(getBytes(query), getBytes(getStoredType(keys)));
  int64_t step =
      std::max(getDepthStep(target, query, keys), kPanelBytes / narrowest);
  return llvm::divideCeilSigned(width, step) * step;
}

int64_t Attention::getValueColumns() const {
  int64_t step = kPanelBytes / getBytes(getStoredType(values));
  return llvm::divideCeilSigned(width, step) * step;
}

int64_t Attention::getScaleColumns(const Cache &cache) const {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(
      std::max(getKeyColumns(), getValueColumns()), cache.block)));
}

int64_t Attention::getMinKeys() const {
  return getDepthStep(target, getProbabilityType(), values);
}

int64_t Attention::getSharedBytes(const AttentionTile &tile,
                                  int64_t slots) const {
  auto bytes = [](int64_t rows, int64_t columns, Type type) {
    return getSlotBytes(VectorType::get({rows, columns}, type));
  };
  int64_t step = bytes(tile.keys, getKeyColumns(), getStoredType(keys)) +
                 bytes(tile.keys, getValueColumns(), getStoredType(values));
  for (const Cache &cache : {keys, values})
    if (cache.scales)
      step += bytes(tile.keys, getScaleColumns(cache),
                    getElementTypeOrSelf(cache.scales));
  // The short kernel copies an item's queries while the one before computes.
  int64_t queries = tile.rows == kShortRows ? std::min<int64_t>(slots, 2) : 1;
  return queries * bytes(tile.rows, getKeyColumns(), query) + slots * step;
}

bool Attention::suitsWgmma(Type lhs, const Cache &rhs) const {
  return target.warpgroup && !rhs.scales &&
         rhs.shape.layout != CacheLayout::ShuffledV &&
         target.warpgroup->multiplies(lhs, getStoredType(rhs));
}

std::optional<std::string> Attention::completeTile(AttentionTile &tile) const {
  if (tile.rows % kShortRows != 0 || tile.rows > kMaxLongRows)
    return formatv(
        "expected rows that are a multiple of {0} up to {1}, got {2}",
        kShortRows, kMaxLongRows, tile.rows);
  if (tile.keys % getMinKeys() != 0 || tile.keys > kMaxKeys)
    return formatv(
        "expected keys that are a multiple of {0} up to {1}, got {2}",
        getMinKeys(), kMaxKeys, tile.keys);
  if (int64_t bytes = getSharedBytes(tile, 1); bytes > target.sharedMemoryBytes)
    return formatv("it needs {0} bytes of shared memory, but {1} has {2}",
                   bytes, target.chip, target.sharedMemoryBytes);
  tile.warps = tile.rows / kShortRows;
  return std::nullopt;
}

void Attention::shrinkToFit(AttentionTile &tile) const {
  tile.keys = std::max(tile.keys, getMinKeys());
  while (tile.keys > getMinKeys() &&
         getSharedBytes(tile, 2) > target.sharedMemoryBytes)
    tile.keys /= 2;
  while (completeTile(tile) && tile.rows > kShortRows)
    tile.rows /= 2;
}

AttentionTile Attention::chooseShortTile() const {
  // Without an asynchronous copy, the next tiles wait in registers.
  int64_t bytes = target.warpSize * kLaneBytes /
                  (copiesAsynchronously(target, /*gathers=*/true) ? 1 : 2);
  int64_t rowBytes = getKeyColumns() * getBytes(getStoredType(keys));
  int64_t count = std::min<int64_t>(
      llvm::bit_floor(static_cast<uint64_t>(bytes / rowBytes)), 32);
  AttentionTile tile = {kShortRows, count, 1};
  shrinkToFit(tile);
  return tile;
}

AttentionTile Attention::chooseLongTile() const {
  // A lane's registers bound the keys. It holds their scores beside its sums,
  // what ALiBi or a cap makes of them, and the values unless `wgmma` reads
  // those.
  AttentionTile tile = {64, 32, 0};
  if (target.kind == Target::Kind::Nvidia) {
    bool isLight = suitsWgmma(getProbabilityType(), values) &&
                   !op.getSlopes() && !op.getSoftcap();
    tile = {128, isLight ? kMaxKeys : kMaxKeys / 2, 0};
    if (getValueColumns() > kMaxWidth / 2)
      tile.keys /= 2;
    // Scores of the sums' shape would get their layout, which `wgmma` lacks if
    // the values have 8 bits.
    if (suitsWgmma(query, keys) && getBytes(getStoredType(values)) == 1 &&
        tile.keys == getValueColumns() && tile.keys < kMaxKeys)
      tile.keys *= 2;
  }
  shrinkToFit(tile);
  return tile;
}

int64_t Attention::getOccupancy(const AttentionTile &tile) const {
  // Each may have 256 registers in a lane, and the driver keeps 1 KiB for it.
  constexpr int64_t kMostWarps = 8, kReservedBytes = 1024;
  int64_t slots = copiesAsynchronously(target, /*gathers=*/true) ? 3 : 2;
  return std::clamp<int64_t>((target.sharedMemoryBytes + kReservedBytes) /
                                 (getSharedBytes(tile, slots) + kReservedBytes),
                             1, kMostWarps);
}

ArrayAttr Attention::getLayouts(const AttentionTile &tile) const {
  const MatrixUnit &unit = *target.matrixUnit;
  bool hasLdmatrix = unit.family == MatrixUnit::Family::MmaSync;
  int64_t bytes = getBytes(getStoredType(values));
  int64_t columns = getValueColumns();
  // Instructions interleave where that lets a lane read more of the values at
  // once: along the keys if those are neighbours, and else along the width.
  int64_t alongKeys = 1, alongWidth = 1;
  if (values.shape.layout == CacheLayout::ShuffledV)
    alongKeys = hasLdmatrix ? 2 / bytes : 1;
  else
    alongWidth = std::gcd((hasLdmatrix ? 2 : kWidestAccess) / bytes,
                          columns / unit.columns);
  SmallVector<Attribute> layouts = {
      getLayoutOfRows(op.getContext(), unit, {tile.rows, columns}, tile.warps,
                      alongWidth),
      getLayoutOfRows(op.getContext(), unit, {tile.rows, tile.keys}, tile.warps,
                      alongKeys)};
  // A tile takes the first layout that is large enough.
  if (tile.keys < columns)
    std::swap(layouts[0], layouts[1]);
  return ArrayAttr::get(op.getContext(), layouts);
}

SmallVector<Type> Attention::getOutputTypes() const {
  MemRefType result = getContiguousType(op.getOutput().getType());
  if (!quantize)
    return {result};
  return {result.clone(getElementTypeOrSelf(quantize.getValues())),
          result.clone({result.getDimSize(0), result.getDimSize(1), 1},
                       getElementTypeOrSelf(quantize.getScales()))};
}
