//===- EarlyReads.h - What a kernel may read before its wait --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_EARLYREADS_H
#define SLUICE_PASSES_TILE_EARLYREADS_H

#include "sluice/Dialect/Tile/TileOps.h"

namespace mlir::sluice::tile {

/// What `buffer` is a view of, or itself.
Value getWholeBuffer(Value buffer);

/// A launch in which `reader`, an op of a kernel, may read what an earlier
/// kernel of the same call writes. Null if there is none.
LaunchOp findUnsteadyLaunch(Operation *reader);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_EARLYREADS_H
