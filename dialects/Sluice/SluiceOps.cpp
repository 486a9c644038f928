//===- SluiceOps.cpp - The sluice ops: verifiers, effects and shapes ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Dialect/Sluice/SluiceOps.h"

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::detail;

#define GET_OP_CLASSES
#include "sluice/Dialect/Sluice/SluiceOps.cpp.inc"

APFloat mlir::sluice::roundToF32(Attribute number) {
  APFloat value(0.0F);
  if (auto integer = dyn_cast<IntegerAttr>(number)) {
    value.convertFromAPInt(integer.getValue(),
                           !integer.getType().isUnsignedInteger(),
                           APFloat::rmNearestTiesToEven);
    return value;
  }
  bool losesInfo = false;
  value = cast<FloatAttr>(number).getValue();
  value.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  return value;
}

static LogicalResult verifyBlock(Operation *op, const Twine &name,
                                 ArrayRef<int64_t> block, size_t rank) {
  if (block.size() != rank)
    return op->emitOpError("expected ")
           << name << " to have " << rank
           << " sizes, one per dimension, but got " << block.size();
  for (int64_t size : block)
    if (size <= 0 && size != kWholeDimension)
      return op->emitOpError("expected the sizes of ")
             << name << " to be positive or -1, but got " << size;
  return success();
}

//===----------------------------------------------------------------------===//
// QuantizeOp
//===----------------------------------------------------------------------===//

SmallVector<int64_t> QuantizeOp::getScaleShape(ArrayRef<int64_t> shape,
                                               ArrayRef<int64_t> block) {
  SmallVector<int64_t> counts;
  for (auto [size, blockSize] : llvm::zip_equal(shape, block)) {
    if (blockSize == kWholeDimension)
      counts.push_back(1);
    else if (ShapedType::isDynamic(size))
      counts.push_back(ShapedType::kDynamic);
    else
      counts.push_back(llvm::divideCeilSigned(size, blockSize));
  }
  return counts;
}

float QuantizeOp::getLargestValue() {
  if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(getValues())))
    return APFloat::getLargest(type.getFloatSemantics()).convertToFloat();
  return INT8_MAX;
}

float QuantizeOp::getAmaxFloor() {
  return getMinAmax().value_or(APFloat(0.0F)).convertToFloat();
}

LogicalResult QuantizeOp::verify() {
  size_t buffers = getBuffers().size();
  size_t results = getNumResults();
  if (buffers + results != 2 || buffers == results)
    return emitOpError("expected values and scales as 2 results or as 2 `into` "
                       "buffers, but got ")
           << results << " and " << buffers;
  ArrayRef<int64_t> shape = getShape(getInput());
  if (failed(verifyForm(*this)) ||
      failed(verifyBlock(*this, "the block", getBlock(), shape.size())) ||
      failed(verifyShape(*this, "the values", getValues(), shape)) ||
      failed(verifyShape(*this, "the scales", getScales(),
                         getScaleShape(shape, getBlock()))) ||
      failed(verifyShape(*this, "the scales", getScales(),
                         getScaleShape(getShape(getValues()), getBlock()))))
    return failure();

  Type valueType = getElementTypeOrSelf(getValues());
  if (!valueType.isSignlessInteger(8) &&
      !isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType,
           Float8E5M2FNUZType>(valueType))
    return emitOpError("expected values of f8E4M3FN, f8E5M2, f8E4M3FNUZ, "
                       "f8E5M2FNUZ or i8, but got ")
           << valueType;
  Type scaleType = getElementTypeOrSelf(getScales());
  if (!isa<Float32Type, Float8E8M0FNUType>(scaleType))
    return emitOpError("expected scales of f32 or f8E8M0FNU, but got ")
           << scaleType;
  if (!std::isfinite(getAmaxFloor()) || getAmaxFloor() < 0)
    return emitOpError("expected min_amax to be finite in f32 and not "
                       "negative, but got ")
           << getMinAmaxAttr();
  return success();
}

void QuantizeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getBufferEffects(*this, getBuffers().size(), effects);
}

Speculation::Speculatability QuantizeOp::getSpeculatability() {
  return getBuffers().empty() ? Speculation::Speculatable
                              : Speculation::NotSpeculatable;
}

LogicalResult QuantizeOp::reifyResultShapes(OpBuilder &b,
                                            ReifiedRankedShapedTypeDims &dims) {
  if (getNumResults() == 0)
    return success();
  auto getSize = [&](int64_t dim) {
    return b.createOrFold<tensor::DimOp>(getLoc(), getInput(), dim);
  };
  auto countBlocks = [&](int64_t dim) -> Value {
    if (getBlock()[dim] == kWholeDimension)
      return arith::ConstantIndexOp::create(b, getLoc(), 1);
    Value block = arith::ConstantIndexOp::create(b, getLoc(), getBlock()[dim]);
    return b.createOrFold<arith::CeilDivUIOp>(getLoc(), getSize(dim), block);
  };
  dims.push_back(reifyShape(b, getValues(), getSize));
  dims.push_back(reifyShape(b, getScales(), countBlocks));
  return success();
}

//===----------------------------------------------------------------------===//
// ScaledMatmulOp
//===----------------------------------------------------------------------===//

std::array<ScaledMatmulOp::Factor, 2> ScaledMatmulOp::getFactors() {
  ArrayRef<int64_t> none;
  return {Factor{"lhs", getLhs(), getLhsScale(), getLhsBlock().value_or(none)},
          Factor{"rhs", getRhs(), getRhsScale(), getRhsBlock().value_or(none),
                 getGroups() ? 1 : 0}};
}

static LogicalResult verifyFactor(Operation *op, ScaledMatmulOp::Factor factor,
                                  bool hasBlock) {
  ArrayRef<int64_t> shape = getShape(factor.values);
  if (std::ssize(shape) != factor.rowDim + 2)
    return op->emitOpError("expected ")
           << factor.name << " to have rank " << factor.rowDim + 2
           << ", but got " << shape.size();
  if (!factor.scales && hasBlock)
    return op->emitOpError("expected scales for ")
           << factor.name << ", which has a block";
  if (!factor.scales)
    return success();
  if (failed(verifyBlock(op, "the block of " + factor.name, factor.block, 2)))
    return failure();
  SmallVector<int64_t> block(factor.rowDim, 1);
  llvm::append_range(block, factor.block);
  return verifyShape(op, "the scales of " + factor.name, factor.scales,
                     QuantizeOp::getScaleShape(shape, block));
}

static LogicalResult verifyGroups(ScaledMatmulOp op) {
  if (std::optional<ArrayRef<int64_t>> block = op.getLhsBlock();
      block && std::abs(block->front()) != 1)
    return op.emitOpError("expected a block of 1 or -1 rows beside groups, but "
                          "got ")
           << block->front();
  return verifyShape(op, "the groups", op.getGroups(),
                     getShape(op.getRhs()).front());
}

LogicalResult ScaledMatmulOp::verify() {
  if (!getBuffer() == !getResult())
    return emitOpError("expected either a result or an `into` buffer, but got ")
           << (getBuffer() ? "both" : "neither");
  auto [lhs, rhs] = getFactors();
  if (failed(verifyForm(*this)) ||
      failed(verifyFactor(*this, lhs, getLhsBlock().has_value())) ||
      failed(verifyFactor(*this, rhs, getRhsBlock().has_value())) ||
      (getGroups() && failed(verifyGroups(*this))))
    return failure();

  ArrayRef<int64_t> lhsShape = getShape(getLhs());
  ArrayRef<int64_t> rhsShape = getShape(getRhs()).take_back(2);
  if (failed(verifyCompatibleDims({lhsShape[1], rhsShape[1]})))
    return emitOpError("expected lhs [M, K] and rhs [N, K] to agree on K, but "
                       "got ")
           << formatShape(lhsShape) << " and " << formatShape(rhsShape);
  if (failed(verifyShape(*this, "the result", getOutput(),
                         {lhsShape[0], rhsShape[0]})))
    return failure();

  std::optional<ArrayRef<int64_t>> tile = getTile();
  if (tile && (!llvm::is_contained({3, 4, 6}, std::ssize(*tile)) ||
               *llvm::min_element(*tile) <= 0))
    return emitOpError(
               "expected tile to be positive sizes [m, n, k], [m, n, k, "
               "splits] or [m, n, k, splits, down, across], but got [")
           << *tile << "]";
  return success();
}

void ScaledMatmulOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getBufferEffects(*this, getBuffer() ? 1 : 0, effects);
}

Speculation::Speculatability ScaledMatmulOp::getSpeculatability() {
  return getBuffer() ? Speculation::NotSpeculatable : Speculation::Speculatable;
}

LogicalResult
ScaledMatmulOp::reifyResultShapes(OpBuilder &b,
                                  ReifiedRankedShapedTypeDims &dims) {
  if (!getResult())
    return success();
  dims.push_back(reifyShape(b, getResult(), [&](int64_t dim) {
    Factor factor = getFactors()[dim];
    return b.createOrFold<tensor::DimOp>(getLoc(), factor.values,
                                         factor.rowDim);
  }));
  return success();
}
