//===- CacheLayout.h - How a paged cache lies in memory -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A cache holds an element for each (page, slot in the page, head, column).
// With `x` the number of elements in 16 bytes, its indices are
//
//   nhd         [page, slot, head, column]
//   hnd         [page, head, slot, column]
//   shuffled_k  [page, head, column / x, slot, column % x]
//   shuffled_v  [page, head, slot / x, column, slot % x]
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_CACHELAYOUT_H
#define SLUICE_DIALECT_SLUICE_CACHELAYOUT_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

#include <optional>

namespace mlir::sluice {

enum class CacheLayout : uint8_t { Nhd, Hnd, ShuffledK, ShuffledV };

/// The layout's spelling in a `layouts` attribute.
StringRef getName(CacheLayout layout);
std::optional<CacheLayout> parseCacheLayout(StringRef name);

inline bool isShuffled(CacheLayout layout) {
  return layout == CacheLayout::ShuffledK || layout == CacheLayout::ShuffledV;
}

/// The sizes of a cache, whatever its layout. Only `pages` may be dynamic.
struct CacheShape {
  /// `type` is the tensor or memref type of a cache that an op has verified.
  static CacheShape get(Type type, CacheLayout layout);

  /// The shape of the array.
  SmallVector<int64_t> getSizes() const;

  /// Maps (page, slot in the page, head, column) to the array's indices.
  AffineMap getIndexMap(MLIRContext *context) const;
  /// Applies that map, with `arith` ops, to values of type `index`.
  SmallVector<Value> getIndices(OpBuilder &b, Location loc, Value page,
                                Value slot, Value head, Value column) const;

  CacheLayout layout;
  int64_t pages;
  int64_t pageSize;
  int64_t heads;
  int64_t width;
  /// The number of elements in 16 bytes.
  int64_t x;
};

} // namespace mlir::sluice

#endif // SLUICE_DIALECT_SLUICE_CACHELAYOUT_H
