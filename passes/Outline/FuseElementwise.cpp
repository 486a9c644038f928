//===- FuseElementwise.cpp - Fuse linalg ops where it saves memory traffic ===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Caches.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Passes/Outline.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "sluice/Passes/Outline.h.inc"
} // namespace mlir::sluice

using namespace mlir;

/// Whether an op between the two updates a cache that `producer` reads. To read
/// it later would take a copy of the cache.
static bool passesUpdate(Operation *producer, Operation *consumer) {
  SetVector<Value> used = sluice::getUsedValues(producer);
  DenseSet<Value> origins(llvm::from_range,
                          llvm::map_range(used, sluice::getOrigin));
  for (Operation *op = producer; op != consumer; op = op->getNextNode())
    if (sluice::updatesAny(op, origins))
      return true;
  return false;
}

/// Whether fusing the producer of `use` repeats none of its arithmetic, and
/// forces no copy.
static bool paysToFuse(OpOperand *use) {
  auto producer = use->get().getDefiningOp<linalg::LinalgOp>();
  auto consumer = dyn_cast<linalg::LinalgOp>(use->getOwner());
  if (!producer || !consumer || producer->getBlock() != consumer->getBlock())
    return false;
  if (!producer->isBeforeInBlock(consumer) || passesUpdate(producer, consumer))
    return false;
  // A contraction reads each element many times, and wants them in order.
  if (linalg::isaContractionOpInterface(consumer))
    return false;
  if (producer.getBlock()->without_terminator().empty())
    return true;
  if (!producer->hasOneUse())
    return false;
  AffineMap map = consumer.getMatchingIndexingMap(use);
  SmallVector<int64_t> loops = consumer.getStaticLoopRanges();
  return llvm::all_of(llvm::seq(map.getNumDims()), [&](unsigned loop) {
    return loops[loop] == 1 ||
           map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
  });
}

/// Only `linalg.generic` ops fuse.
static void generalize(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op)) {
    if (softmax.hasPureTensorSemantics())
      if (auto results = softmax.decomposeOperation(rewriter);
          succeeded(results))
        rewriter.replaceOp(op, *results);
    return;
  }
  auto named = dyn_cast<linalg::LinalgOp>(op);
  if (named && named.hasPureTensorSemantics() &&
      named.getNumReductionLoops() == 0 && !isa<linalg::FillOp>(op))
    (void)linalg::generalizeNamedOp(rewriter, named);
}

namespace {

struct FuseElementwisePass
    : sluice::impl::FuseElementwisePassBase<FuseElementwisePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) { generalize(rewriter, op); });

    RewritePatternSet patterns(&getContext());
    linalg::populateElementwiseOpsFusionPatterns(patterns, paysToFuse);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns),
                                GreedyRewriteConfig().setUseTopDownTraversal());
  }
};

} // namespace
