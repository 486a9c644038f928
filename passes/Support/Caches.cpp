//===- Caches.cpp - Following a cache through a program -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Caches.h"

#include "mlir/Analysis/SliceWalk.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::sluice;

OperandRange mlir::sluice::getCachesWritten(Operation *op) {
  if (auto update = dyn_cast<CacheUpdateOp>(op))
    return update.getCaches();
  if (auto launch = dyn_cast<tile::LaunchOp>(op);
      launch && launch.getUpdatesCaches())
    return launch.getOutputs();
  return op->getOperands().take_front(0);
}

SmallVector<Value> mlir::sluice::getCachesRead(Operation *op) {
  auto attention = dyn_cast<PagedAttentionOp>(op);
  if (!attention)
    return {};
  SmallVector<Value> caches = {attention.getKeys(), attention.getValues()};
  llvm::append_range(caches, attention.getScales());
  return caches;
}

/// What `value` may be the next version or shape of.
static SmallVector<Value> getPredecessors(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                      tensor::ExpandShapeOp, tensor::ReshapeOp, memref::CastOp,
                      memref::CollapseShapeOp, memref::ExpandShapeOp, RebaseOp>(
          op))
    return {op->getOperand(0)};
  if (auto fused = dyn_cast_if_present<FusionOp>(op))
    return {fused.getBody()->getTerminator()->getOperand(
        cast<OpResult>(value).getResultNumber())};
  if (auto fused = dyn_cast<FusionOp>(value.getParentBlock()->getParentOp());
      fused && !op)
    return {fused.getOperand(cast<BlockArgument>(value).getArgNumber())};
  // A linalg op's destination often gives no more than a shape.
  if (auto update = dyn_cast_if_present<DestinationStyleOpInterface>(op);
      update && !isa<linalg::LinalgOp>(op))
    return {update.getTiedOpOperand(cast<OpResult>(value))->get()};
  if (auto select = dyn_cast_if_present<arith::SelectOp>(op))
    return {select.getTrueValue(), select.getFalseValue()};
  auto branch = dyn_cast_if_present<RegionBranchOpInterface>(
      op ? op : value.getParentBlock()->getParentOp());
  if (!branch)
    return {};
  RegionBranchInverseSuccessorMapping sources;
  branch.getSuccessorInputOperandMapping(sources);
  return llvm::map_to_vector(sources[value],
                             [](OpOperand *source) { return source->get(); });
}

Value mlir::sluice::getOrigin(Value value) {
  SmallVector<Value> origins;
  walkSlice(value, [&](Value current) {
    SmallVector<Value> predecessors = getPredecessors(current);
    if (predecessors.empty())
      origins.push_back(current);
    return WalkContinuation::advanceTo(predecessors);
  });
  return origins.size() == 1 ? origins.front() : value;
}

SetVector<Value> mlir::sluice::getAncestors(Value value) {
  SetVector<Value> ancestors;
  walkSlice(value, [&](Value current) {
    ancestors.insert(current);
    SmallVector<Value> next = getPredecessors(current);
    Operation *op = current.getDefiningOp();
    if (isa_and_present<tensor::ExtractSliceOp, tensor::InsertSliceOp,
                        memref::SubViewOp>(op))
      next.push_back(op->getOperand(0));
    return WalkContinuation::advanceTo(next);
  });
  return ancestors;
}

SmallVector<Value> mlir::sluice::findUpdatedOrigins(Operation *root) {
  SmallVector<Value> origins;
  root->walk([&](Operation *op) {
    llvm::append_range(origins,
                       llvm::map_range(getCachesWritten(op), getOrigin));
  });
  return origins;
}

bool mlir::sluice::updatesAny(Operation *root, const DenseSet<Value> &origins) {
  return llvm::any_of(findUpdatedOrigins(root),
                      [&](Value origin) { return origins.contains(origin); });
}

/// Whether `buffer` is sure to start at a multiple of 16 bytes, as whole
/// buffers do.
static bool isAligned(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity())
    return true;
  auto slice = getOrigin(buffer).getDefiningOp<memref::SubViewOp>();
  if (!slice || !slice.hasUnitStride() || !type.getElementType().isIntOrFloat())
    return false;
  // The stride of a dimension is a multiple of each later one's.
  auto isAlignedStride = [&](int64_t stride) {
    return ShapedType::isStatic(stride) &&
           stride % 128 * type.getElementTypeBitWidth() % 128 == 0;
  };
  SmallVector<int64_t> strides =
      slice.getSourceType().getStridesAndOffset().first;
  for (auto [dim, offset] : llvm::enumerate(slice.getStaticOffsets()))
    if (offset != 0 &&
        llvm::none_of(ArrayRef(strides).drop_front(dim), isAlignedStride))
      return false;
  return isAligned(slice.getSource());
}

bool mlir::sluice::isUsableInPlace(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return type.areTrailingDimsContiguous(type.getRank()) && isAligned(buffer);
}
