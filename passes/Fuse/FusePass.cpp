//===- FusePass.cpp - Putting anchors and their neighbours into fusions ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/Group.h"
#include "Fuse/MergeUpdates.h"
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

/// Builds a fusion of copies of `group`, and has it replace the last of them.
static void createFusion(RewriterBase &rewriter, ArrayRef<Operation *> group) {
  Operation *last = group.back();
  rewriter.setInsertionPoint(last);
  auto fused = FusionOp::create(rewriter, last->getLoc(),
                                last->getResultTypes(), ValueRange());
  rewriter.createBlock(&fused.getRegion());
  IRMapping mapping;
  for (Operation *op : group)
    cloneInto(rewriter, fused, op, mapping);
  YieldOp::create(rewriter, last->getLoc(), mapping.lookup(last)->getResults());
  fused->setLoc(fused.getAnchor()->getLoc());
  rewriter.replaceAllOpUsesWith(last, fused.getResults());
}

static void fuseBlock(RewriterBase &rewriter, Block &block) {
  mergeCacheUpdates(rewriter, block);
  auto anchors = llvm::filter_to_vector(
      llvm::make_pointer_range(block), [](Operation *op) {
        return isa<ScaledMatmulOp, CacheUpdateOp>(op) &&
               op->getNumResults() != 0;
      });
  for (Operation *anchor : anchors) {
    SmallVector<Operation *> group = fusion::findGroup(anchor);
    if (group.empty())
      continue;
    createFusion(rewriter, group);
    // This erases no later anchor: the fusion uses all that the group read.
    raising::eraseDeadOps(rewriter, group);
  }
}

/// What the regions of an unknown op mean, we cannot know.
static void fuseWithin(RewriterBase &rewriter, Operation *parent) {
  if (!parent->isRegistered() || isa<FusionOp, linalg::LinalgOp>(parent))
    return;
  for (Region &region : parent->getRegions()) {
    for (Block &block : region) {
      for (Operation &op : block)
        fuseWithin(rewriter, &op);
      if (mayHaveSSADominance(region))
        fuseBlock(rewriter, block);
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
