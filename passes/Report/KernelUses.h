//===- KernelUses.h - How a tile kernel uses its arrays -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_KERNELUSES_H
#define SLUICE_PASSES_REPORT_KERNELUSES_H

#include "sluice/Dialect/Tile/TileOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::sluice::reporting {

/// Read from the kernel's body, so it holds for whatever was fused into it.
struct KernelUses {
  explicit KernelUses(tile::KernelOp kernel);

  struct Use {
    bool isRead = false;
    bool isWritten = false;
    /// Whether a position in it comes from memory, as in a cache or a table.
    bool isIndexedByData = false;
    bool isFactor = false;
  };

  /// Without those that the kernel never touches.
  llvm::MapVector<BlockArgument, Use> arrays;
  /// The pairs of arrays whose rows are copied into one `sluice_tile.mma`.
  SetVector<std::pair<BlockArgument, BlockArgument>> products;
};

} // namespace mlir::sluice::reporting

#endif // SLUICE_PASSES_REPORT_KERNELUSES_H
