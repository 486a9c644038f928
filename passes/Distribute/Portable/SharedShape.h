//===- SharedShape.h - Where a tile's bytes lie in shared memory ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PORTABLE_SHAREDSHAPE_H
#define SLUICE_PASSES_DISTRIBUTE_PORTABLE_SHAREDSHAPE_H

#include "Support/KernelBuilder.h"
#include "Tile/ChipModel.h"

namespace mlir::sluice::tile {

/// A tile lies panel after panel, and a panel row after row.
struct SharedShape {
  SharedShape(VectorType tile, bool suitsWgmma)
      : tile(tile), panel(getPanel(tile)), suitsWgmma(suitsWgmma) {}

  /// What a row's 16-byte pieces are moved by, as bytes to xor with their
  /// column. The eight rows that are read at once then fall in different banks,
  /// whether they differ in the bits 0 to 2 of their number or, where
  /// instructions interleave, in 0, 1 and 3, or 0, 3 and 4. `wgmma` knows only
  /// the first kind.
  template <typename Number>
  Number getSwizzle(Number row) const {
    Number pattern = row & 7;
    if (!suitsWgmma)
      pattern = pattern ^ (row / 2 & 4) ^ (row / 8 & 2);
    return pattern / (128 / getRowBytes(panel)) * kWidestAccess;
  }

  Int getOffset(Int row, Int byte) const {
    int64_t width = getRowBytes(panel);
    if (!isSwizzled(panel))
      return row * width + byte;
    if (panel == tile)
      return row * width + (byte ^ getSwizzle(row));
    return byte / width * getTileBytes(panel) + row * width +
           (byte % width ^ getSwizzle(row));
  }

  /// The row and the byte in it that belong at `offset`.
  std::pair<Int, Int> locate(Int offset) const {
    int64_t width = getRowBytes(panel);
    Int row = offset / width, byte = offset % width;
    if (panel != tile) {
      byte = byte + row / tile.getDimSize(0) * width;
      row = row % tile.getDimSize(0);
    }
    return {row, isSwizzled(panel) ? byte ^ getSwizzle(row) : byte};
  }

  VectorType tile, panel;
  bool suitsWgmma;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_SHAREDSHAPE_H
