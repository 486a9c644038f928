//===- OutlineAttention.cpp - Attention's launches, from the shapes alone -===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/Attention.h"
#include "Tile/PassDetail.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The long kernel runs if the batch has this many rows, over all heads, beyond
/// one token for each sequence. With fewer, most multiprocessors would idle.
static constexpr int64_t kRowsWorthLongKernel = 4096;
/// The workspace cannot depend on the device, so it has room for this many
/// workgroups of the short kernel.
static constexpr int64_t kMostShortWorkgroups = 2048;
/// Enough workgroups to clear the tokens of no sequence.
static constexpr int64_t kClearingWorkgroups = 1024;

namespace {
class AttentionLauncher {
public:
  AttentionLauncher(const Attention &attention, SymbolTable &symbols,
                    std::array<KernelOp, 3> &kernels, bool portable)
      : b(attention.op.getLoc(), attention.op), attention(attention),
        op(attention.op), symbols(symbols), kernels(kernels),
        portable(portable), heads(attention.keys.shape.heads),
        tokens(b.dim(op.getQuery(), 0)), sequences(b.dim(op.getLengths(), 0)),
        rows(tokens * attention.group) {}

  LogicalResult run();

private:
  /// Returns the most rows of a sequence that it leaves to the short kernel.
  Value launchLong(const AttentionTile &tile, int64_t spareRows);
  void launchShort(const AttentionTile &tile, Value mostRows, Int items);
  void launch(KernelOp &kernel, function_ref<KernelOp(KernelBuilder &)> build,
              Int workgroups, ValueRange inputs, ValueRange outputs);
  Value allocate(ArrayRef<int64_t> shape, Int size, Type element) {
    return memref::AllocOp::create(b, MemRefType::get(shape, element),
                                   Value(size));
  }

  KernelBuilder b;
  const Attention &attention;
  PagedAttentionOp op;
  SymbolTable &symbols;
  std::array<KernelOp, 3> &kernels;
  bool portable;
  int64_t heads;
  Int tokens, sequences, rows;
};
} // namespace

void AttentionLauncher::launch(KernelOp &kernel,
                               function_ref<KernelOp(KernelBuilder &)> build,
                               Int workgroups, ValueRange inputs,
                               ValueRange outputs) {
  if (!kernel) {
    KernelBuilder apart(op.getLoc(), op.getContext());
    kernel = build(apart);
    kernel->setAttr(kPageSizeAttr,
                    b.getI64IntegerAttr(attention.keys.shape.pageSize));
    if (portable)
      kernel.setPortable(true);
    symbols.insert(kernel);
  }
  SmallVector<Value> all = op->getOperands().drop_back();
  llvm::append_range(all, inputs);
  LaunchOp::create(b, TypeRange(), kernel.getSymName(), workgroups, all,
                   outputs);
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
      b.wrap(b.select(runs, items * heads, b.index(0))), mostRows,
      op.getBuffer());
  return mostRows;
}

void AttentionLauncher::launchShort(const AttentionTile &tile, Value mostRows,
                                    Int items) {
  Int steps = (b.dim(op.getTable(), 1) * attention.keys.shape.pageSize)
                  .ceilDiv(tile.keys)
                  .max(1);
  Int mostShares =
      (items * steps).min(llvm::divideCeil(kMostShortWorkgroups, heads));
  Int count = mostShares + items;
  constexpr int64_t kAny = ShapedType::kDynamic;
  SmallVector<Value> parts = {
      allocate({kAny, AttentionParts::NumFields}, items + 1, b.getI32Type()),
      allocate({2, heads, kShortRows, kAny}, count, b.getF32Type()),
      allocate({kAny, heads, kShortRows, attention.width}, count,
               b.getF32Type())};
  SmallVector<Value> outputs = parts;
  outputs.push_back(op.getBuffer());

  // As many as run at once, so that all end together.
  Int resident =
      b.wrap(ProcessorCountOp::create(b)) * attention.getOccupancy(tile);
  launch(
      kernels[1],
      [&](KernelBuilder &in) {
        return buildShortKernel(in, attention, tile,
                                ValueRange(outputs).getTypes());
      },
      (resident / heads).max(1).min(mostShares) * heads, mostRows, outputs);

  Int merges = items * (heads * getMergesPerItem(attention));
  launch(
      kernels[2],
      [&](KernelBuilder &in) {
        return buildMergeKernel(in, attention, ValueRange(parts).getTypes());
      },
      merges.max((rows * heads).min(kClearingWorkgroups)), parts,
      op.getBuffer());
}

LogicalResult AttentionLauncher::run() {
  AttentionTile shortTile = attention.chooseShortTile();
  AttentionTile longTile = attention.chooseLongTile();
  int64_t spareRows = llvm::divideCeilSigned(kRowsWorthLongKernel, heads);
  bool hasLong = longTile.rows > kShortRows;
  if (std::optional<ArrayRef<int64_t>> sizes = op.getTile()) {
    hasLong = (*sizes)[0] != kShortRows;
    AttentionTile &tile = hasLong ? longTile : shortTile;
    tile = {(*sizes)[0], (*sizes)[1], 0};
    if (std::optional<std::string> misfit = attention.completeTile(tile))
      return emitError(op.getLoc(), "cannot use this tile: ") << *misfit;
    spareRows = 0;
  }

  Value mostRows = b.i32(llvm::maxIntN(32));
  Int shortRows = rows;
  if (hasLong) {
    mostRows = launchLong(longTile, spareRows);
    shortRows = rows.min(sequences * attention.group + spareRows);
  }
  Int items = (shortRows / kShortRows + sequences)
                  .min(tokens * llvm::divideCeil(attention.group, kShortRows));
  launchShort(shortTile, mostRows, items);
  op.erase();
  return success();
}

LogicalResult tile::outlineAttention(PagedAttentionOp op, const Target &target,
                                     bool portable, SymbolTable &symbols,
                                     AttentionKernels &kernels) {
  Target chip = target;
  if (portable)
    chip.warpgroup = nullptr;
  Attention attention(op, chip);
  if (std::optional<std::string> obstacle = attention.findObstacle()) {
    emitRemark(op.getLoc(), "this attention runs as a plain kernel: ")
        << *obstacle;
    return success();
  }
  auto types = TupleType::get(op.getContext(), op->getOperandTypes());
  return AttentionLauncher(attention, symbols,
                           kernels[{types, op->getPropertiesAsAttribute()}],
                           portable)
      .run();
}
