//===- PrepareTensors.cpp - Rewrites that come before bufferization -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/PrepareTensors.h"

#include "Support/Caches.h"
#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;

/// `tensor.reshape` would read its shape from a buffer, hiding it from the
/// shapes function.
static LogicalResult expandReshape(tensor::ReshapeOp op,
                                   PatternRewriter &rewriter) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to)
    return failure();
  auto wholeRank = [](RankedTensorType type) {
    return SmallVector<ReassociationIndices>{
        llvm::to_vector<2>(llvm::seq(type.getRank()))};
  };

  Location loc = op.getLoc();
  Value flat = op.getSource();
  ArrayRef<ReassociationIndices> noGroups;
  if (from.getRank() == 0)
    flat = tensor::ExpandShapeOp::create(rewriter, loc, from.clone({1}), flat,
                                         noGroups);
  else if (from.getRank() > 1)
    flat =
        tensor::CollapseShapeOp::create(rewriter, loc, flat, wholeRank(from));
  int64_t length =
      to.hasStaticShape() ? to.getNumElements() : ShapedType::kDynamic;
  flat = rewriter.createOrFold<tensor::CastOp>(loc, to.clone(length), flat);
  if (to.getRank() == 0)
    flat = tensor::CollapseShapeOp::create(rewriter, loc, to, flat, noGroups);
  if (to.getRank() <= 1) {
    rewriter.replaceOp(op, flat);
    return success();
  }

  SmallVector<OpFoldResult> sizes;
  for (auto [index, size] : llvm::enumerate(to.getShape())) {
    if (ShapedType::isStatic(size)) {
      sizes.push_back(rewriter.getIndexAttr(size));
      continue;
    }
    Value position = arith::ConstantIndexOp::create(rewriter, loc, index);
    Value element =
        rewriter.createOrFold<tensor::ExtractOp>(loc, op.getShape(), position);
    sizes.push_back(getValueOrCreateCastToIndexLike(
        rewriter, loc, rewriter.getIndexType(), element));
  }
  rewriter.replaceOpWithNewOp<tensor::ExpandShapeOp>(op, to, flat,
                                                     wholeRank(to), sizes);
  return success();
}

static LogicalResult expandBitcast(tensor::BitcastOp op,
                                   PatternRewriter &rewriter) {
  if (!op.getType().getElementType().isSignlessIntOrFloat() ||
      !op.getSource().getType().getElementType().isSignlessIntOrFloat())
    return failure();
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, op.getType(),
                                                op.getSource());
  return success();
}

static LogicalResult expandSoftmax(linalg::SoftmaxOp op,
                                   PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics())
    return failure();
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (failed(results))
    return failure();
  rewriter.replaceOp(op, *results);
  return success();
}

static LogicalResult expandPack(linalg::PackOp op, PatternRewriter &rewriter) {
  return linalg::lowerPack(rewriter, op);
}

static LogicalResult expandUnpack(linalg::UnPackOp op,
                                  PatternRewriter &rewriter) {
  return linalg::lowerUnPack(rewriter, op);
}

/// A splat would otherwise be stored in the library, element by element.
static void fillSplat(arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!splat || !type || !type.getElementType().isIntOrIndexOrFloat() ||
      type.getNumElements() <= 1)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value element =
      arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  op.replaceAllUsesWith(linalg::FillOp::create(b, element, empty).getResult(0));
  op.erase();
}

/// One `tensor.empty` per use lets each buffer live no longer than it must, and
/// become a result on its own.
static void unshareEmpty(tensor::EmptyOp op) {
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    Operation *user = use.getOwner();
    if (!isa<scf::InParallelOp>(user->getParentOp()))
      use.set(OpBuilder(user).clone(*op)->getResult(0));
  }
  if (op->use_empty())
    op.erase();
}

/// Given one tensor as two caches, One-Shot Bufferize would copy it for both.
static void unshareCaches(Operation *op) {
  OperandRange caches = getCachesWritten(op);
  DenseSet<Value> seen;
  for (auto [index, cache] : llvm::enumerate(caches)) {
    auto type = dyn_cast<RankedTensorType>(cache.getType());
    if (!type || seen.insert(cache).second)
      continue;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    op->setOperand(
        caches.getBeginOperandIndex() + index,
        bufferization::AllocTensorOp::create(b, type, ValueRange(), cache));
  }
}

namespace {
/// A tensor that a region of a loop starts with, and what it passes on for it.
struct Carried {
  Value start;
  OpOperand *next;
};
} // namespace

static SmallVector<Carried> findCarriedTensors(func::FuncOp function) {
  SmallVector<Carried> all;
  auto add = [&](ValueRange starts, MutableArrayRef<OpOperand> yielded) {
    for (auto [start, next] : llvm::zip(starts, yielded))
      if (isa<RankedTensorType>(start.getType()) &&
          start.getType() == next.get().getType() && start != next.get())
        all.push_back({start, &next});
  };
  function.walk([&](scf::ForOp loop) {
    add(loop.getRegionIterArgs(),
        loop.getBody()->getTerminator()->getOpOperands());
  });
  function.walk([&](scf::WhileOp loop) {
    add(loop.getBeforeArguments(),
        loop.getConditionOp()->getOpOperands().drop_front());
    add(loop.getAfterArguments(), loop.getYieldOp()->getOpOperands());
  });
  return all;
}

static void checkShapeStays(Carried carried) {
  auto [start, next] = carried;
  auto type = cast<RankedTensorType>(start.getType());
  KernelBuilder b(next->getOwner()->getLoc(), next->getOwner());
  for (int64_t i = 0; i < type.getRank(); ++i)
    if (type.isDynamicDim(i))
      cf::AssertOp::create(b, b.dim(next->get(), i).equals(b.dim(start, i)),
                           "a tensor that a loop carries changes its shape");
}

/// Whether the next value may live in the buffer of another carried tensor.
static bool changesPlace(Carried carried) {
  bufferization::BufferizationOptions options;
  bufferization::TraversalConfig config;
  config.alwaysIncludeLeaves = false;
  auto isOther = [&](Value value) {
    return value != carried.start && isa<BlockArgument>(value) &&
           value.getParentBlock() == carried.start.getParentBlock();
  };
  return !bufferization::AnalysisState(options)
              .findValueInReverseUseDefChain(carried.next, isOther, config)
              .empty();
}

/// A buffer that is allocated in a loop has the same address in each iteration,
/// so it cannot carry a value to the next. Copy the value to the buffer that
/// the iteration started with; the copy folds away if it is there already.
/// Those that `mustSave` are copied aside before any buffer is overwritten.
static void carryInPlace(ArrayRef<Carried> all,
                         function_ref<bool(Carried)> mustSave) {
  for (auto [start, next] : llvm::make_filter_range(all, mustSave)) {
    ImplicitLocOpBuilder b(next->getOwner()->getLoc(), next->getOwner());
    next->set(bufferization::AllocTensorOp::create(
        b, cast<RankedTensorType>(start.getType()), ValueRange(), next->get()));
  }
  for (auto [start, next] : all) {
    ImplicitLocOpBuilder b(next->getOwner()->getLoc(), next->getOwner());
    next->set(
        bufferization::MaterializeInDestinationOp::create(b, next->get(), start)
            .getResult());
  }
}

LogicalResult mlir::sluice::prepareTensors(func::FuncOp function) {
  RewritePatternSet patterns(function.getContext());
  patterns.add(expandReshape).add(expandBitcast).add(expandSoftmax);
  patterns.add(expandPack).add(expandUnpack);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  if (failed(applyPatternsGreedily(function, std::move(patterns))))
    return failure();

  function.walk(fillSplat);
  // A walk would meet the copies too, and with two at one user never end.
  SmallVector<tensor::EmptyOp> empties;
  function.walk([&](tensor::EmptyOp op) { empties.push_back(op); });
  llvm::for_each(empties, unshareEmpty);
  function.walk(unshareCaches);
  // Nothing may overwrite a collective's input before its wait.
  function.walk([](WaitOp op) {
    op.getHeldMutable().assign(op.getStart()->getOperands());
  });
  SmallVector<Carried> carried = findCarriedTensors(function);
  llvm::for_each(carried, checkShapeStays);
  // An updated tensor usually stays where it is. One-Shot Bufferize would not
  // see that through an inner loop, and take the copy for a conflict.
  llvm::erase_if(carried, [](Carried tensor) {
    return getAncestors(tensor.next->get()).contains(tensor.start) &&
           !changesPlace(tensor);
  });
  carryInPlace(carried, changesPlace);
  return success();
}

LogicalResult mlir::sluice::bringBackCarriedTensors(func::FuncOp function) {
  SmallVector<Carried> carried = findCarriedTensors(function);
  if (carried.empty())
    return success();
  bufferization::OneShotBufferizationOptions options;
  options.allowReturnAllocsFromLoops = true;
  bufferization::OneShotAnalysisState state(function, options);
  if (failed(bufferization::analyzeOp(function, state)))
    return failure();
  llvm::erase_if(carried, [&](Carried tensor) {
    return state.areEquivalentBufferizedValues(tensor.next->get(),
                                               tensor.start);
  });
  carryInPlace(carried, [](Carried) { return true; });
  return success();
}
