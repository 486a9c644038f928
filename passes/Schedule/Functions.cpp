//===- Functions.cpp - What the scheduling passes do first ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Schedule/Functions.h"

#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::schedule;

/// A query of a gathered tensor's size would otherwise depend on its wait.
static void resolveSizes(Block &block) {
  SmallVector<Operation *> queries;
  block.walk([&](tensor::DimOp query) { queries.push_back(query); });
  if (queries.empty())
    return;
  MLIRContext *context = queries.front()->getContext();
  RewritePatternSet patterns(context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, context);
  (void)applyOpPatternsGreedily(
      queries, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

LogicalResult schedule::scheduleBlocks(Operation *root,
                                       BlockScheduler schedule) {
  SetVector<Block *> blocks;
  root->walk([&](StartOpInterface start) {
    // What the regions of an unknown op mean, we cannot know.
    if (start.getBuffers().empty() && start->getParentOp()->isRegistered() &&
        mayHaveSSADominance(*start->getParentRegion()))
      blocks.insert(start->getBlock());
  });
  IRRewriter rewriter(root->getContext());
  for (Block *block : blocks) {
    FailureOr<CostModel> model = CostModel::read(&block->front());
    if (failed(model))
      return failure();
    resolveSizes(*block);
    schedule(rewriter, *model, *block);
  }
  return success();
}

bool schedule::isInBranch(Operation *op) {
  for (; op->getParentOp(); op = op->getParentOp()) {
    Operation *parent = op->getParentOp();
    if (!op->getParentRegion()->hasOneBlock() ||
        (isa<RegionBranchOpInterface>(parent) &&
         !isa<LoopLikeOpInterface>(parent)))
      return true;
  }
  return false;
}
