//===- OutlineFusions.cpp - Giving each fusion its anchor's kernel --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A fusion is first inlined, which is right on every target. A launch then
// replaces its results if there is a kernel for it, and the ops that only it
// needed die. Checks of sizes and other scalar code thus stay on the host.
//
//===----------------------------------------------------------------------===//

#include "Raise/DeadOps.h"
#include "Support/PassUtils.h"
#include "Tile/CacheUpdate.h"
#include "Tile/Evaluator.h"
#include "Tile/Matmul.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_OUTLINEFUSIONSPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using fusion::OpSet;

namespace {
class FusionOutliner {
public:
  FusionOutliner(ModuleOp module, const Target &target, bool portable)
      : symbols(module), rewriter(module.getContext()), target(target),
        portable(portable) {}

  void outline(FusionOp op);

private:
  void launchMatmul(ScaledMatmulOp op, const OpSet &members);
  void launchUpdate(CacheUpdateOp op, const OpSet &members);

  SymbolTable symbols;
  IRRewriter rewriter;
  const Target &target;
  bool portable;
};

/// Computes the rows and the places of an update, where its fusion does.
class FusedSource final : public UpdateSource {
public:
  FusedSource(CacheUpdateOp op, const OpSet &members)
      : places(op.getPlaces()), isUnique(op.getUnique()), members(members),
        inputs([this](Value outside) { return getInput(outside); }) {}

  Int getSize(KernelBuilder &b, Value array, int64_t dimension) override {
    if (!isComputed(array))
      return UpdateSource::getSize(b, array, dimension);
    return b.wrap(inputs.getSize(array, dimension));
  }

  Int lookUp(KernelBuilder &b, Value array, ArrayRef<Int> indices,
             Int mask) override {
    if (array != places || !isComputed(array))
      return UpdateSource::lookUp(b, array, indices, mask);
    Value entries = Evaluator(b, members, inputs)
                        .read(array, {indices[0].to(b.getIndexType())});
    Type i64 = b.getI64Type();
    return b.wrap(
        b.select(mask, b.wrap(entries).toSigned(i64), b.constant(i64, -1)));
  }

  Value getRows(KernelBuilder &b, Value rows, VectorType tile, Int token,
                Int head, Int column) override {
    if (!isComputed(rows))
      return UpdateSource::getRows(b, rows, tile, token, head, column);
    TileMath math(b, /*isExact=*/true);
    Value tokens = token + math.count(0, tile.getDimSize(0));
    Value columns = column + math.count(1, tile.getDimSize(1));
    return math.broadcast(
        Evaluator(b, members, inputs).read(rows, {tokens, head, columns}),
        tile);
  }

  Widths getWidths(Value rows) override {
    if (!isComputed(rows))
      return UpdateSource::getWidths(rows);
    // Each tile repeats the reductions of its blocks, and needs room for them.
    if (llvm::any_of(members, llvm::IsaPred<QuantizeOp>))
      return {64, 64};
    // Eight elements for each lane.
    return {isUnique ? 64 : 32, 128};
  }

private:
  bool isComputed(Value array) const {
    return members.contains(array.getDefiningOp());
  }

  Value places;
  bool isUnique;
  const OpSet &members;
  KernelInputs inputs;
};
} // namespace

void FusionOutliner::launchUpdate(CacheUpdateOp op, const OpSet &members) {
  KernelBuilder b(op.getLoc(), op);
  FusedSource source(op, members);
  LaunchOp launch = launchCacheUpdate(
      b, op, op.getCaches(), b.dim(op.getPlaces(), 0), source, target, symbols);
  launch.setUpdatesCaches(true);
  op->replaceAllUsesWith(launch);
}

/// The last op of the epilogue that `members` give `matmul`, or null.
static Operation *findEpilogueEnd(ScaledMatmulOp matmul, const OpSet &members) {
  OpSet followers;
  followers.insert(matmul);
  for (Operation *op : members) {
    if (!fusion::readsFrom(op, followers))
      continue;
    if (!fusion::isFusable(op) || !fusion::followsInPlace(op, followers))
      return nullptr;
    followers.insert(op);
  }
  Operation *end = followers.back();
  auto isInside = [&](OpOperand &use) {
    return followers.contains(use.getOwner()) || raising::usesOnlyShape(use);
  };
  for (Operation *op : llvm::drop_end(followers))
    if (!llvm::all_of(op->getUses(), isInside))
      return nullptr;
  bool isStorable = getElementTypeOrSelf(end->getResult(0)).isIntOrFloat();
  return end != matmul && end->getNumResults() == 1 && isStorable ? end
                                                                  : nullptr;
}

static Value reshapeLike(KernelBuilder &b, Value matrix, Value like) {
  if (matrix.getType() == like.getType() &&
      cast<TensorType>(like.getType()).getNumDynamicDims() < 2)
    return matrix;
  SmallVector<Value> sizes = getValueOrCreateConstantIndexOp(
      b, b.getLoc(), tensor::getMixedSizes(b, b.getLoc(), like));
  auto shapeType = RankedTensorType::get(std::ssize(sizes), b.getIndexType());
  return tensor::ReshapeOp::create(
      b, like.getType(), matrix,
      tensor::FromElementsOp::create(b, shapeType, sizes));
}

void FusionOutliner::launchMatmul(ScaledMatmulOp op, const OpSet &members) {
  // `--sluice-outline-tiles` will say what is wrong with the matmul itself.
  Matmul matmul(op);
  std::unique_ptr<Tiling> tiling = chooseTiling(matmul, target, portable);
  if (tiling->findObstacle())
    return;
  std::optional<MatmulTile> requested = getRequestedTile(op);
  if (requested && tiling->checkTile(*requested))
    return;
  MatmulTile tile = requested ? *requested : tiling->chooseTile();
  Operation *end = findEpilogueEnd(op, members);
  if (!end) {
    emitRemark(op.getLoc(), "this fusion runs as separate kernels: what "
                            "follows the product breaks rule F1, F2 or F3");
    return;
  }

  Value result = end->getResult(0);
  KernelBuilder b(op.getLoc(), op.getContext());
  SmallVector<Value> operands = op->getOperands();
  KernelInputs inputs([&](Value outside) {
    return getOrAddArgument(*b.getInsertionBlock(), operands, outside);
  });
  auto apply = [&](Value product, Int row, Int column) {
    return Evaluator(b, members, inputs)
        .follow(result, op.getResult(), product, row, column);
  };
  Epilogue epilogue{getElementTypeOrSelf(result), apply};
  KernelOp kernel =
      addOrReuse(buildMatmulKernel(b, op, *tiling, tile, &epilogue), symbols);

  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  llvm::erase_if(
      uses, [](OpOperand *use) { return isa<tensor::DimOp>(use->getOwner()); });
  b.setInsertionPointAfter(end);
  Value output = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), op.getResult()),
      epilogue.elementType);
  auto launch = LaunchOp::create(b, output.getType(), kernel.getSymName(),
                                 countTiles(b, output, tile), operands, output);
  Value replacement = reshapeLike(b, launch.getResult(0), result);
  for (OpOperand *use : uses)
    use->set(replacement);
}

void FusionOutliner::outline(FusionOp op) {
  Operation *anchor = op.getAnchor();
  OpSet members(llvm::from_range,
                llvm::make_pointer_range(op.getBody()->without_terminator()));
  bool isCompiled = op->getParentOfType<ModuleOp>() == symbols.getOp();
  op.inlineRegion(rewriter);
  if (!target.isGpu() || !isCompiled)
    return;
  if (auto matmul = dyn_cast<ScaledMatmulOp>(anchor))
    launchMatmul(matmul, members);
  else
    launchUpdate(cast<CacheUpdateOp>(anchor), members);
  raising::eraseDeadOps(rewriter, members.getArrayRef());
}

namespace {
struct OutlineFusions : sluice::impl::OutlineFusionsPassBase<OutlineFusions> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    if (!chip)
      return signalPassFailure();
    SmallVector<FusionOp> fusions;
    module.walk([&](FusionOp op) { fusions.push_back(op); });
    FusionOutliner outliner(module, *chip, portable);
    for (FusionOp op : fusions)
      outliner.outline(op);
  }
};
} // namespace
