//===- RowKernel.h - The kernel of a fusion that has no anchor ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_ROWKERNEL_H
#define SLUICE_PASSES_TILE_ROWKERNEL_H

#include "Fuse/Fusable.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// Launches a kernel, right after `last`, that computes it and those of
/// `members` that it needs. The results are those of `last`, as matrices.
LaunchOp launchRowKernel(Operation *last, const fusion::OpSet &members,
                         const Target &target, SymbolTable &symbols);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_ROWKERNEL_H
