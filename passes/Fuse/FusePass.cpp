//===- FusePass.cpp - Putting anchors and their neighbours into fusions ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/Group.h"
#include "Fuse/MergeUpdates.h"
#include "Fuse/Rows.h"
#include "Fuse/Siblings.h"
#include "Raise/DeadOps.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/RegionKindInterface.h"
#include "sluice/Passes/Fuse.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_FUSEPASS
#include "sluice/Passes/Fuse.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Whether a fusion had better have its own copy of `op` than an operand.
static bool takesNoMemory(Operation *op) {
  Attribute value;
  if (matchPattern(op, m_Constant(&value)))
    return isa<IntegerAttr, FloatAttr, SplatElementsAttr>(value);
  return isa<tensor::EmptyOp>(op);
}

/// Copies `op` to the end of `fused`, which takes in what the copy needs.
static void cloneInto(RewriterBase &rewriter, FusionOp fused, Operation *op,
                      IRMapping &mapping) {
  for (Value value : getUsedValues(op)) {
    if (mapping.contains(value))
      continue;
    if (Operation *source = value.getDefiningOp();
        source && takesNoMemory(source)) {
      cloneInto(rewriter, fused, source, mapping);
      continue;
    }
    fused.getInputsMutable().append(value);
    mapping.map(value,
                fused.getBody()->addArgument(value.getType(), value.getLoc()));
  }
  rewriter.clone(*op, mapping);
}

/// Replaces `group` by a fusion of copies. Its ops stay if others need them.
static FusionOp createFusion(RewriterBase &rewriter,
                             const fusion::Group &group) {
  SmallVector<Value> results;
  for (Operation *end : group.ends)
    llvm::append_range(results, fusion::RowReduction::match(end)
                                    ? end->getResults().take_front()
                                    : end->getResults());
  Operation *last = group.ops.back();
  rewriter.setInsertionPoint(last);
  auto fused = FusionOp::create(rewriter, last->getLoc(),
                                ValueRange(results).getTypes(), ValueRange());
  rewriter.createBlock(&fused.getRegion());
  IRMapping mapping;
  for (Operation *op : group.ops)
    cloneInto(rewriter, fused, op, mapping);
  YieldOp::create(rewriter, last->getLoc(),
                  llvm::map_to_vector(results, [&](Value result) {
                    return mapping.lookup(result);
                  }));
  if (SmallVector<Operation *> anchors = fused.getAnchors(); !anchors.empty())
    fused->setLoc(anchors.front()->getLoc());
  rewriter.replaceAllUsesWith(results, fused.getResults());
  fusion::dropAssertions(rewriter, last);
  // This erases nothing but copied ops, as the fusion uses all that they read.
  raising::eraseDeadOps(rewriter, group.ops);
  return fused;
}

static void fuseAnchors(RewriterBase &rewriter, Block &block) {
  auto anchors = llvm::filter_to_vector(
      llvm::make_pointer_range(block), [](Operation *op) {
        auto matmul = dyn_cast<ScaledMatmulOp>(op);
        return (matmul ? !matmul.getGroups()
                       : isa<CacheUpdateOp, PagedAttentionOp>(op)) &&
               op->getNumResults() != 0;
      });
  DenseSet<Operation *> taken;
  for (Operation *anchor : anchors) {
    if (taken.contains(anchor))
      continue;
    fusion::Group group;
    if (auto matmul = dyn_cast<ScaledMatmulOp>(anchor))
      group.ops = group.ends = fusion::gatherSiblings(rewriter, matmul);
    taken.insert_range(group.ops);
    if (group.ops.size() < 2)
      group = fusion::findGroup(anchor);
    if (!group.ops.empty())
      createFusion(rewriter, group);
  }
}

/// From the end, so that each group takes all that it can of what is left.
static void fuseRows(RewriterBase &rewriter, Block &block) {
  for (Operation *op = block.empty() ? nullptr : &block.back(); op;
       op = op->getPrevNode())
    if (!llvm::all_of(op->getUses(), raising::usesOnlyShape) &&
        fusion::endsRowKernel(op))
      if (fusion::Group group = fusion::findGroup(op); !group.ops.empty())
        op = createFusion(rewriter, group);
}

/// What the regions of an unknown op mean, we cannot know.
static void fuseWithin(RewriterBase &rewriter, Operation *parent) {
  if (!parent->isRegistered() || isa<FusionOp, linalg::LinalgOp>(parent))
    return;
  for (Region &region : parent->getRegions()) {
    for (Block &block : region) {
      for (Operation &op : block)
        fuseWithin(rewriter, &op);
      if (!mayHaveSSADominance(region))
        continue;
      mergeCacheUpdates(rewriter, block);
      for (QuantizeOp op :
           llvm::make_early_inc_range(block.getOps<QuantizeOp>()))
        fusion::flattenBlocks(rewriter, op);
      fuseAnchors(rewriter, block);
      fuseRows(rewriter, block);
    }
  }
}

namespace {
struct FusePass : sluice::impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    fuseWithin(rewriter, getOperation());
  }
};
} // namespace
