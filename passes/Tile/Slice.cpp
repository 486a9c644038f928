//===- Slice.cpp - The part of a program that some values need ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Slice.h"

#include "Tile/Placement.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::sluice::tile;

LogicalResult Slice::addValue(Value value) {
  worklist.push_back(value);
  return complete();
}

LogicalResult Slice::addValues(ValueRange all) {
  return success(llvm::all_of(
      all, [&](Value value) { return succeeded(addValue(value)); }));
}

bool Slice::holdsTile() const {
  return llvm::any_of(values, [](Value value) {
    return isa<VectorType>(value.getType()) && !isList(value.getType());
  });
}

LogicalResult Slice::addRoot(Operation *op) {
  return failure(failed(include(op)) || failed(complete()));
}

LogicalResult Slice::addControlOf(Operation *op) {
  return op->getParentRegion() == scope ? success()
                                        : addRoot(op->getParentOp());
}

LogicalResult Slice::complete() {
  while (!worklist.empty())
    if (failed(visit(worklist.pop_back_val())))
      return failure();
  return success();
}

/// Adds `op` and the ops around it, and queues the operands that they need.
LogicalResult Slice::include(Operation *op) {
  for (; op != scope->getParentOp() && ops.insert(op).second;
       op = op->getParentOp()) {
    if (op->getNumRegions() != 0 && !isa<scf::ForOp, scf::IfOp>(op)) {
      obstacle = op;
      return failure();
    }
    OperandRange operands = op->getOperands();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      operands = operands.take_front(loop.getNumControlOperands());
    llvm::append_range(worklist, operands);
  }
  return success();
}

LogicalResult Slice::visit(Value value) {
  Region *region = value.getParentRegion();
  if (!scope->isAncestor(region) || value.getDefiningOp<RingOp>() ||
      !values.insert(value).second)
    return success();

  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (region == scope)
      return success();
    if (auto loop = dyn_cast<scf::ForOp>(region->getParentOp());
        loop && argument != loop.getInductionVar())
      worklist.push_back(loop.getTiedLoopResult(argument));
    return include(region->getParentOp());
  }

  Operation *op = value.getDefiningOp();
  unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    worklist.append(
        {loop.getInitArgs()[index], loop.getYieldedValues()[index]});
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    worklist.append({branch.thenYield().getOperand(index),
                     branch.elseYield().getOperand(index)});
  } else if (!memory->isRepeatable(op)) {
    obstacle = op;
    return failure();
  }
  return include(op);
}

void Slice::clone(OpBuilder &builder, IRMapping &mapping,
                  function_ref<void(Operation *)> atOp) const {
  cloneBlock(scope->front(), builder, mapping, atOp);
}

void Slice::cloneBlock(Block &block, OpBuilder &builder, IRMapping &mapping,
                       function_ref<void(Operation *)> atOp) const {
  for (Operation &op : block) {
    if (atOp)
      atOp(&op);
    if (!ops.contains(&op))
      continue;
    if (op.getNumRegions() == 0)
      builder.clone(op, mapping);
    else
      cloneControl(&op, builder, mapping, atOp);
  }
}

/// Clones an `scf.for` or `scf.if` with only the results in the slice.
void Slice::cloneControl(Operation *op, OpBuilder &builder, IRMapping &mapping,
                         function_ref<void(Operation *)> atOp) const {
  auto kept = [&](ValueRange perResult) {
    SmallVector<Value> chosen;
    for (auto [result, value] : llvm::zip_equal(op->getResults(), perResult))
      if (contains(result))
        chosen.push_back(value);
    return chosen;
  };
  auto mapped = [&](ValueRange originals) {
    return llvm::map_to_vector(
        originals, [&](Value value) { return mapping.lookupOrDefault(value); });
  };

  SmallVector<Value> results = kept(op->getResults());
  OperationState state(op->getLoc(), op->getName());
  state.addTypes(ValueRange(results).getTypes());
  state.addAttributes(op->getAttrs());
  auto loop = dyn_cast<scf::ForOp>(op);
  state.addOperands(mapped(
      op->getOperands().take_front(loop ? loop.getNumControlOperands() : 1)));
  if (loop)
    state.addOperands(mapped(kept(loop.getInitArgs())));
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = builder.create(state);
  mapping.map(results, copy->getResults());

  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    SmallVector<Value> arguments;
    if (loop) {
      arguments = kept(loop.getRegionIterArgs());
      arguments.insert(arguments.begin(), loop.getInductionVar());
    }
    Block *body = builder.createBlock(&to);
    for (Value argument : arguments)
      mapping.map(argument,
                  body->addArgument(argument.getType(), argument.getLoc()));
    cloneBlock(from.front(), builder, mapping, atOp);
    Operation *yield = from.front().getTerminator();
    scf::YieldOp::create(builder, yield->getLoc(),
                         mapped(kept(yield->getOperands())));
  }
}
