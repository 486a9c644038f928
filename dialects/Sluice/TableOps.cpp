//===- TableOps.cpp - Embedding tables larger than memory -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::detail;

static constexpr int64_t kAnySize = ShapedType::kDynamic;
/// These keep the sizes of a cache in bytes far from overflow.
static constexpr int64_t kWidestRow = 1 << 20, kMostCacheRows = INT32_MAX;

namespace {
struct Tables : SideEffects::Resource::Base<Tables> {
  StringRef getName() final { return "sluice.tables"; }
};
} // namespace

LogicalResult TableOp::verify() {
  auto type = cast<RankedTensorType>(getType());
  if (type.getRank() != 2 || !type.hasStaticShape() || type.getEncoding() ||
      llvm::is_contained(type.getShape(), 0) ||
      type.getDimSize(1) > kWidestRow ||
      !isa<Float32Type, Float16Type, BFloat16Type>(type.getElementType()))
    return emitOpError("expected a static matrix of f32, f16 or bf16, with "
                       "rows of 1 to ")
           << kWidestRow << " elements, but got " << type;
  if (getCacheRows() > kMostCacheRows)
    return emitOpError("expected at most ")
           << kMostCacheRows << " cache_rows, but got " << getCacheRows();
  return verifySpelling(*this);
}

//===----------------------------------------------------------------------===//
// What the ops share
//===----------------------------------------------------------------------===//

/// Wholly on dense tensors, or wholly on contiguous memrefs.
static LogicalResult verifyArrays(Operation *op) {
  auto types = llvm::to_vector(
      llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()));
  bool onTensors = llvm::any_of(types, llvm::IsaPred<TensorType>);
  for (Type type : llvm::make_filter_range(types, llvm::IsaPred<ShapedType>)) {
    ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
    Type element = cast<ShapedType>(type).getElementType();
    if (type != (onTensors ? Type(RankedTensorType::get(shape, element))
                           : MemRefType::get(shape, element)))
      return op->emitOpError("expected only dense tensors, or only contiguous "
                             "memrefs, but got ")
             << type;
  }
  return verifySpelling(op);
}

static LogicalResult verifyAccess(TableAccessOpInterface op) {
  if (!op.getIndices() == !op.getBatch())
    return op.emitOpError("expected either `indices` or a `batch`");
  return failure(failed(verifyArrays(op)) ||
                 (op.getIndices() &&
                  failed(verifyRank(op, "indices", op.getIndices(), 1))));
}

static int64_t countIndices(TableAccessOpInterface op) {
  return op.getIndices() ? getShape(op.getIndices()).front() : kAnySize;
}

/// `pooled` has a row for each bag.
static LogicalResult verifyBags(TableAccessOpInterface op, Value offsets,
                                Value weights, const Twine &name,
                                Value pooled) {
  if (failed(verifyAccess(op)) ||
      failed(verifyRank(op, "offsets", offsets, 1)) ||
      (weights &&
       failed(verifyShape(op, "weights", weights, {countIndices(op)}))))
    return failure();
  int64_t entries = getShape(offsets).front();
  if (entries == 0)
    return op.emitOpError("expected one offset more than there are bags");
  return verifyShape(op, name, pooled,
                     {entries == kAnySize ? kAnySize : entries - 1, kAnySize});
}

/// `rows`, if given, is as wide as the table.
static LogicalResult verifyTable(Operation *op, FlatSymbolRefAttr name,
                                 Value rows, SymbolTableCollection &symbols) {
  auto table = symbols.lookupNearestSymbolFrom<TableOp>(op, name);
  if (!table)
    return op->emitOpError("expected ") << name << " to be a 'sluice.table'";
  int64_t width = cast<ShapedType>(table.getType()).getDimSize(1);
  if (rows && getShape(rows).back() != width)
    return op->emitOpError("expected rows of ")
           << width << " elements, as in " << name << ", but got "
           << rows.getType();
  return success();
}

/// Even a lookup can fail, so nothing may drop or reorder these ops.
static void
getTableEffects(Operation *op, unsigned numOutputs,
                SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Write::get(), Tables::get());
  getBufferEffects(op, numOutputs, effects);
}

//===----------------------------------------------------------------------===//
// The ops
//===----------------------------------------------------------------------===//

LogicalResult TableWriteOp::verify() {
  return failure(failed(verifyAccess(*this)) ||
                 failed(verifyShape(*this, "rows", getRows(),
                                    {countIndices(*this), kAnySize})));
}

LogicalResult TableWriteOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyTable(*this, getTableAttr(), getRows(), symbols);
}

void TableWriteOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getTableEffects(*this, 0, effects);
}

static Value getPooled(EmbeddingBagOp op) {
  return op.getBuffer() ? Value(op.getBuffer()) : op.getResult();
}

LogicalResult EmbeddingBagOp::verify() {
  if (!getBuffer() == !getResult())
    return emitOpError("expected either a result or an `into` buffer");
  return verifyBags(*this, getOffsets(), getWeights(), "the result",
                    getPooled(*this));
}

LogicalResult EmbeddingBagOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyTable(*this, getTableAttr(), getPooled(*this), symbols);
}

void EmbeddingBagOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getTableEffects(*this, getBuffer() ? 1 : 0, effects);
}

LogicalResult
EmbeddingBagOp::reifyResultShapes(OpBuilder &b,
                                  ReifiedRankedShapedTypeDims &dims) {
  if (!getResult())
    return success();
  dims.push_back(reifyShape(b, getResult(), [&](int64_t) -> Value {
    Value one = arith::ConstantIndexOp::create(b, getLoc(), 1);
    Value entries = b.createOrFold<tensor::DimOp>(getLoc(), getOffsets(), 0);
    return b.createOrFold<arith::SubIOp>(
        getLoc(), b.createOrFold<arith::MaxUIOp>(getLoc(), entries, one), one);
  }));
  return success();
}

LogicalResult EmbeddingUpdateOp::verify() {
  if (std::optional<APFloat> eps = getEps();
      eps && (!eps->isFiniteNonZero() || eps->isNegative()))
    return emitOpError("expected a finite eps above 0, but got ")
           << getEpsAttr();
  return verifyBags(*this, getOffsets(), getWeights(), "grad", getGrad());
}

LogicalResult
EmbeddingUpdateOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyTable(*this, getTableAttr(), getGrad(), symbols);
}

void EmbeddingUpdateOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getTableEffects(*this, 0, effects);
}

LogicalResult PrefetchOp::verify() {
  return failure(failed(verifyArrays(*this)) ||
                 failed(verifyRank(*this, "indices", getIndices(), 1)));
}

LogicalResult PrefetchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyTable(*this, getTableAttr(), nullptr, symbols);
}

void PrefetchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getTableEffects(*this, 0, effects);
}

void ReleaseBatchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getTableEffects(*this, 0, effects);
}
