//===- Matmul.h - The tile kernel of sluice.scaled_matmul -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_MATMUL_H
#define SLUICE_PASSES_TILE_MATMUL_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// How one operand is scaled. A block that spans a dimension is
/// kWholeDimension, however the op spelled it.
struct Scaling {
  bool present = false;
  int64_t blockRows = kWholeDimension;
  int64_t blockDepth = kWholeDimension;

  bool changesAlongDepth() const { return blockDepth != kWholeDimension; }
};

/// A bufferized matmul, as far as its kernel depends on it.
struct Matmul {
  explicit Matmul(ScaledMatmulOp op);

  MemRefType lhs, rhs, result;
  Scaling lhsScaling, rhsScaling;

  int64_t getRows() const { return result.getDimSize(0); }
  int64_t getColumns() const { return result.getDimSize(1); }
  int64_t getDepth() const { return rhs.getDimSize(1); }

  /// Whether each step's product is added up apart from the matrix unit: to
  /// scale it, or because the unit sums FP8 products with too few bits.
  bool sumsInRegisters() const {
    return getElementBytes(lhs) == 1 || lhsScaling.changesAlongDepth() ||
           rhsScaling.changesAlongDepth();
  }
};

/// The part of the result that a workgroup computes, and the depth of a step.
struct MatmulTile {
  int64_t rows, columns, depth;
};

/// Why no tile kernel can compute `matmul`, or nothing if one can.
std::optional<std::string> findObstacle(const Matmul &matmul,
                                        const Target &target);

/// Why `tile` does not suit `matmul`, or nothing if it does.
std::optional<std::string> findObstacle(const Matmul &matmul,
                                        const MatmulTile &tile,
                                        const Target &target);

MatmulTile chooseTile(const Matmul &matmul, const Target &target);

/// The columns of each of a step's products.
int64_t getProductColumns(const Matmul &matmul, const MatmulTile &tile);

/// The columns that share the right operand's scale in each step.
int64_t getStripColumns(const Matmul &matmul, const MatmulTile &tile);

/// Builds the naive kernel. Its arguments are the op's operands.
KernelOp buildMatmulKernel(KernelBuilder &b, ScaledMatmulOp op,
                           const MatmulTile &tile, const Target &target);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_MATMUL_H
