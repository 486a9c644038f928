//===- SinkExtracts.cpp - Read tensor elements where they are used --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/PassUtils.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sluice/Passes/Outline.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_SINKEXTRACTSPASS
#include "sluice/Passes/Outline.h.inc"
} // namespace mlir::sluice

using namespace mlir;

namespace {

/// Knows the scalars that are computed from tensors' elements.
class ExtractedScalars {
public:
  explicit ExtractedScalars(Operation *root) {
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
      bool isArithmetic = op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
                          llvm::all_of(op->getResultTypes(), isScalar);
      if (isa<tensor::ExtractOp>(op) ||
          (isArithmetic && op->getNumResults() != 0 &&
           containsAny(op->getOperands())))
        ops.insert(op);
    });
  }

  bool contains(Value value) const {
    return ops.contains(value.getDefiningOp());
  }

  bool containsAny(ValueRange values) const {
    return llvm::any_of(values, [&](Value value) { return contains(value); });
  }

  /// Computes `values` again at the insertion point, from the reads onwards.
  IRMapping recompute(OpBuilder &b, ValueRange values) const {
    SetVector<Operation *> slice;
    auto addProducers = [&](ValueRange operands) {
      for (Value operand : operands)
        if (contains(operand))
          slice.insert(operand.getDefiningOp());
    };
    addProducers(values);
    size_t visited = 0;
    while (visited < slice.size())
      addProducers(slice[visited++]->getOperands());
    IRMapping mapping;
    for (Operation *op : topologicalSort(slice))
      b.clone(*op, mapping);
    return mapping;
  }

private:
  DenseSet<Operation *> ops;
};

} // namespace

static void sinkIntoBody(RewriterBase &rewriter, linalg::LinalgOp op,
                         const ExtractedScalars &scalars) {
  SetVector<Value> used = sluice::getUsedValues(op);
  if (!scalars.containsAny(used.getArrayRef()))
    return;
  rewriter.setInsertionPoint(op);
  if (auto generic = linalg::generalizeNamedOp(rewriter, op);
      succeeded(generic))
    op = *generic;

  for (OpOperand *input : op.getDpsInputOperands())
    if (scalars.contains(input->get()))
      op.getMatchingBlockArgument(input).replaceAllUsesWith(input->get());
  rewriter.setInsertionPointToStart(op.getBlock());
  IRMapping mapping = scalars.recompute(rewriter, used.getArrayRef());
  for (Value value : used)
    replaceAllUsesInRegionWith(value, mapping.lookupOrDefault(value),
                               op->getRegion(0));
}

/// Bufferization turns these ops into stores, which can then share a kernel
/// with the loads.
static void sinkToStore(OpBuilder &b, Operation *op,
                        const ExtractedScalars &scalars) {
  b.setInsertionPoint(op);
  IRMapping mapping = scalars.recompute(b, op->getOperands());
  for (OpOperand &operand : op->getOpOperands())
    operand.set(mapping.lookupOrDefault(operand.get()));
}

static void replaceByFill(RewriterBase &rewriter, tensor::SplatOp splat) {
  rewriter.setInsertionPoint(splat);
  Value empty = tensor::EmptyOp::create(
      rewriter, splat.getLoc(), splat.getType(), splat.getDynamicSizes());
  rewriter.replaceOpWithNewOp<linalg::FillOp>(splat, splat.getInput(), empty);
}

namespace {

struct SinkExtractsPass : sluice::impl::SinkExtractsPassBase<SinkExtractsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk(
        [&](tensor::SplatOp splat) { replaceByFill(rewriter, splat); });
    ExtractedScalars scalars(getOperation());
    getOperation()->walk([&](Operation *op) {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op))
        sinkIntoBody(rewriter, structured, scalars);
      else if (isa<tensor::FromElementsOp, tensor::InsertOp>(op))
        sinkToStore(rewriter, op, scalars);
    });

    RewritePatternSet patterns(&getContext());
    linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
  }
};

} // namespace
