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

#include "Fuse/Siblings.h"
#include "Raise/DeadOps.h"
#include "Support/PassUtils.h"
#include "Tile/Attention/Attention.h"
#include "Tile/CacheUpdate.h"
#include "Tile/Evaluator.h"
#include "Tile/MatmulVariants.h"
#include "Tile/PassDetail.h"
#include "Tile/RowKernel.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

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
  FusionOutliner(ModuleOp module, const Target &target, bool portable,
                 bool maySplit, TuningFile &tuning)
      : symbols(module), rewriter(module.getContext()), target(target),
        portable(portable), maySplit(maySplit), tuning(tuning) {}

  void outline(FusionOp op);

  /// For an op in no fusion.
  void outlineAlone(Operation *op);

private:
  // These give whether the fusion is of a kind that has a kernel.
  bool launchMatmuls(ArrayRef<Operation *> anchors, const OpSet &members);
  bool launchUpdate(CacheUpdateOp op, const OpSet &members, ValueRange results);
  bool launchAttention(PagedAttentionOp op, Operation *last);
  bool launchRows(Operation *last, const OpSet &members);

  AttentionKernels attentionKernels;
  SymbolTable symbols;
  IRRewriter rewriter;
  const Target &target;
  bool portable, maySplit;
  TuningFile &tuning;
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

/// Has what reads the elements of `results` read those of `arrays`. Their ops
/// go on giving the sizes.
static void replaceElements(KernelBuilder &b, ValueRange results,
                            ValueRange arrays) {
  for (auto [result, array] : llvm::zip(results, arrays)) {
    Value replacement = reshapeLike(b, array, result);
    Value(result).replaceUsesWithIf(replacement, [](OpOperand &use) {
      return !isa<tensor::DimOp>(use.getOwner());
    });
  }
}

static Value createLike(KernelBuilder &b, Value tensor, Type element) {
  return tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), tensor), element);
}

/// Whether `value` is rows that the kernel of `update` can compute too.
static bool canAccompany(Value value, CacheUpdateOp update,
                         const OpSet &members) {
  auto type = cast<ShapedType>(value.getType());
  auto isMember = [&](Operation *op) { return members.contains(op); };
  return llvm::none_of(update->getUsers(), isMember) &&
         llvm::none_of(value.getUsers(), isMember) &&
         fusion::isFusable(value.getDefiningOp()) && type.getRank() == 3 &&
         !type.isDynamicDim(1) && !type.isDynamicDim(2) &&
         isa<FloatType>(type.getElementType()) &&
         type.getElementTypeBitWidth() <= 32;
}

bool FusionOutliner::launchUpdate(CacheUpdateOp op, const OpSet &members,
                                  ValueRange results) {
  SmallVector<Value> others;
  if (!results.empty() && canAccompany(results.back(), op, members))
    others.push_back(results.back());
  KernelBuilder b(op.getLoc(), op);
  if (!others.empty())
    b.setInsertionPointAfter(members.back());
  SmallVector<Value> outputs = op.getCaches();
  Int tokens = b.dim(op.getPlaces(), 0);
  for (Value rows : others) {
    outputs.push_back(createLike(b, rows, getElementTypeOrSelf(rows)));
    tokens = tokens.max(b.dim(rows, 0));
  }
  FusedSource source(op, members);
  LaunchOp launch = launchCacheUpdate(b, op, outputs, tokens, source, target,
                                      symbols, others);
  launch.setUpdatesCaches(true);
  op->replaceAllUsesWith(launch.getResults().drop_back(others.size()));
  replaceElements(b, others, launch.getResults().take_back(others.size()));
  return true;
}

bool FusionOutliner::launchMatmuls(ArrayRef<Operation *> anchors,
                                   const OpSet &members) {
  auto ops = llvm::map_to_vector(anchors, llvm::DynCastTo<ScaledMatmulOp>);
  ScaledMatmulOp first = ops.front();
  for (size_t i = 1; i < anchors.size(); ++i)
    if (!fusion::joinsSiblings(anchors[i], anchors.take_front(i)))
      return false;
  OpSet products(llvm::from_range, anchors);
  if (ops.size() > 1 && llvm::any_of(members, [&](Operation *op) {
        return fusion::readsFrom(op, products);
      }))
    return false;
  if (first.getGroups())
    return false;
  // `--sluice-outline-tiles` will say what is wrong with the matmul itself.
  Matmul matmul(ops, maySplit);
  std::unique_ptr<Tiling> tiling = chooseTiling(matmul, target, portable);
  std::optional<MatmulTile> requested = getRequestedTile(first);
  if (tiling->findObstacle() || (requested && tiling->checkTile(*requested)))
    return true;
  MatmulVariants variants(ops, *tiling, tuning);

  Operation *end =
      ops.size() == 1 ? findEpilogueEnd(first, members) : ops.back();
  if (!end)
    return false;
  SmallVector<Value> results;
  for (Operation *op : ops.size() == 1 ? ArrayRef(end) : anchors)
    results.push_back(op->getResult(0));

  KernelBuilder b(first.getLoc(), first.getContext());
  b.setInsertionPointAfter(end);
  Type elements = getElementTypeOrSelf(results.front());
  auto outputs = llvm::map_to_vector(ops, [&](ScaledMatmulOp op) {
    return createLike(b, op.getResult(), elements);
  });
  auto getKernel = [&](const MatmulTile &tile, MatmulStage stage,
                       SmallVector<Value> &operands) {
    KernelBuilder inside(b.getLoc(), b.getContext());
    Block *body = nullptr;
    KernelInputs inputs([&](Value outside) {
      return getOrAddArgument(*body, operands, outside);
    });
    auto apply = [&](Value part, Int row, Int column, bool isTransposed) {
      body =
          inside.getBlock()->getParent()->getParentOfType<KernelOp>().getBody();
      return Evaluator(inside, members, inputs)
          .follow(results.front(), first.getResult(), part, row, column,
                  isTransposed);
    };
    Epilogue epilogue{elements, apply};
    return addOrReuse(buildMatmulKernel(inside, ops, *tiling, tile, stage,
                                        ops.size() == 1 ? &epilogue : nullptr),
                      symbols);
  };
  replaceElements(b, results,
                  variants.launch(b, getKernelInputs(ops), outputs, getKernel));
  return true;
}

bool FusionOutliner::launchAttention(PagedAttentionOp op, Operation *last) {
  auto quantize = dyn_cast<QuantizeOp>(last);
  if (!quantize || !fusion::quantizesHeads(quantize, op))
    return false;
  KernelBuilder b(op.getLoc(), op.getContext());
  b.setInsertionPointAfter(quantize);
  replaceElements(b, quantize.getResults(),
                  launchQuantizedAttention(b, op, quantize, target, portable,
                                           symbols, attentionKernels));
  return true;
}

bool FusionOutliner::launchRows(Operation *last, const OpSet &members) {
  if (!fusion::endsRowKernel(last))
    return false;
  LaunchOp launch = launchRowKernel(last, members, target, symbols);
  KernelBuilder b(last->getLoc(), last->getContext());
  b.setInsertionPointAfter(launch);
  replaceElements(b, last->getResults(), launch.getResults());
  fusion::dropAssertions(rewriter, last);
  return true;
}

void FusionOutliner::outline(FusionOp op) {
  SmallVector<Operation *> anchors = op.getAnchors();
  OpSet members(llvm::from_range,
                llvm::make_pointer_range(op.getBody()->without_terminator()));
  auto results = llvm::filter_to_vector(
      op.getBody()->getTerminator()->getOperands(), llvm::IsaPred<OpResult>);
  bool isCompiled = op->getParentOfType<ModuleOp>() == symbols.getOp();
  Location loc = op.getLoc();
  op.inlineRegion(rewriter);
  if (!target.isGpu() || !isCompiled || members.empty())
    return;

  bool hasKernel = false;
  if (anchors.empty())
    hasKernel = launchRows(members.back(), members);
  else if (isa<ScaledMatmulOp>(anchors.front()))
    hasKernel = launchMatmuls(anchors, members);
  else if (auto update = dyn_cast<CacheUpdateOp>(anchors.front()))
    hasKernel = anchors.size() == 1 && launchUpdate(update, members, results);
  else
    hasKernel = launchAttention(cast<PagedAttentionOp>(anchors.front()),
                                members.back());
  if (!hasKernel)
    emitRemark(loc, "this fusion runs as separate kernels: its ops break rule "
                    "F1, F2, F3 or S1");
  raising::eraseDeadOps(rewriter, members.getArrayRef());
}

void FusionOutliner::outlineAlone(Operation *op) {
  OpSet members(llvm::from_range, ArrayRef(op));
  if (!llvm::all_of(op->getUses(), raising::usesOnlyShape) &&
      launchRows(op, members))
    raising::eraseDeadOps(rewriter, op);
}

namespace {
struct OutlineFusions : sluice::impl::OutlineFusionsPassBase<OutlineFusions> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    FailureOr<TuningFile> file = TuningFile::read(tuning, &getContext());
    if (!chip || failed(file))
      return signalPassFailure();
    if (chip->isGpu())
      file->checkUse(module, *chip, portable);
    SmallVector<FusionOp> fusions;
    module.walk([&](FusionOp op) { fusions.push_back(op); });
    FusionOutliner outliner(module, *chip, portable, splitK, *file);
    for (FusionOp op : fusions)
      outliner.outline(op);
    if (!chip->isGpu())
      return;

    SmallVector<Operation *> others;
    for (auto function : module.getOps<func::FuncOp>()) {
      function.walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp>(op))
          return WalkResult::advance();
        if (fusion::endsRowKernel(op))
          others.push_back(op);
        return WalkResult::skip();
      });
    }
    // Producers first, as only those can die with an op.
    for (Operation *op : others)
      outliner.outlineAlone(op);
  }
};
} // namespace
