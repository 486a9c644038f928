//===- PipelinePrefetch.cpp - Fetch a table's rows one step ahead ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A prefetch only holds rows in memory, and ops see them as they are when they
// run. So it may move anywhere that its indices are known. In a loop, the next
// step's are known if they depend on:
//
//   P1. no value that the loop carries;
//   P2. no op in the loop that has effects, such as a lookup.
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/RegionKindInterface.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Passes/Schedule.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_PIPELINEPREFETCHPASS
#include "sluice/Passes/Schedule.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Gives the ops of `block` with one table and one list of indices one batch.
/// Its prefetch comes before the ops of the table's previous batch, if it can.
static SmallVector<PrefetchOp> splitOutPrefetches(Block &block) {
  llvm::MapVector<std::pair<Attribute, Value>,
                  SmallVector<TableAccessOpInterface>>
      batches;
  for (auto op : block.getOps<TableAccessOpInterface>())
    if (op.getIndices() && isa<TensorType>(op.getIndices().getType()))
      batches[{op.getTableAttr(), op.getIndices()}].push_back(op);

  SmallVector<PrefetchOp> prefetches;
  DenseMap<Attribute, Operation *> previous;
  Operation *first =
      batches.empty() ? nullptr : batches.front().second.front().getOperation();
  for (auto &[key, ops] : batches) {
    FlatSymbolRefAttr table = ops.front().getTableAttr();
    Value indices = key.second;
    Operation *place = previous.lookup_or(table, first);
    Operation *source = indices.getDefiningOp();
    if (source && source->getBlock() == &block &&
        !source->isBeforeInBlock(place))
      place = source->getNextNode();
    ImplicitLocOpBuilder b(ops.front().getLoc(), place);
    PrefetchOp prefetch = prefetches.emplace_back(
        PrefetchOp::create(b, b.getType<BatchType>(), table, indices));
    for (TableAccessOpInterface op : ops) {
      op.getIndicesMutable().clear();
      op.getBatchMutable().assign(prefetch);
    }
    b.setInsertionPointAfter(ops.back());
    ReleaseBatchOp::create(b, prefetch);
    previous[table] = ops.front();
  }
  return prefetches;
}

/// The ops of the loop's body that `prefetch` needs, in their order.
static FailureOr<SmallVector<Operation *>> findSources(PrefetchOp prefetch,
                                                       scf::ForOp loop) {
  auto decline = [&](StringRef reason) {
    emitRemark(prefetch.getLoc(), "not prefetched a step ahead: its indices ")
        << reason;
    return failure();
  };
  SetVector<Operation *> ops;
  ops.insert(prefetch);
  for (size_t i = 0; i < ops.size(); ++i) {
    for (Value value : getUsedValues(ops[i])) {
      if (value == loop.getInductionVar() || loop.isDefinedOutsideOfLoop(value))
        continue;
      Operation *source = value.getDefiningOp();
      if (!source)
        return decline("depend on a value that the loop carries (rule P1)");
      if (!isMemoryEffectFree(source))
        return decline(
            "depend on an op of this step that has effects (rule P2)");
      ops.insert(source);
    }
  }
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted, std::mem_fn(&Operation::isBeforeInBlock));
  return sorted;
}

/// Has the loop carry the batch. Gives the loop that replaces it.
static scf::ForOp prefetchAhead(scf::ForOp loop, PrefetchOp prefetch,
                                ArrayRef<Operation *> sources) {
  KernelBuilder b(prefetch.getLoc(), loop);
  auto prefetchIf = [&](Value exists, Value step) {
    return b.choose(
        exists,
        [&] {
          IRMapping mapping;
          mapping.map(loop.getInductionVar(), step);
          for (Operation *op : sources)
            b.clone(*op, mapping);
          return mapping.lookup(Value(prefetch));
        },
        [&]() -> Value { return ub::PoisonOp::create(b, prefetch.getType()); });
  };
  Int lower = b.wrap(loop.getLowerBound()),
      upper = b.wrap(loop.getUpperBound());
  Value first = prefetchIf(loop.getUnsignedCmp() ? lower < upper
                                                 : lower.isSignedBelow(upper),
                           lower);
  b.setInsertionPointToStart(loop.getBody());
  Int step = b.wrap(loop.getInductionVar());
  // Unlike the next step's number, this difference cannot overflow.
  Value next =
      prefetchIf(b.wrap(loop.getStep()) < upper - step, step + loop.getStep());

  IRRewriter rewriter(b.getContext());
  auto longer = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, first, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
        return SmallVector<Value>{next};
      }));
  rewriter.replaceOp(prefetch, longer.getRegionIterArgs().back());
  return longer;
}

namespace {
struct PipelinePrefetchPass
    : sluice::impl::PipelinePrefetchPassBase<PipelinePrefetchPass> {
  void runOnOperation() override {
    SetVector<Block *> blocks;
    getOperation()->walk([&](TableAccessOpInterface op) {
      if (op->getParentOp()->isRegistered() &&
          mayHaveSSADominance(*op->getParentRegion()))
        blocks.insert(op->getBlock());
    });
    // Pipelining replaces a loop's block, but keeps its ops.
    for (Block *block : blocks) {
      SmallVector<PrefetchOp> prefetches = splitOutPrefetches(*block);
      for (PrefetchOp prefetch : llvm::reverse(prefetches)) {
        auto loop = dyn_cast<scf::ForOp>(prefetch->getParentOp());
        if (!loop)
          break;
        if (auto sources = findSources(prefetch, loop); succeeded(sources))
          prefetchAhead(loop, prefetch, *sources);
      }
    }
  }
};
} // namespace
