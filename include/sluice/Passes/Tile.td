//===- Tile.td - Passes that derive tuned kernels -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_TD
#define SLUICE_PASSES_TILE_TD

include "mlir/Pass/PassBase.td"

#endif // SLUICE_PASSES_TILE_TD
