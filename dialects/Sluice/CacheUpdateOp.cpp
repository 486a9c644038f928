//===- CacheUpdateOp.cpp - Methods of cache_update ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::detail;

CacheShape CacheUpdateOp::getCacheShape(size_t index) {
  return CacheShape::get(getCaches()[index].getType(),
                         getLayout(getLayoutsAttr(), index));
}

/// Rows and layouts each come one per cache.
static LogicalResult verifyCounts(CacheUpdateOp op) {
  size_t caches = op.getCaches().size();
  if (caches == 0)
    return op.emitOpError("expected at least one cache");
  auto verifyCount = [&](StringRef name, size_t count) -> LogicalResult {
    if (count == caches)
      return success();
    return op.emitOpError("expected as many ")
           << name << " as caches, " << caches << ", but got " << count;
  };
  if (failed(verifyCount("rows", op.getRows().size())))
    return failure();
  ArrayAttr layouts = op.getLayoutsAttr();
  return success(!layouts ||
                 (succeeded(verifyCount("layouts", layouts.size())) &&
                  succeeded(verifyLayoutNames(op, layouts))));
}

/// Checks the operands that say where the tokens go.
static LogicalResult verifyPlaces(CacheUpdateOp op) {
  bool bySlots =
      op.getSlots() && !op.getTable() && !op.getPositions() && !op.getStarts();
  bool byTable = !op.getSlots() && op.getTable() && op.getPositions();
  if (!bySlots && !byTable)
    return op.emitOpError(
        "expected either slots alone, or table and positions");
  if (failed(
          verifyRank(op, bySlots ? "slots" : "positions", op.getPlaces(), 1)))
    return failure();
  if (bySlots)
    return success();
  if (failed(verifyRank(op, "the table", op.getTable(), 2)))
    return failure();
  ArrayRef<int64_t> table = getShape(op.getTable());
  if (op.getStarts())
    return verifyStarts(op, op.getStarts(), table[0]);
  return verifyShape(op, "the table", op.getTable(),
                     {getShape(op.getPlaces())[0], table[1]});
}

static LogicalResult verifyWrite(CacheUpdateOp op, size_t index,
                                 int64_t tokens) {
  Value cache = op.getCaches()[index];
  Value rows = op.getRows()[index];
  std::string name = "cache #" + std::to_string(index);
  if (failed(
          verifyCache(op, name, cache, getLayout(op.getLayoutsAttr(), index))))
    return failure();
  CacheShape shape = op.getCacheShape(index);
  if (failed(verifyRows(op, "the rows of " + name, rows,
                        {tokens, shape.heads, shape.width})))
    return failure();
  if (getElementTypeOrSelf(rows) != getElementTypeOrSelf(cache))
    return op.emitOpError("expected the rows of ")
           << name << " to have its element type, "
           << getElementTypeOrSelf(cache) << ", but got "
           << getElementTypeOrSelf(rows);
  return success();
}

LogicalResult CacheUpdateOp::verify() {
  if (failed(verifyCounts(*this)) || failed(verifyForm(*this)) ||
      failed(verifyPlaces(*this)))
    return failure();
  int64_t tokens = getShape(getPlaces())[0];
  for (auto [index, rows] : llvm::enumerate(getRows())) {
    if (failed(verifyWrite(*this, index, tokens)))
      return failure();
    if (ShapedType::isDynamic(tokens))
      tokens = getShape(rows)[0];
  }
  return success();
}

void CacheUpdateOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getNumResults() != 0)
    return;
  // A write of part of a buffer keeps the rest, so the caches are read too.
  getBufferEffects(*this, /*numOutputs=*/0, effects);
  for (OpOperand &cache : getCachesMutable())
    effects.emplace_back(MemoryEffects::Write::get(), &cache);
}

Speculation::Speculatability CacheUpdateOp::getSpeculatability() {
  return getNumResults() == 0 ? Speculation::NotSpeculatable
                              : Speculation::Speculatable;
}

LogicalResult
CacheUpdateOp::reifyResultShapes(OpBuilder &b,
                                 ReifiedRankedShapedTypeDims &dims) {
  for (OpResult result : getOperation()->getResults())
    dims.push_back(tensor::getMixedSizes(
        b, getLoc(), getCaches()[result.getResultNumber()]));
  return success();
}

LogicalResult RebaseOp::verify() {
  auto source = cast<MemRefType>(getSource().getType());
  if (!source.areTrailingDimsContiguous(source.getRank()))
    return emitOpError("expected a contiguous source, but got ") << source;
  MemRefType expected = MemRefType::Builder(source).setLayout({});
  if (getType() != expected)
    return emitOpError("expected the result to be ")
           << expected << ", but got " << getType();
  return success();
}
