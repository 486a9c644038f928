//===- RewriteGathers.cpp - Work on a shard before it is gathered ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Both rewrites need the op that follows the gather to treat each shard apart:
//
//   R1. No block of scales spans two shards.
//   R2. For `quantize`, nothing else reads the gathered tensor, and it is in
//       no branch.
//   R3. For `scaled_matmul`, rows are gathered, and not columns of K.
//   R4. For `scaled_matmul`, the time that is hidden exceeds what it costs to
//       cut the product up.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Functions.h"
#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Shard/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Passes/Schedule.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_REWRITEGATHERSPASS
#include "sluice/Passes/Schedule.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::schedule;

/// Each shard gets a product of its own in the IR.
static constexpr int64_t kMostShards = 64;

/// The gather that gives `tensor`, or null.
static StartOpInterface findGather(Value tensor, Operation *user) {
  auto wait = tensor ? tensor.getDefiningOp<WaitOp>() : nullptr;
  if (!wait || wait->getBlock() != user->getBlock() ||
      !wait.getStart().gathers())
    return nullptr;
  return wait.getStart();
}

static Value getShard(StartOpInterface gather, Value gathered) {
  return gather.getInputs()[cast<OpResult>(gathered).getResultNumber()];
}

/// R1.
static bool holdsWholeBlocks(Value shard, int64_t dim, int64_t block) {
  int64_t size = cast<TensorType>(shard.getType()).getDimSize(dim);
  return block == 1 ||
         (block > 0 && ShapedType::isStatic(size) && size % block == 0);
}

static Value castTo(RewriterBase &rewriter, Value tensor, Value like) {
  return rewriter.createOrFold<tensor::CastOp>(like.getLoc(), like.getType(),
                                               tensor);
}

//===----------------------------------------------------------------------===//
// quantize
//===----------------------------------------------------------------------===//

static void quantizeFirst(RewriterBase &rewriter, QuantizeOp op) {
  Value wide = op.getInput();
  StartOpInterface gather = findGather(wide, op);
  if (!gather || gather.getInputs().size() == StartOpInterface::kMostInputs)
    return;
  auto decline = [&] {
    return emitRemark(op.getLoc(), "not quantised before it is gathered: ");
  };
  Value shard = getShard(gather, wide);
  int64_t dim = gather.getDimension().value_or(0);
  if (!holdsWholeBlocks(shard, dim, op.getBlock()[dim])) {
    decline() << "a block may span two shards (rule R1)";
    return;
  }
  if (!wide.hasOneUse()) {
    decline() << "the wide values have other users (rule R2)";
    return;
  }
  if (isInBranch(op)) {
    decline() << "other ranks may be in another branch (rule R2)";
    return;
  }

  rewriter.setInsertionPoint(gather);
  auto local = cast<QuantizeOp>(rewriter.clone(*op));
  auto type = cast<TensorType>(shard.getType());
  local.getInputMutable().assign(shard);
  local.getValues().setType(type.clone(getElementTypeOrSelf(op.getValues())));
  local.getScales().setType(
      type.clone(QuantizeOp::getScaleShape(type.getShape(), op.getBlock()),
                 getElementTypeOrSelf(op.getScales())));
  // The values take the place of the wide tensor, and the scales come last.
  unsigned index = cast<OpResult>(wide).getResultNumber();
  SmallVector<Value> inputs = gather.getInputs();
  inputs[index] = local.getValues();
  inputs.push_back(local.getScales());
  StartOpInterface narrow = gather.cloneOn(rewriter, inputs);

  WaitOp old = gather.getWait();
  rewriter.setInsertionPoint(old);
  ValueRange results =
      WaitOp::create(rewriter, old.getLoc(), narrow->getResult(0)).getResults();
  rewriter.replaceOp(op, {castTo(rewriter, results[index], op.getValues()),
                          castTo(rewriter, results.back(), op.getScales())});
  rewriter.replaceAllUsesWith(old.getResults(), results.drop_back());
  rewriter.eraseOp(old);
  rewriter.eraseOp(gather);
}

//===----------------------------------------------------------------------===//
// scaled_matmul
//===----------------------------------------------------------------------===//

namespace {
/// A product, one of whose matrices is gathered.
class GatheredProduct {
public:
  GatheredProduct(ScaledMatmulOp op, int64_t side, StartOpInterface gather)
      : op(op), side(side), gather(gather), factor(op.getFactors()[side]),
        members(gather.getGroupSize()) {}

  /// Emits a remark for a near miss.
  bool isWorthCutting(const CostModel &model);
  void cut(RewriterBase &rewriter);

private:
  bool hasRowScales() const {
    return factor.scales && factor.block[0] != kWholeDimension;
  }
  bool waitsForOthers();
  double estimateGain(const CostModel &model);
  Value getRows(KernelBuilder &b, Value whole, Int member, bool isOwn);
  Value multiplyShard(KernelBuilder &b, Value result, Int member, bool isOwn);

  ScaledMatmulOp op;
  int64_t side;
  StartOpInterface gather;
  ScaledMatmulOp::Factor factor;
  int64_t members;
};
} // namespace

/// Whether the wait has to come before the product, even of the own shard.
bool GatheredProduct::waitsForOthers() {
  WaitOp wait = gather.getWait();
  return llvm::any_of(wait->getUses(), [&](OpOperand &use) {
    Operation *user = op->getBlock()->findAncestorOpInBlock(*use.getOwner());
    if (user != op)
      return !user || user->isBeforeInBlock(op);
    bool isCut = use.get() == factor.values ||
                 (use.get() == factor.scales && hasRowScales());
    ScaledMatmulOp::Factor other = op.getFactors()[1 - side];
    return !isCut || use.get() == other.values || use.get() == other.scales;
  });
}

double GatheredProduct::estimateGain(const CostModel &model) {
  Value shard = getShard(gather, factor.values),
        other = op.getFactors()[1 - side].values;
  double results = model.getSize(shard, 0) * model.getSize(other, 0);
  double resultBytes =
      results * op.getResult().getType().getElementTypeBitWidth() / 8;
  auto estimate = [&](double shards) {
    return model.getKernelTime(
        model.getBytes(other) + shards * (model.getBytes(shard) + resultBytes),
        shards * 2 * results * model.getSize(shard, 1));
  };
  // Rows of the right matrix give columns of the result, which must be copied.
  double one =
      estimate(1) + (side == 0 ? 0 : model.getKernelTime(2 * resultBytes, 0));
  auto shards = static_cast<double>(members);
  return std::min(model.getTransferTime(gather), one) -
         (shards * one - estimate(shards));
}

bool GatheredProduct::isWorthCutting(const CostModel &model) {
  if (members == 1 || members > kMostShards || waitsForOthers())
    return false;
  auto decline = [&](StringRef reason) {
    emitRemark(op.getLoc(), "not started on this rank's own shard: ") << reason;
    return false;
  };
  if (gather.getDimension() != 0)
    return decline("the shards are parts of K (rule R3)");
  if (hasRowScales() &&
      !holdsWholeBlocks(getShard(gather, factor.values), 0, factor.block[0]))
    return decline("a block of scales may span two shards (rule R1)");
  if (estimateGain(model) <= 0)
    return decline("a product for each shard would cost more time than it "
                   "hides (rule R4)");
  return true;
}

/// One member's share of the rows of `whole`.
Value GatheredProduct::getRows(KernelBuilder &b, Value whole, Int member,
                               bool isOwn) {
  bool isGathered = findGather(whole, op) == gather;
  if (isOwn && isGathered)
    return getShard(gather, whole);
  Value shard = getShard(gather, factor.values);
  Int rows = b.dim(shard, 0) / (whole == factor.values ? 1 : factor.block[0]);
  Value like = isGathered ? getShard(gather, whole) : whole;
  OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1);
  return tensor::ExtractSliceOp::create(
      b, whole, {Value(member * rows), zero},
      {getAsOpFoldResult(rows), tensor::getMixedSize(b, b.getLoc(), like, 1)},
      {one, one});
}

Value GatheredProduct::multiplyShard(KernelBuilder &b, Value result, Int member,
                                     bool isOwn) {
  Value rows = getRows(b, factor.values, member, isOwn);
  Value scales =
      hasRowScales() ? getRows(b, factor.scales, member, isOwn) : nullptr;
  auto product = cast<ScaledMatmulOp>(b.clone(*op));
  (side == 0 ? product.getLhsMutable() : product.getRhsMutable()).assign(rows);
  if (scales)
    (side == 0 ? product.getLhsScaleMutable() : product.getRhsScaleMutable())
        .assign(scales);
  Value piece = product.getResult();
  RankedTensorType type = op.getResult().getType();
  SmallVector<int64_t> shape(type.getShape());
  shape[side] = cast<TensorType>(rows.getType()).getDimSize(0);
  piece.setType(type.clone(shape));

  SmallVector<OpFoldResult> offsets(2, b.getIndexAttr(0)),
      strides(2, b.getIndexAttr(1));
  offsets[side] = Value(member * b.dim(getShard(gather, factor.values), 0));
  return tensor::InsertSliceOp::create(
      b, piece, result, offsets, tensor::getMixedSizes(b, b.getLoc(), piece),
      strides);
}

void GatheredProduct::cut(RewriterBase &rewriter) {
  KernelBuilder b(op.getLoc(), op);
  RankedTensorType type = op.getResult().getType();
  SmallVector<Value> sizes;
  for (int64_t dim : {0, 1})
    if (type.isDynamicDim(dim))
      sizes.push_back(dim == side
                          ? b.dim(getShard(gather, factor.values), 0) * members
                          : b.dim(op.getFactors()[dim].values, 0));
  Value result = tensor::EmptyOp::create(b, type, sizes);
  Int own = b.wrap(shard::createProcessLinearIndex(
      gather.getGridAttr().getValue(), gather.getGridAxes(), b));
  result = multiplyShard(b, result, own, /*isOwn=*/true);
  rewriter.moveOpBefore(gather.getWait(), op);
  for (int64_t distance : llvm::seq<int64_t>(1, members))
    result =
        multiplyShard(b, result, (own + distance) % members, /*isOwn=*/false);
  rewriter.replaceOp(op, result);
}

static void multiplyOwnShardFirst(RewriterBase &rewriter,
                                  const CostModel &model, ScaledMatmulOp op) {
  for (int64_t side : {0, 1}) {
    StartOpInterface gather = findGather(op.getFactors()[side].values, op);
    if (!gather)
      continue;
    if (GatheredProduct product(op, side, gather);
        product.isWorthCutting(model))
      return product.cut(rewriter);
  }
}

static void rewriteBlock(RewriterBase &rewriter, const CostModel &model,
                         Block &block) {
  for (QuantizeOp op : llvm::to_vector(block.getOps<QuantizeOp>()))
    quantizeFirst(rewriter, op);
  for (ScaledMatmulOp op : llvm::to_vector(block.getOps<ScaledMatmulOp>()))
    if (!op.getGroups())
      multiplyOwnShardFirst(rewriter, model, op);
}

namespace {
struct RewriteGathersPass
    : sluice::impl::RewriteGathersPassBase<RewriteGathersPass> {
  void runOnOperation() override {
    if (failed(scheduleBlocks(getOperation(), rewriteBlock)))
      signalPassFailure();
  }
};
} // namespace
