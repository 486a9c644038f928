//===- CacheRows.h - Where a cache keeps its rows -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#ifndef SLUICE_PASSES_TILE_CACHEROWS_H
#define SLUICE_PASSES_TILE_CACHEROWS_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Sluice/CacheLayout.h"
#include "sluice/Dialect/Tile/TileOps.h"

namespace mlir::sluice::tile {

/// One head's row at each of `slots` in `pages`.
inline RowAccess locateRows(Value cache, const CacheShape &shape, Int pages,
                            Int slots, Value head) {
  Value columns;
  switch (shape.layout) {
  case CacheLayout::Nhd:
    return {cache, {pages, slots, head, columns}};
  case CacheLayout::Hnd:
    return {cache, {pages, head, slots, columns}};
  case CacheLayout::ShuffledK:
    return {cache, {pages, head, columns, slots, columns}};
  case CacheLayout::ShuffledV:
    return {cache, {pages, head, slots / shape.x, columns, slots % shape.x}};
  }
  llvm_unreachable("unknown layout");
}

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_CACHEROWS_H
