//===- OutlineTiles.cpp - Turn matmuls into tile kernels ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/Attention.h"
#include "Tile/CacheUpdate.h"
#include "Tile/ChipModel.h"
#include "Tile/Matmul.h"
#include "Tile/PassDetail.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_OUTLINETILESPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static void outlineUpdate(CacheUpdateOp op, const Target &chip,
                          SymbolTable &symbols) {
  if (!llvm::all_of(op->getOperandTypes(), isContiguousBuffer))
    return;
  KernelBuilder b(op.getLoc(), op);
  UpdateSource source;
  launchCacheUpdate(b, op, op.getCaches(), b.dim(op.getPlaces(), 0), source,
                    chip, symbols);
  op.erase();
}

namespace {
struct OutlineTiles : sluice::impl::OutlineTilesPassBase<OutlineTiles> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTileTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    SmallVector<ScaledMatmulOp> matmuls;
    getOperation().walk([&](ScaledMatmulOp op) {
      if (op.getBuffer() && op->getParentOfType<ModuleOp>() == getOperation())
        matmuls.push_back(op);
    });
    SymbolTable symbols(getOperation());
    kernels.clear();
    for (ScaledMatmulOp op : matmuls)
      if (failed(outline(op, *chip, symbols)))
        signalPassFailure();

    getOperation().walk([&](CacheUpdateOp op) {
      if (op.getNumResults() == 0 &&
          op->getParentOfType<ModuleOp>() == getOperation())
        outlineUpdate(op, *chip, symbols);
    });
    AttentionKernels attentionKernels;
    getOperation().walk([&](PagedAttentionOp op) {
      if (op.getBuffer() && op->getParentOfType<ModuleOp>() == getOperation() &&
          failed(
              outlineAttention(op, *chip, portable, symbols, attentionKernels)))
        signalPassFailure();
    });
  }

private:
  LogicalResult outline(ScaledMatmulOp op, const Target &chip,
                        SymbolTable &symbols);

  /// Kernels by their op's operand types and attributes.
  DenseMap<std::pair<Type, Attribute>, KernelOp> kernels;
};
} // namespace

LogicalResult OutlineTiles::outline(ScaledMatmulOp op, const Target &chip,
                                    SymbolTable &symbols) {
  Matmul matmul(op);
  std::unique_ptr<Tiling> tiling = chooseTiling(matmul, chip, portable);
  Obstacle obstacle = tiling->findObstacle();
  if (!llvm::all_of(op->getOperandTypes(), isContiguousBuffer))
    obstacle = "an operand is not a contiguous buffer";
  if (obstacle) {
    emitRemark(op.getLoc(), "this matmul runs as a plain kernel: ")
        << *obstacle;
    return success();
  }
  MatmulTile tile = tiling->chooseTile();
  if (std::optional<MatmulTile> requested = getRequestedTile(op)) {
    tile = *requested;
    if (Obstacle misfit = tiling->checkTile(tile)) {
      if (!createPortableTiling(matmul, chip)->checkTile(tile))
        *misfit += "; the portable schedule, which --disable=tma selects, can";
      return emitError(op.getLoc(), "cannot use this tile: ") << *misfit;
    }
  }

  KernelBuilder b(op.getLoc(), op.getContext());
  KernelOp &kernel = kernels[{b.getTupleType(op->getOperandTypes()),
                              op->getPropertiesAsAttribute()}];
  if (!kernel) {
    kernel = buildMatmulKernel(b, op, *tiling, tile);
    symbols.insert(kernel);
  }

  b.setInsertionPoint(op);
  LaunchOp::create(b, TypeRange(), kernel.getSymName(),
                   countTiles(b, op.getBuffer(), tile),
                   op->getOperands().drop_back(), op.getBuffer());
  op.erase();
  return success();
}
