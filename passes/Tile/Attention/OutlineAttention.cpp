//===- OutlineAttention.cpp - Attention's launches, from the shapes alone -===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/Attention.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The long kernel runs if the batch has this many rows, over all heads, beyond
/// one token for each sequence. With fewer, most multiprocessors would idle.
static constexpr int64_t kRowsWorthLongKernel = 4096;
/// The workspace cannot depend on the device, so it has room for this many
/// workgroups of the short kernel.
static constexpr int64_t kMostShortWorkgroups = 2048;
/// A smaller share of the keys would take longer to merge than it saves.
static constexpr int64_t kLeastSteps = 4;
/// With more items, over all heads, the workgroups are too few to split each
/// into many parts.
static constexpr int64_t kFewItems = 40;
/// Enough workgroups to clear the tokens of no sequence.
static constexpr int64_t kClearingWorkgroups = 1024;

static AttentionKernels::key_type getKey(const Attention &attention) {
  Builder b(attention.op);
  SmallVector<Type> types(attention.op->getOperandTypes());
  llvm::append_range(types, attention.getOutputTypes());
  SmallVector<Attribute> attributes = {
      attention.op->getPropertiesAsAttribute()};
  if (attention.quantize)
    attributes.push_back(attention.quantize->getPropertiesAsAttribute());
  return {b.getTupleType(types), b.getArrayAttr(attributes)};
}

/// Says why `attention` cannot take the tile that it asks for, if so.
static std::optional<std::string> chooseTiles(const Attention &attention,
                                              AttentionTile &shortTile,
                                              AttentionTile &longTile) {
  shortTile = attention.chooseShortTile();
  longTile = attention.chooseLongTile();
  std::optional<ArrayRef<int64_t>> sizes = attention.op.getTile();
  if (!sizes)
    return std::nullopt;
  longTile = {(*sizes)[0], (*sizes)[1], 0};
  return attention.completeTile(
      longTile.rows == kShortRows ? shortTile = longTile : longTile);
}

namespace {
class AttentionLauncher {
public:
  AttentionLauncher(KernelBuilder &b, const Attention &attention,
                    SymbolTable &symbols, AttentionKernels &known,
                    bool portable)
      : b(b), attention(attention), op(attention.op), symbols(symbols),
        kernels(known[getKey(attention)]), portable(portable),
        heads(attention.keys.shape.heads), tokens(b.dim(op.getQuery(), 0)),
        sequences(b.dim(op.getLengths(), 0)), rows(tokens * attention.group) {}

  /// Gives what the kernels have written.
  SmallVector<Value> run(const AttentionTile &shortTile,
                         const AttentionTile &longTile);

private:
  /// Returns the most rows of a sequence that it leaves to the short kernel.
  Value launchLong(const AttentionTile &tile, int64_t spareRows);
  void launchShort(const AttentionTile &tile, Value mostRows, Int items);
  void launchMerge(Int records, Int areMany, ValueRange parts);
  void launch(KernelOp &kernel, function_ref<KernelOp(KernelBuilder &)> build,
              Int workgroups, ValueRange inputs,
              MutableArrayRef<Value> parts = {});
  Value allocate(ArrayRef<int64_t> shape, Value size, Type element) {
    ValueRange sizes = ShapedType::isStaticShape(shape) ? ValueRange() : size;
    if (op.getBuffer())
      return memref::AllocOp::create(b, MemRefType::get(shape, element), sizes);
    return tensor::EmptyOp::create(b, shape, element, sizes);
  }

  KernelBuilder &b;
  const Attention &attention;
  PagedAttentionOp op;
  SymbolTable &symbols;
  std::array<KernelOp, 4> &kernels;
  bool portable;
  int64_t heads;
  Int tokens, sequences, rows;
  SmallVector<Value> outputs;
};
} // namespace

void AttentionLauncher::launch(KernelOp &kernel,
                               function_ref<KernelOp(KernelBuilder &)> build,
                               Int workgroups, ValueRange inputs,
                               MutableArrayRef<Value> parts) {
  if (!kernel) {
    KernelBuilder apart(op.getLoc(), op.getContext());
    kernel = build(apart);
    kernel->setAttr(kPageSizeAttr,
                    b.getI64IntegerAttr(attention.keys.shape.pageSize));
    if (portable)
      kernel.setPortable(true);
    symbols.insert(kernel);
  }
  SmallVector<Value> all = op->getOperands().drop_back(op.getBuffer() ? 1 : 0);
  llvm::append_range(all, inputs);
  auto written = llvm::to_vector(llvm::concat<Value>(parts, outputs));
  auto launched =
      LaunchOp::create(b, op.getBuffer() ? TypeRange() : TypeRange(written),
                       kernel.getSymName(), workgroups, all, written);
  for (auto [array, result] :
       llvm::zip(llvm::concat<Value>(parts, outputs), launched.getResults()))
    array = result;
}

Value AttentionLauncher::launchLong(const AttentionTile &tile,
                                    int64_t spareRows) {
  int64_t shortRows = std::max(kShortRows, attention.group);
  Int runs = rows >= (spareRows == 0 ? b.index(0)
                                     : sequences * attention.group + spareRows);
  Value mostRows = b.select(runs, b.i32(shortRows), b.i32(llvm::maxIntN(32)));
  // Each long sequence may end in a partial tile.
  Int items = rows / tile.rows + sequences.min(rows / (shortRows + 1));
  launch(
      kernels[0],
      [&](KernelBuilder &in) { return buildLongKernel(in, attention, tile); },
      b.wrap(b.select(runs, items * heads, b.index(0))), mostRows);
  return mostRows;
}

void AttentionLauncher::launchShort(const AttentionTile &tile, Value mostRows,
                                    Int items) {
  Int steps = (b.dim(op.getTable(), 1) * attention.keys.shape.pageSize)
                  .ceilDiv(tile.keys)
                  .max(1);
  Int mostShares = (items * steps)
                       .ceilDiv(kLeastSteps)
                       .min(llvm::divideCeil(kMostShortWorkgroups, heads));
  Int count = mostShares + items;
  constexpr int64_t kAny = ShapedType::kDynamic;
  SmallVector<Value> parts = {
      allocate({kAny, AttentionParts::NumFields}, items + 1, b.getI32Type()),
      allocate({2, heads, kShortRows, kAny}, count, b.getF32Type()),
      allocate({kAny, heads, kShortRows, attention.width}, count,
               b.getF32Type())};
  SmallVector<Type> types(ValueRange(parts).getTypes());
  llvm::append_range(types, attention.getOutputTypes());

  // As many as run at once, so that all end together.
  Int resident =
      b.wrap(ProcessorCountOp::create(b)) * attention.getOccupancy(tile);
  Int shares = (resident / heads).max(1).min(mostShares);
  launch(
      kernels[1],
      [&](KernelBuilder &in) {
        return buildShortKernel(in, attention, tile, types);
      },
      shares * heads, mostRows, parts);

  // Without the device's size in it, this folds for static shapes.
  Int areMany =
      (items * heads < kFewItems + 1) & (items * kFewParts < mostShares);
  launchMerge(items.min(shares), areMany, parts);
}

void AttentionLauncher::launchMerge(Int records, Int areMany,
                                    ValueRange parts) {
  Int merges = records * (heads * getMergesPerItem(attention));
  for (bool hasManyParts : {false, true}) {
    Int runs = areMany.equals(hasManyParts);
    if (isZeroInteger(Value(runs)))
      continue;
    MergeTile tile = chooseMergeTile(attention, hasManyParts);
    Int clearing = (rows * heads).min(kClearingWorkgroups / tile.slices);
    launch(
        kernels[2 + hasManyParts],
        [&](KernelBuilder &in) {
          return buildMergeKernel(in, attention, tile, parts.getTypes());
        },
        b.wrap(b.select(runs, merges.max(clearing) * tile.slices, b.index(0))),
        parts);
  }
}

SmallVector<Value> AttentionLauncher::run(const AttentionTile &shortTile,
                                          const AttentionTile &longTile) {
  for (Type type : attention.getOutputTypes()) {
    auto array = cast<ShapedType>(type);
    outputs.push_back(op.getBuffer() ? op.getBuffer()
                                     : allocate(array.getShape(), tokens,
                                                array.getElementType()));
  }
  int64_t spareRows =
      op.getTile() ? 0 : llvm::divideCeilSigned(kRowsWorthLongKernel, heads);
  Value mostRows = b.i32(llvm::maxIntN(32));
  Int shortRows = rows;
  if (longTile.rows > kShortRows) {
    mostRows = launchLong(longTile, spareRows);
    shortRows = rows.min(sequences * attention.group + spareRows);
  }
  Int items = (shortRows / kShortRows + sequences)
                  .min(tokens * llvm::divideCeil(attention.group, kShortRows));
  launchShort(shortTile, mostRows, items);
  return outputs;
}

static Target getChip(Target target, bool portable) {
  if (portable)
    target.warpgroup = nullptr;
  return target;
}

LogicalResult tile::outlineAttention(PagedAttentionOp op, const Target &target,
                                     bool portable, SymbolTable &symbols,
                                     AttentionKernels &kernels) {
  Target chip = getChip(target, portable);
  Attention attention(op, chip);
  if (std::optional<std::string> obstacle = attention.findObstacle()) {
    emitRemark(op.getLoc(), "this attention runs as a plain kernel: ")
        << *obstacle;
    return success();
  }
  AttentionTile shortTile{}, longTile{};
  if (std::optional<std::string> misfit =
          chooseTiles(attention, shortTile, longTile))
    return emitError(op.getLoc(), "cannot use this tile: ") << *misfit;
  KernelBuilder b(op.getLoc(), op);
  AttentionLauncher(b, attention, symbols, kernels, portable)
      .run(shortTile, longTile);
  op.erase();
  return success();
}

SmallVector<Value>
tile::launchQuantizedAttention(KernelBuilder &b, PagedAttentionOp op,
                               QuantizeOp quantize, const Target &target,
                               bool portable, SymbolTable &symbols,
                               AttentionKernels &kernels) {
  Target chip = getChip(target, portable);
  Attention attention(op, chip);
  attention.quantize = quantize;
  AttentionTile shortTile{}, longTile{};
  if (attention.findObstacle() || chooseTiles(attention, shortTile, longTile))
    return {};
  return AttentionLauncher(b, attention, symbols, kernels, portable)
      .run(shortTile, longTile);
}
