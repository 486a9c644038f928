//===- CollectiveOps.cpp - Collectives that start and are waited for ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::detail;

#include "sluice/Dialect/Sluice/SluiceInterfaces.cpp.inc"

namespace {
/// Starts and waits change this, so nothing merges, drops or reorders them.
struct Network : SideEffects::Resource::Base<Network> {
  StringRef getName() final { return "sluice.network"; }
};
} // namespace

//===----------------------------------------------------------------------===//
// Starts
//===----------------------------------------------------------------------===//

shard::GridOp StartOpInterface::getGridOp() {
  return SymbolTable::lookupNearestSymbolFrom<shard::GridOp>(*this,
                                                             getGridAttr());
}

int64_t StartOpInterface::getGroupSize() {
  return shard::collectiveProcessGroupSize(getGridAxes(), getGridOp());
}

WaitOp StartOpInterface::getWait() {
  return cast<WaitOp>(*getOperation()->user_begin());
}

ShapedType StartOpInterface::getResultType(Type input, int64_t members) {
  auto type = cast<ShapedType>(input);
  SmallVector<int64_t> shape(type.getShape());
  if (std::optional<int64_t> dim = getDimension();
      dim && !type.isDynamicDim(*dim))
    shape[*dim] = gathers() ? shape[*dim] * members : shape[*dim] / members;
  return type.clone(shape);
}

StartOpInterface StartOpInterface::cloneOn(OpBuilder &b, ValueRange tensors) {
  int64_t members = getGroupSize();
  auto results =
      llvm::map_to_vector(tensors.getTypes(), [&](Type type) -> Type {
        return getResultType(type, members);
      });
  auto copy = cast<StartOpInterface>(b.clone(**this));
  copy.getInputsMutable().assign(tensors);
  copy->getResult(0).setType(b.getType<FutureType>(results));
  return copy;
}

std::optional<int64_t> mlir::sluice::countRanks(shard::GridOp grid) {
  int64_t ranks = 1;
  for (int64_t size : grid.getShape())
    if (size <= 0 || llvm::MulOverflow(ranks, size, ranks) ||
        ranks > kMostRanks)
      return std::nullopt;
  return ranks;
}

static LogicalResult verifyReduction(StartOpInterface op) {
  using enum shard::ReductionKind;
  std::optional<shard::ReductionKind> kind = op.getReductionKind();
  if (kind == Generic)
    return op.emitOpError("expected a known reduction, but got generic");
  if (kind != BitwiseAnd && kind != BitwiseOr && kind != BitwiseXor)
    return success();
  for (Value input : op.getInputs())
    if (!getElementTypeOrSelf(input).isInteger())
      return op.emitOpError(
                 "expected integers for a bitwise reduction, but got ")
             << getElementTypeOrSelf(input);
  return success();
}

static LogicalResult verifyInput(StartOpInterface op, Type input) {
  auto type = cast<ShapedType>(input);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (static_cast<bool>(tensor) != op.getBuffers().empty())
    return op.emitOpError("expected tensors, or memrefs and `into`, but got ")
           << type;
  if (tensor ? tensor.getEncoding() != nullptr
             : type != MemRefType::get(type.getShape(), type.getElementType()))
    return op.emitOpError("expected a dense, contiguous input, but got ")
           << type;
  if (type.getRank() > StartOpInterface::kMostRank)
    return op.emitOpError("expected an input of rank at most ")
           << StartOpInterface::kMostRank << ", but got " << type;
  if (std::optional<int64_t> dim = op.getDimension();
      dim && (*dim < 0 || *dim >= type.getRank()))
    return op.emitOpError("expected an axis of ")
           << type << ", but got " << *dim;
  return success();
}

LogicalResult sluice::detail::verifyStart(Operation *operation) {
  auto op = cast<StartOpInterface>(operation);
  size_t inputs = op.getInputs().size();
  if (inputs == 0 || inputs > StartOpInterface::kMostInputs)
    return op.emitOpError("expected 1 to ")
           << StartOpInterface::kMostInputs << " inputs, but got " << inputs;
  for (Type type : op.getInputs().getTypes())
    if (failed(verifyInput(op, type)))
      return failure();
  if (!op->hasOneUse())
    return op.emitOpError(
               "expected its future to have exactly one use, but got ")
           << std::distance(op->use_begin(), op->use_end());
  Operation *user = *op->user_begin();
  if (!isa<WaitOp>(user) || user->getBlock() != op->getBlock())
    return op.emitOpError(
        "expected its future's use to be a 'sluice.wait' in the same block");
  return failure(failed(verifySpelling(op)) || failed(verifyReduction(op)));
}

static LogicalResult verifyGroup(StartOpInterface op, shard::GridOp grid) {
  if (!grid)
    return op.emitOpError("expected ")
           << op.getGridAttr() << " to be a 'shard.grid'";
  if (!countRanks(grid))
    return op.emitOpError("expected a static grid of 1 to ")
           << kMostRanks << " ranks, but got " << formatShape(grid.getShape());
  llvm::SmallDenseSet<int16_t> seen;
  for (int16_t axis : op.getGridAxes())
    if (axis < 0 || axis >= grid.getRank() || !seen.insert(axis).second)
      return op.emitOpError("expected different axes of a grid of rank ")
             << grid.getRank() << ", but got [" << op.getGridAxes() << "]";
  return success();
}

LogicalResult
sluice::detail::verifyStartOnGrid(StartOpInterface op,
                                  SymbolTableCollection &symbols) {
  auto grid =
      symbols.lookupNearestSymbolFrom<shard::GridOp>(op, op.getGridAttr());
  if (failed(verifyGroup(op, grid)))
    return failure();
  int64_t members = shard::collectiveProcessGroupSize(op.getGridAxes(), grid);
  SmallVector<Type> expected;
  for (Value input : op.getInputs()) {
    std::optional<int64_t> dim = op.getDimension();
    int64_t size = dim ? std::max<int64_t>(getShape(input)[*dim], 0) : 0;
    if (op.scatters() && size % members != 0)
      return op.emitOpError("expected a size that ")
             << members << " ranks can share, but got " << size;
    if (op.gathers() && size > INT64_MAX / members)
      return op.emitOpError("expected a result of fewer than 2^63 elements");
    expected.push_back(op.getResultType(input.getType(), members));
  }
  ArrayRef<Type> tensors =
      cast<FutureType>(op->getResult(0).getType()).getTensors();
  SmallVector<Type> actual(tensors);
  llvm::append_range(actual, op.getBuffers().getTypes());
  if (actual != expected)
    return op.emitOpError("expected a group of ")
           << members << " to give " << ArrayRef(expected) << ", but got "
           << ArrayRef(actual);
  return success();
}

void sluice::detail::getStartEffects(
    StartOpInterface op,
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Write::get(), Network::get());
  getBufferEffects(op, op.getBuffers().size(), effects);
}

//===----------------------------------------------------------------------===//
// wait
//===----------------------------------------------------------------------===//

StartOpInterface WaitOp::getStart() {
  return getFuture().getDefiningOp<StartOpInterface>();
}

LogicalResult WaitOp::verify() {
  StartOpInterface start = getStart();
  if (!start)
    return emitOpError(
        "expected its future to come from the start of a collective");
  ArrayRef<Type> tensors = getFuture().getType().getTensors();
  if (!llvm::equal(getResultTypes(), tensors))
    return emitOpError("expected its results to be those of ")
           << getFuture().getType();
  if ((tensors.empty() || !getHeld().empty()) &&
      !llvm::equal(getHeld(), start->getOperands()))
    return emitOpError("expected to hold the operands of its start");
  return success();
}

void WaitOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Write::get(), Network::get());
  getBufferEffects(*this, getHeld().size() / 2, effects);
}

LogicalResult WaitOp::reifyResultShapes(OpBuilder &b,
                                        ReifiedRankedShapedTypeDims &dims) {
  StartOpInterface start = getStart();
  for (auto [input, result] : llvm::zip(start.getInputs(), getResults())) {
    dims.push_back(reifyShape(b, result, [&](int64_t dim) -> Value {
      Value size = b.createOrFold<tensor::DimOp>(getLoc(), input, dim);
      if (dim != start.getDimension())
        return size;
      Value members =
          arith::ConstantIndexOp::create(b, getLoc(), start.getGroupSize());
      if (start.gathers())
        return b.createOrFold<arith::MulIOp>(getLoc(), size, members);
      return b.createOrFold<arith::DivUIOp>(getLoc(), size, members);
    }));
  }
  return success();
}
