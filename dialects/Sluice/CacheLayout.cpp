//===- CacheLayout.cpp - How a paged cache lies in memory -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Dialect/Sluice/CacheLayout.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::sluice;

static constexpr std::array<StringLiteral, 4> kLayoutNames = {
    "nhd", "hnd", "shuffled_k", "shuffled_v"};

StringRef mlir::sluice::getName(CacheLayout layout) {
  return kLayoutNames[llvm::to_underlying(layout)];
}

std::optional<CacheLayout> mlir::sluice::parseCacheLayout(StringRef name) {
  for (auto [index, known] : llvm::enumerate(kLayoutNames))
    if (name == known)
      return static_cast<CacheLayout>(index);
  return std::nullopt;
}

CacheShape CacheShape::get(Type type, CacheLayout layout) {
  auto array = cast<ShapedType>(type);
  ArrayRef<int64_t> size = array.getShape();
  int64_t x = 128 / array.getElementTypeBitWidth();
  switch (layout) {
  case CacheLayout::Nhd:
    return {layout, size[0], size[1], size[2], size[3], x};
  case CacheLayout::Hnd:
    return {layout, size[0], size[2], size[1], size[3], x};
  case CacheLayout::ShuffledK:
    return {layout, size[0], size[3], size[1], size[2] * size[4], x};
  case CacheLayout::ShuffledV:
    return {layout, size[0], size[2] * size[4], size[1], size[3], x};
  }
  llvm_unreachable("unknown layout");
}

/// Puts the four coordinates in the layout's order. `split` gives the two
/// indices that stand for the coordinate that a shuffled layout cuts in two.
template <typename T, typename Split>
static SmallVector<T> arrange(CacheLayout layout, T page, T slot, T head,
                              T column, Split split) {
  if (layout == CacheLayout::Nhd)
    return {page, slot, head, column};
  if (layout == CacheLayout::Hnd)
    return {page, head, slot, column};
  bool cutsColumn = layout == CacheLayout::ShuffledK;
  auto [outer, inner] = split(cutsColumn ? column : slot);
  return {page, head, outer, cutsColumn ? slot : column, inner};
}

SmallVector<int64_t> CacheShape::getSizes() const {
  return arrange(layout, pages, pageSize, heads, width,
                 [&](int64_t size) { return std::pair(size / x, x); });
}

AffineMap CacheShape::getIndexMap(MLIRContext *context) const {
  AffineExpr page;
  AffineExpr slot;
  AffineExpr head;
  AffineExpr column;
  bindDims(context, page, slot, head, column);
  auto split = [&](AffineExpr i) { return std::pair(i.floorDiv(x), i % x); };
  return AffineMap::get(4, 0, arrange(layout, page, slot, head, column, split),
                        context);
}

SmallVector<Value> CacheShape::getIndices(OpBuilder &b, Location loc,
                                          Value page, Value slot, Value head,
                                          Value column) const {
  return arrange(layout, page, slot, head, column, [&](Value i) {
    Value divisor = arith::ConstantIndexOp::create(b, loc, x);
    return std::pair{b.createOrFold<arith::DivUIOp>(loc, i, divisor),
                     b.createOrFold<arith::RemUIOp>(loc, i, divisor)};
  });
}
