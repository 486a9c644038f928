//===- WarpProducts.h - A product as warps' instructions ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_WARPPRODUCTS_H
#define SLUICE_PASSES_TILE_WARPPRODUCTS_H

#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Matrix.h"

namespace mlir::sluice::tile {

/// The fastest instruction that holds every value of `lhs` and `rhs` exactly,
/// once they are converted, and whose depth divides `depth`. Null if none does.
const MatrixInstruction *chooseInstruction(const MatrixUnit &unit, Type lhs,
                                           Type rhs, int64_t depth);

/// A layout in which up to `warps` warps compute a product of `shape`, and that
/// can be cut into strips of `stripColumns`. Null if there is none.
LayoutAttr getPortableLayout(MLIRContext *context, const MatrixUnit &unit,
                             Position shape, int64_t stripColumns,
                             int64_t warps);

/// A product's layout in which each of `warps` warps has whole rows, and
/// `interleaved` instructions take turns column by column.
LayoutAttr getLayoutOfRows(MLIRContext *context, const MatrixUnit &unit,
                           Position shape, int64_t warps, int64_t interleaved);

/// Where in a product each instruction's result lies.
///
/// An instruction's rows and columns need not be neighbours in the product, as
/// it can be given any rows of the operands. So `mma.sync`, whose lanes hold
/// two columns side by side, gives them eight in four instructions:
///
///   product's column       0 1 2 3 4 5 6 7   8 9 ...
///   instruction            0 0 1 1 2 2 3 3   0 0
///   instruction's column   0 1 0 1 0 1 0 1   2 3
///   lane                   0 0 0 0 0 0 0 0   1 1
struct ProductMap {
  /// Nothing if `unit` cannot compute a product that has `layout`.
  static std::optional<ProductMap> get(const MatrixUnit &unit,
                                       LayoutAttr layout);

  /// Along each dimension, the bits of an instruction's row or column as digits
  /// that move through the product.
  std::array<SmallVector<Digit>, 2> bits;
  /// The first element of each of a warp's instructions, in the order of the
  /// registers that hold their results.
  SmallVector<Position> origins;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_WARPPRODUCTS_H
