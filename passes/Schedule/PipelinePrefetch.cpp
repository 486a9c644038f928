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
// An earlier `cf.assert` may be what makes them safe to compute. So its
// condition guards the early prefetch, and is held to the same rules. Hence:
//
//   P3. No assertion may hide in a region, or in a call, before them.
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Passes/Schedule.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_PIPELINEPREFETCHPASS
#include "sluice/Passes/Schedule.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Moves what lookups need above the lookups before them, if nothing else with
/// effects lies between, so that all can be one launch. Gives each the first of
/// its run.
static DenseMap<Operation *, Operation *> gatherLookups(Block &block) {
  DenseMap<Operation *, Operation *> leaders;
  IRRewriter rewriter(block.getParentOp()->getContext());
  Operation *leader = nullptr;
  size_t length = 0;
  for (Operation &op : block) {
    if (!isa<EmbeddingBagOp>(op)) {
      if (!isMemoryEffectFree(&op))
        leader = nullptr;
      continue;
    }
    auto isLate = [&](Value value) {
      Operation *source = value.getDefiningOp();
      return source && source->getBlock() == &block &&
             !source->isBeforeInBlock(leader);
    };
    if (!leader || ++length == EmbeddingBagOp::kMostInLaunch ||
        failed(moveValueDefinitions(
            rewriter, llvm::filter_to_vector(op.getOperands(), isLate),
            leader))) {
      leader = &op;
      length = 0;
    }
    leaders[&op] = leader;
  }
  return leaders;
}

/// Gives the ops of `block` with one table and one list of indices one batch.
/// Its prefetch comes before the ops of the table's previous batch, if it can.
static SmallVector<PrefetchOp> splitOutPrefetches(Block &block) {
  llvm::MapVector<std::pair<Attribute, Value>,
                  SmallVector<TableAccessOpInterface>>
      batches;
  for (auto op : block.getOps<TableAccessOpInterface>())
    if (op.getIndices() && isa<TensorType>(op.getIndices().getType()))
      batches[{op.getTableAttr(), op.getIndices()}].push_back(op);

  DenseMap<Operation *, Operation *> leaders = gatherLookups(block);
  SmallVector<PrefetchOp> prefetches;
  DenseMap<Attribute, Operation *> previous;
  Operation *first =
      batches.empty() ? nullptr : batches.front().second.front().getOperation();
  for (auto &[key, ops] : batches) {
    FlatSymbolRefAttr table = ops.front().getTableAttr();
    Value indices = key.second;
    Operation *place = previous.lookup_or(table, first);
    place = leaders.lookup_or(place, place);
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

static bool hidesAssertion(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<cf::AssertOp, CallOpInterface>(inner)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

static LogicalResult decline(PrefetchOp prefetch, const Twine &reason) {
  emitRemark(prefetch.getLoc(), "not prefetched a step ahead: ") << reason;
  return failure();
}

/// The ops of the loop's body that `prefetch` needs, with the assertions before
/// them, in their order.
static FailureOr<SmallVector<Operation *>> findSources(PrefetchOp prefetch,
                                                       scf::ForOp loop) {
  SetVector<Operation *> ops;
  auto addWithSources = [&](Operation *user,
                            StringRef subject) -> LogicalResult {
    size_t i = ops.size();
    for (ops.insert(user); i < ops.size(); ++i) {
      for (Value value : getUsedValues(ops[i])) {
        if (value == loop.getInductionVar() ||
            loop.isDefinedOutsideOfLoop(value))
          continue;
        Operation *source = value.getDefiningOp();
        if (!source)
          return decline(prefetch,
                         subject +
                             " on a value that the loop carries (rule P1)");
        if (!isMemoryEffectFree(source))
          return decline(
              prefetch,
              subject + " on an op of this step that has effects (rule P2)");
        ops.insert(source);
      }
    }
    return success();
  };
  if (failed(addWithSources(prefetch, "its indices depend")))
    return failure();
  // All other sources come before this one.
  Operation *last = ops.size() > 1 ? ops[1] : nullptr;
  for (Operation *op = last; op && (op = op->getPrevNode());) {
    if (isa<cf::AssertOp>(op)) {
      if (failed(addWithSources(op, "an assertion before its indices depends")))
        return failure();
    } else if (hidesAssertion(op)) {
      return decline(
          prefetch,
          "a call or a nested assertion may guard its indices (rule P3)");
    }
  }
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted, std::mem_fn(&Operation::isBeforeInBlock));
  return sorted;
}

/// Clones `sources`, which end in a prefetch, to run if `condition` holds. An
/// assertion among them is the condition of the rest: its own step reports it.
static Value prefetchIf(KernelBuilder &b, Value condition,
                        ArrayRef<Operation *> sources, IRMapping &mapping) {
  Value batch = sources.back()->getResult(0);
  auto clone = [&]() -> Value {
    for (auto [i, op] : llvm::enumerate(sources)) {
      if (auto guard = dyn_cast<cf::AssertOp>(op))
        return prefetchIf(b, mapping.lookupOrDefault(guard.getArg()),
                          sources.drop_front(i + 1), mapping);
      b.clone(*op, mapping);
    }
    return mapping.lookup(batch);
  };
  return b.choose(condition, clone, [&]() -> Value {
    return ub::PoisonOp::create(b, batch.getType());
  });
}

/// Has the loop carry the batch. Gives the loop that replaces it.
static scf::ForOp prefetchAhead(scf::ForOp loop, PrefetchOp prefetch,
                                ArrayRef<Operation *> sources) {
  KernelBuilder b(prefetch.getLoc(), loop);
  auto prefetchStep = [&](Value exists, Value step) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), step);
    return prefetchIf(b, exists, sources, mapping);
  };
  Int lower = b.wrap(loop.getLowerBound()),
      upper = b.wrap(loop.getUpperBound());
  Value first = prefetchStep(loop.getUnsignedCmp() ? lower < upper
                                                   : lower.isSignedBelow(upper),
                             lower);
  b.setInsertionPointToStart(loop.getBody());
  Int step = b.wrap(loop.getInductionVar());
  // Unlike the next step's number, this difference cannot overflow.
  Value next = prefetchStep(b.wrap(loop.getStep()) < upper - step,
                            step + loop.getStep());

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
        if (!loop) {
          if (prefetch->getParentOfType<LoopLikeOpInterface>())
            std::ignore = decline(
                prefetch, "it is not directly in the body of an 'scf.for'");
        } else if (auto sources = findSources(prefetch, loop);
                   succeeded(sources)) {
          prefetchAhead(loop, prefetch, *sources);
        }
      }
    }
  }
};
} // namespace
