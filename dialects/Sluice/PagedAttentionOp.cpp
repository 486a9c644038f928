//===- PagedAttentionOp.cpp - Methods of paged_attention ------------------===//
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

static constexpr std::array<StringLiteral, 2> kCacheNames = {"the keys",
                                                             "the values"};

static Value getElements(PagedAttentionOp op, size_t index) {
  return index == 0 ? op.getKeys() : op.getValues();
}

static CacheLayout getScaleLayout(PagedAttentionOp op, size_t index) {
  ArrayAttr layouts = op.getLayoutsAttr();
  if (layouts && layouts.size() == 4)
    return getLayout(layouts, 2 + index);
  return getLayout(layouts, index) == CacheLayout::Nhd ? CacheLayout::Nhd
                                                       : CacheLayout::Hnd;
}

std::array<PagedAttentionOp::Cache, 2> PagedAttentionOp::getCaches() {
  std::array<Cache, 2> caches{};
  for (auto [index, cache] : llvm::enumerate(caches)) {
    cache.name = kCacheNames[index];
    cache.elements = getElements(*this, index);
    cache.shape = CacheShape::get(cache.elements.getType(),
                                  getLayout(getLayoutsAttr(), index));
    if (getScales().empty())
      continue;
    cache.scales = getScales()[index];
    cache.scaleShape =
        CacheShape::get(cache.scales.getType(), getScaleLayout(*this, index));
    cache.block =
        getScaleBlock().value_or(cache.shape.width / cache.scaleShape.width);
  }
  return caches;
}

/// Checks all that `getCaches` relies on.
static LogicalResult verifyCacheOperands(PagedAttentionOp op) {
  size_t scales = op.getScales().size();
  if (scales != 0 && scales != 2)
    return op.emitOpError("expected 2 scales, for keys and values, but got ")
           << scales;
  if (scales == 0 && op.getScaleBlock())
    return op.emitOpError("expected scales, since there is a scale_block");
  ArrayAttr layouts = op.getLayoutsAttr();
  if (layouts && layouts.size() != 2 && layouts.size() != 2 + scales)
    return op.emitOpError("expected 2 layouts, or 4 with scales, but got ")
           << layouts.size();
  if (layouts && failed(verifyLayoutNames(op, layouts)))
    return failure();
  for (auto [index, name] : llvm::enumerate(kCacheNames)) {
    if (failed(verifyCache(op, name, getElements(op, index),
                           getLayout(layouts, index))))
      return failure();
    if (scales != 0 &&
        failed(verifyCache(op, "the scales of " + name, op.getScales()[index],
                           getScaleLayout(op, index))))
      return failure();
  }
  return success();
}

/// Compares the sizes of two caches, whose layouts may differ.
static LogicalResult verifySizes(Operation *op, const Twine &name,
                                 const CacheShape &actual,
                                 const CacheShape &expected) {
  auto list = [](const CacheShape &shape) {
    return std::array{shape.pages, shape.pageSize, shape.heads, shape.width};
  };
  if (succeeded(verifyCompatibleShape(list(actual), list(expected))))
    return success();
  return op->emitOpError("expected ")
         << name << " to have [pages, page size, heads, width] of "
         << formatShape(list(expected)) << ", but got "
         << formatShape(list(actual));
}

static LogicalResult verifyScales(PagedAttentionOp op,
                                  const PagedAttentionOp::Cache &cache) {
  if (!cache.scales)
    return success();
  Type element = getElementTypeOrSelf(cache.elements);
  if (element.getIntOrFloatBitWidth() != 8)
    return op.emitOpError("has scales, so expected ")
           << cache.name << " to be FP8 or i8, but got " << element;
  if (!op.getScaleBlock() && cache.shape.width % cache.scaleShape.width != 0)
    return op.emitOpError("expected a scale_block, since the ")
           << cache.scaleShape.width << " blocks of " << cache.name
           << " do not divide their width, " << cache.shape.width;
  CacheShape expected = cache.shape;
  expected.width = llvm::divideCeilSigned(cache.shape.width, cache.block);
  return verifySizes(op, "the scales of " + cache.name, cache.scaleShape,
                     expected);
}

/// Checks the operands that have an entry per query head.
static LogicalResult verifyHeads(PagedAttentionOp op, const CacheShape &keys) {
  if (failed(
          verifyRows(op, "the query", op.getQuery(),
                     {ShapedType::kDynamic, ShapedType::kDynamic, keys.width})))
    return failure();
  int64_t heads = op.getHeads();
  if (heads == 0 || heads % keys.heads != 0)
    return op.emitOpError("expected the query's heads to be a positive "
                          "multiple of the caches' ")
           << keys.heads << ", but got " << heads;
  if (op.getSinks() &&
      failed(verifyShape(op, "the sinks", op.getSinks(), heads)))
    return failure();
  if (op.getSlopes() &&
      failed(verifyShape(op, "the slopes", op.getSlopes(), heads)))
    return failure();
  return verifyRows(op, "the result", op.getOutput(), getShape(op.getQuery()));
}

/// Checks the operands that have an entry per sequence.
static LogicalResult verifySequences(PagedAttentionOp op) {
  if (failed(verifyRank(op, "the table", op.getTable(), 2)))
    return failure();
  int64_t sequences = getShape(op.getTable())[0];
  if (failed(verifyShape(op, "lengths", op.getLengths(), sequences)))
    return failure();
  if (ShapedType::isDynamic(sequences))
    sequences = getShape(op.getLengths())[0];
  return verifyStarts(op, op.getStarts(), sequences);
}

static LogicalResult verifyNumbers(PagedAttentionOp op) {
  if (!op.getDescales().empty() && op.getDescales().size() != 3)
    return op.emitOpError(
               "expected 3 descales, for query, keys and values, but got ")
           << op.getDescales().size();
  for (Value descale : op.getDescales())
    if (failed(verifyRank(op, "each descale", descale, 0)))
      return failure();
  if (!op.getScale().isFinite())
    return op.emitOpError("expected scale to be finite in f32, but got ")
           << op.getScaleAttr();
  std::optional<APFloat> softcap = op.getSoftcap();
  if (softcap && (!softcap->isNormal() || softcap->isNegative()))
    return op.emitOpError(
               "expected softcap to be positive and normal in f32, but got ")
           << op.getSoftcapAttr();
  std::optional<ArrayRef<int64_t>> tile = op.getTile();
  if (tile && (tile->size() != 2 || *llvm::min_element(*tile) <= 0))
    return op.emitOpError(
               "expected tile to be 2 positive sizes [rows, keys], but got [")
           << *tile << "]";
  return success();
}

LogicalResult PagedAttentionOp::verify() {
  if (!getBuffer() == !getResult())
    return emitOpError("expected either a result or an `into` buffer, but got ")
           << (getBuffer() ? "both" : "neither");
  if (failed(verifyForm(*this)) || failed(verifyCacheOperands(*this)))
    return failure();
  auto [keys, values] = getCaches();
  return failure(
      failed(verifySizes(*this, values.name, values.shape, keys.shape)) ||
      failed(verifyScales(*this, keys)) ||
      failed(verifyScales(*this, values)) ||
      failed(verifyHeads(*this, keys.shape)) ||
      failed(verifySequences(*this)) || failed(verifyNumbers(*this)));
}

void PagedAttentionOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getBufferEffects(*this, getBuffer() ? 1 : 0, effects);
}

Speculation::Speculatability PagedAttentionOp::getSpeculatability() {
  return getBuffer() ? Speculation::NotSpeculatable : Speculation::Speculatable;
}

LogicalResult
PagedAttentionOp::reifyResultShapes(OpBuilder &b,
                                    ReifiedRankedShapedTypeDims &dims) {
  if (!getResult())
    return success();
  dims.push_back(reifyShape(b, getResult(), [&](int64_t dim) {
    return b.createOrFold<tensor::DimOp>(getLoc(), getQuery(), dim);
  }));
  return success();
}
