//===- SluiceFolders.cpp - Folders and canonicalisations of sluice ops ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::detail;

//===----------------------------------------------------------------------===//
// Constant quantize
//===----------------------------------------------------------------------===//

/// The context keeps every attribute for good, so larger constants stay.
static constexpr int64_t kMostFoldedElements = 1 << 16;

static float computeScale(QuantizeOp op, float amax) {
  if (!std::isfinite(amax))
    return std::numeric_limits<float>::quiet_NaN();
  if (amax == 0)
    return QuantizeOp::kSmallestScale;
  float largest = op.getLargestValue();
  float scale = getElementTypeOrSelf(op.getScales()).isF32()
                    ? amax / largest
                    : std::ldexp(1.0F, std::ilogb(amax) - std::ilogb(largest));
  return std::max(scale, QuantizeOp::kSmallestScale);
}

/// Rounds `numbers` to the elements of `type`. A single one is a splat.
static Attribute makeConstant(ShapedType type, ArrayRef<float> numbers) {
  auto floatType = dyn_cast<FloatType>(type.getElementType());
  auto encode = [&](float number) -> Attribute {
    APFloat value(number);
    bool ignored = false;
    if (floatType) {
      value.convert(floatType.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                    &ignored);
      return FloatAttr::get(floatType, value);
    }
    // NaN becomes zero.
    APSInt integer(8, /*isUnsigned=*/false);
    value.convertToInteger(integer, APFloat::rmNearestTiesToEven, &ignored);
    return IntegerAttr::get(type.getElementType(), integer);
  };
  return DenseElementsAttr::get(type, llvm::map_to_vector(numbers, encode));
}

/// The position among the scales of the block that holds an element.
static int64_t findBlock(QuantizeOp op, int64_t element) {
  ArrayRef<int64_t> shape = getShape(op.getInput());
  SmallVector<int64_t> indices = delinearize(element, computeStrides(shape));
  for (auto [index, block] : llvm::zip_equal(indices, op.getBlock()))
    index = block == kWholeDimension ? 0 : index / block;
  return linearize(
      indices, computeStrides(QuantizeOp::getScaleShape(shape, op.getBlock())));
}

LogicalResult QuantizeOp::fold(FoldAdaptor adaptor,
                               SmallVectorImpl<OpFoldResult> &results) {
  auto input = dyn_cast_if_present<DenseFPElementsAttr>(adaptor.getInput());
  auto valuesType = cast<ShapedType>(getValues().getType());
  auto scalesType = cast<ShapedType>(getScales().getType());
  if (!input || input.empty() || !valuesType.hasStaticShape() ||
      !scalesType.hasStaticShape())
    return failure();
  int64_t count = input.isSplat() ? 1 : input.getNumElements();
  if (count > kMostFoldedElements)
    return failure();

  SmallVector<float> values;
  SmallVector<float> scales(input.isSplat() ? 1 : scalesType.getNumElements(),
                            getAmaxFloor());
  for (int64_t i = 0; i < count; ++i) {
    values.push_back(input.getValues<APFloat>()[i].convertToFloat());
    float &amax = scales[findBlock(*this, i)];
    if (std::isnan(values[i]) || std::abs(values[i]) > amax)
      amax = std::abs(values[i]);
  }
  for (float &scale : scales)
    scale = computeScale(*this, scale);
  float largest = getLargestValue();
  for (int64_t i = 0; i < count; ++i) {
    values[i] /= scales[findBlock(*this, i)];
    if (std::abs(values[i]) > largest)
      values[i] = std::copysign(largest, values[i]);
  }
  results.push_back(makeConstant(valuesType, values));
  results.push_back(makeConstant(scalesType, scales));
  return success();
}

//===----------------------------------------------------------------------===//
// Canonicalisation patterns
//===----------------------------------------------------------------------===//

static bool scalesFit(Value values, Value scales, ArrayRef<int64_t> block) {
  return !scales || succeeded(verifyCompatibleShape(
                        getShape(scales),
                        QuantizeOp::getScaleShape(getShape(values), block)));
}

/// Whether the op would still verify with other operands. Sizes that disagree
/// behind a cast are an error only if the op runs.
static bool shapesFit(QuantizeOp op, ValueRange operands) {
  return succeeded(verifyCompatibleShape(getShape(operands[0]),
                                         getShape(op.getValues()))) &&
         scalesFit(operands[0], op.getScales(), op.getBlock());
}

static bool shapesFit(ScaledMatmulOp op, ValueRange operands) {
  if (op.getGroups())
    return false;
  ScaledMatmulOp::Adaptor next(operands, op);
  ArrayRef<int64_t> lhs = getShape(next.getLhs());
  ArrayRef<int64_t> rhs = getShape(next.getRhs());
  ArrayRef<int64_t> result = getShape(op.getOutput());
  return succeeded(verifyCompatibleShape({lhs[0], rhs[0], lhs[1]},
                                         {result[0], result[1], rhs[1]})) &&
         scalesFit(next.getLhs(), next.getLhsScale(),
                   op.getFactors()[0].block) &&
         scalesFit(next.getRhs(), next.getRhsScale(), op.getFactors()[1].block);
}

/// Takes operands from before the `tensor.cast`s that hide their static sizes.
template <typename OpT>
static LogicalResult absorbCasts(OpT op, PatternRewriter &rewriter) {
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands) {
    auto cast = operand.getDefiningOp<tensor::CastOp>();
    if (tensor::canFoldIntoConsumerOp(cast))
      operand = cast.getSource();
  }
  if (llvm::equal(operands, op->getOperands()) || !shapesFit(op, operands))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    for (auto [use, value] : llvm::zip_equal(op->getOpOperands(), operands))
      use.set(value);
  });
  return success();
}

/// A sum of no terms is zero.
static LogicalResult replaceEmptySum(ScaledMatmulOp op,
                                     PatternRewriter &rewriter) {
  auto isEmpty = [](const ScaledMatmulOp::Factor &factor) {
    return getShape(factor.values).back() == 0;
  };
  ReifiedRankedShapedTypeDims dims;
  if (!op.getResult() || !llvm::all_of(op.getFactors(), isEmpty) ||
      failed(op.reifyResultShapes(rewriter, dims)))
    return failure();
  RankedTensorType type = op.getResult().getType();
  Value zero = arith::ConstantOp::create(
      rewriter, op.getLoc(), rewriter.getZeroAttr(type.getElementType()));
  rewriter.replaceOpWithNewOp<tensor::SplatOp>(
      op, zero, type, decomposeMixedValues(dims.front()).second);
  return success();
}

static LogicalResult dropUnitScales(ScaledMatmulOp op,
                                    PatternRewriter &rewriter) {
  auto isUnit = [](Value scales) {
    return scales && matchPattern(scales, m_OneFloat());
  };
  bool lhs = isUnit(op.getLhsScale());
  bool rhs = isUnit(op.getRhsScale());
  if (!lhs && !rhs)
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    if (lhs) {
      op.getLhsScaleMutable().clear();
      op.removeLhsBlockAttr();
    }
    if (rhs) {
      op.getRhsScaleMutable().clear();
      op.removeRhsBlockAttr();
    }
  });
  return success();
}

void QuantizeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                             MLIRContext *context) {
  patterns.add(absorbCasts<QuantizeOp>);
}

void ScaledMatmulOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                                 MLIRContext *context) {
  patterns.add(absorbCasts<ScaledMatmulOp>);
  patterns.add(replaceEmptySum);
  patterns.add(dropUnitScales);
}
