//===- Attention.h - Paged attention as tile kernels ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_ATTENTION_ATTENTION_H
#define SLUICE_PASSES_TILE_ATTENTION_ATTENTION_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// On each kernel of attention, whose inputs start with the op's operands. With
/// those, it tells the op's cost.
inline constexpr StringLiteral kPageSizeAttr = "sluice.page_size";

/// A sequence's query heads that share a head of the caches are packed into
/// rows, token after token. A workgroup takes `rows` of them, and `keys` keys
/// in each step.
struct AttentionTile {
  int64_t rows, keys, warps;
};

/// The rows of the kernel that splits keys among workgroups: one instruction's.
inline constexpr int64_t kShortRows = 16;

/// An attention, as far as its kernels depend on it.
class Attention {
public:
  Attention(PagedAttentionOp op, const Target &target);

  /// Why it can have no tile kernels. If there is a reason, nothing below may
  /// be used.
  std::optional<std::string> findObstacle() const;
  /// Why `tile`, whose warps this fills in, does not suit.
  std::optional<std::string> completeTile(AttentionTile &tile) const;
  AttentionTile chooseShortTile() const;
  AttentionTile chooseLongTile() const;
  /// The workgroups that a multiprocessor can run at once.
  int64_t getOccupancy(const AttentionTile &tile) const;
  /// The layouts of the scores and of the sums of values.
  ArrayAttr getLayouts(const AttentionTile &tile) const;

  /// The tiles' columns: the width, padded to what each product needs.
  int64_t getKeyColumns() const;
  int64_t getValueColumns() const;
  /// The columns of the tile of a cache's scales.
  int64_t getScaleColumns(const PagedAttentionOp::Cache &cache) const;
  /// The type that probabilities are rounded to.
  Type getProbabilityType() const;
  /// What they are multiplied by before that, so that small ones keep digits.
  double getWeightScale() const {
    return getProbabilityType().getIntOrFloatBitWidth() == 8 ? 128 : 1;
  }

  /// The result, or the values and scales of its quantisation.
  SmallVector<Type> getOutputTypes() const;

  mutable PagedAttentionOp op;
  /// Null, or an op that gives each head of the result one scale.
  mutable QuantizeOp quantize;
  const Target &target;
  Type query;
  PagedAttentionOp::Cache keys, values;
  int64_t group, width;

private:
  int64_t getMinKeys() const;
  int64_t getSharedBytes(const AttentionTile &tile, int64_t slots) const;
  bool suitsWgmma(Type lhs, const PagedAttentionOp::Cache &rhs) const;
  void shrinkToFit(AttentionTile &tile) const;
};

/// The kernel for sequences of more rows than its last input says. It writes
/// the op's result.
KernelOp buildLongKernel(KernelBuilder &b, const Attention &attention,
                         const AttentionTile &tile);

/// What the short kernel leaves for the merging one. An item is a tile of one
/// sequence's rows, and a part is what one workgroup sums of an item's keys.
struct AttentionParts {
  /// The fields of a record. An item that was not split has no rows to merge.
  /// The last record has the number of the others instead.
  enum Field : uint8_t { FirstRow, Rows, FirstPart, Parts, NumFields };

  explicit AttentionParts(ValueRange all)
      : records(all[0]), statistics(all[1]), sums(all[2]) {}

  /// `[items + 1, NumFields]`.
  Value records;
  /// `[2, heads, kShortRows, parts]`: the score that each part's weights are
  /// relative to, and their total.
  Value statistics;
  /// `[parts, heads, kShortRows, width]`: the weighted values.
  Value sums;
};

/// The kernel for the other sequences. It writes `types`: AttentionParts, and
/// the op's result.
KernelOp buildShortKernel(KernelBuilder &b, const Attention &attention,
                          const AttentionTile &tile, TypeRange types);

/// The parts that are merged at once, unless they are many. So few take so few
/// registers that all workgroups of a large batch are resident.
inline constexpr int64_t kFewParts = 8;

/// The parts and the columns that a merging workgroup reads at once.
struct MergeTile {
  bool hasManyParts;
  LayoutAttr layout;
  /// The workgroups that share a row's columns.
  int64_t slices;
};

/// Either is right for any number of parts.
MergeTile chooseMergeTile(const Attention &attention, bool hasManyParts);

/// The kernel that takes AttentionParts after the op's inputs, and writes their
/// rows of the result, and zeros for the tokens of no sequence.
KernelOp buildMergeKernel(KernelBuilder &b, const Attention &attention,
                          const MergeTile &tile, TypeRange types);

/// The workgroups that merge one item for one head of the caches.
inline int64_t getMergesPerItem(const Attention &attention) {
  return std::min(attention.group, kShortRows);
}

/// The long, the short and both merging kernels, by their op's types and
/// attributes.
using AttentionKernels =
    DenseMap<std::pair<Type, Attribute>, std::array<KernelOp, 4>>;

/// Replaces `op` by launches, or says in a remark why it stays. `kernels` keeps
/// those that later ops can share.
LogicalResult outlineAttention(PagedAttentionOp op, const Target &target,
                               bool portable, SymbolTable &symbols,
                               AttentionKernels &kernels);

/// Launches, at the insertion point, the kernels of an op on tensors and of the
/// quantisation of its heads. Gives the values and the scales, as `[tokens,
/// heads, .]`, or nothing if it can have no such kernels.
SmallVector<Value> launchQuantizedAttention(KernelBuilder &b,
                                            PagedAttentionOp op,
                                            QuantizeOp quantize,
                                            const Target &target, bool portable,
                                            SymbolTable &symbols,
                                            AttentionKernels &kernels);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_ATTENTION_ATTENTION_H
