//===- ScheduleCollectives.cpp - Start early, wait late -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Schedule/Convoy.h"
#include "Schedule/Functions.h"
#include "Support/Caches.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Passes/Schedule.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_SCHEDULECOLLECTIVESPASS
#include "sluice/Passes/Schedule.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::schedule;

/// Estimates are rough, and ranks arrive at different times.
static constexpr double kMargin = 2;

namespace {
/// The temporaries that some ops read or give. If those ops change places, no
/// other tensor lives longer, so this bounds the memory that the move costs.
class Charge {
public:
  explicit Charge(const CostModel &model) : model(&model) {}

  double getBytes() const { return bytes; }

  void add(ArrayRef<Operation *> ops) {
    for (Operation *op : ops) {
      if (!counted.insert(op).second)
        continue;
      for (Value result : op->getResults())
        add(result);
      for (Value value : getUsedValues(op))
        add(value);
    }
  }

private:
  void add(Value value) {
    if (!isa<TensorType>(value.getType()))
      return;
    Value origin = getOrigin(value);
    Operation *source = origin.getDefiningOp();
    if (source && !source->hasTrait<OpTrait::ConstantLike>() &&
        !isa<tensor::EmptyOp>(source) && tensors.insert(origin).second)
      bytes += model->getBytes(origin);
  }

  const CostModel *model;
  DenseSet<Operation *> counted;
  DenseSet<Value> tensors;
  double bytes = 0;
};

/// A collective, and the work between its start and its wait.
class Window {
public:
  Window(RewriterBase &rewriter, const CostModel &model, StartOpInterface start,
         double budget)
      : rewriter(rewriter), model(model), start(start), budget(budget),
        charge(model), uncovered(kMargin * model.getTransferTime(start)) {
    for (Operation *op = start; op != start.getWait(); op = op->getNextNode()) {
      charge.add(op);
      uncovered -= model.getTime(op);
    }
    charge.add(start.getWait().getOperation());
  }

  /// Moves `leader`, the start or the wait, past as much work as is useful.
  void widen(Operation *leader);

  double getBytes() const { return charge.getBytes(); }

private:
  RewriterBase &rewriter;
  const CostModel &model;
  StartOpInterface start;
  double budget;
  Charge charge;
  double uncovered;
};
} // namespace

void Window::widen(Operation *leader) {
  Convoy convoy(leader);
  Charge proposed = charge;
  Operation *last = nullptr;
  while (uncovered > 0) {
    Operation *op = convoy.advance();
    // Collectives end in order, so this one is over by a later one's wait.
    auto wait = dyn_cast_if_present<WaitOp>(op);
    if (!op || (wait && start->isBeforeInBlock(wait.getStart())))
      break;
    double time = model.getTime(op);
    if (time == 0)
      continue;
    proposed.add(convoy.getMoved());
    if (proposed.getBytes() > budget) {
      emitRemark(start.getLoc(),
                 "not overlapped with more work: that would hold ")
          << static_cast<uint64_t>(std::min(proposed.getBytes(), 1e18))
          << " bytes, and "
          << static_cast<uint64_t>(std::clamp(budget, 0.0, 1e18))
          << " are left of the memory budget";
      break;
    }
    charge = proposed;
    uncovered -= time;
    last = op;
  }
  if (last)
    convoy.moveBeyond(rewriter, last);
}

static void overlap(RewriterBase &rewriter, const CostModel &model,
                    Block &block) {
  // The waits of earlier collectives, and the bytes that each is charged.
  SmallVector<std::pair<Operation *, double>> open;
  for (StartOpInterface start :
       llvm::to_vector(block.getOps<StartOpInterface>())) {
    // No start passes the one before it, so only these can be under way with
    // it.
    double budget = model.memoryBudget;
    for (auto [wait, bytes] : open)
      budget -= bytes;
    Window window(rewriter, model, start, budget);
    window.widen(start);
    window.widen(start.getWait());
    llvm::erase_if(open, [&](auto earlier) {
      return earlier.first->isBeforeInBlock(start);
    });
    open.emplace_back(start.getWait(), window.getBytes());
  }
}

static bool areAlike(StartOpInterface a, StartOpInterface b) {
  return a->getName() == b->getName() && a.getGridAttr() == b.getGridAttr() &&
         a.getGridAxes() == b.getGridAxes() &&
         a.getDimension() == b.getDimension() &&
         a.getReductionKind() == b.getReductionKind();
}

/// Whether `first` may start as late as `second`. No op between the two may
/// hold a collective of its own, or update what `first` sends.
static bool mayStartAt(StartOpInterface first, StartOpInterface second) {
  DenseSet<Value> sent(llvm::from_range,
                       llvm::map_range(first.getInputs(), getOrigin));
  for (Operation *op = first->getNextNode(); op != second;
       op = op->getNextNode())
    if ((!onlyAsserts(op) && !isa<WaitOp>(op)) || updatesAny(op, sent))
      return false;
  return true;
}

/// Moves the wait of `first` below `second`, if the rules and the budget allow.
static LogicalResult waitAfter(RewriterBase &rewriter, const CostModel &model,
                               StartOpInterface first,
                               StartOpInterface second) {
  if (second->isBeforeInBlock(first.getWait()))
    return success();
  Convoy convoy(first.getWait());
  for (Operation *op = nullptr; op != second;)
    if (op = convoy.advance(); !op)
      return failure();
  Charge charge(model);
  charge.add(convoy.getMoved());
  if (charge.getBytes() > model.memoryBudget)
    return failure();
  convoy.moveBeyond(rewriter, second);
  return success();
}

/// Makes one collective of two that follow each other, where `second` is.
static FailureOr<StartOpInterface> combine(RewriterBase &rewriter,
                                           const CostModel &model,
                                           StartOpInterface first,
                                           StartOpInterface second) {
  SmallVector<Value> inputs = first.getInputs();
  llvm::append_range(inputs, second.getInputs());
  if (!areAlike(first, second) || isInBranch(first) ||
      inputs.size() > StartOpInterface::kMostInputs ||
      model.getPieceBytes(first) + model.getPieceBytes(second) >
          model.combinedBytes ||
      !mayStartAt(first, second) ||
      failed(waitAfter(rewriter, model, first, second)))
    return failure();

  rewriter.setInsertionPoint(second);
  StartOpInterface both = second.cloneOn(rewriter, inputs);
  both->setLoc(rewriter.getFusedLoc({first.getLoc(), second.getLoc()}));
  WaitOp a = first.getWait(), b = second.getWait();
  rewriter.setInsertionPoint(a->isBeforeInBlock(b) ? a : b);
  ValueRange results =
      WaitOp::create(rewriter, both.getLoc(), both->getResult(0)).getResults();
  size_t split = a.getNumResults();
  rewriter.replaceOp(a, results.take_front(split));
  rewriter.replaceOp(b, results.drop_front(split));
  rewriter.eraseOp(first);
  rewriter.eraseOp(second);
  return both;
}

static void scheduleBlock(RewriterBase &rewriter, const CostModel &model,
                          Block &block) {
  StartOpInterface previous;
  for (StartOpInterface start :
       llvm::to_vector(block.getOps<StartOpInterface>()))
    previous = previous
                   ? combine(rewriter, model, previous, start).value_or(start)
                   : start;
  overlap(rewriter, model, block);
}

namespace {
struct ScheduleCollectivesPass
    : sluice::impl::ScheduleCollectivesPassBase<ScheduleCollectivesPass> {
  void runOnOperation() override {
    if (failed(scheduleBlocks(getOperation(), scheduleBlock)))
      signalPassFailure();
  }
};
} // namespace
