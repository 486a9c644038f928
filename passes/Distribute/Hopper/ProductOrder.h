//===- ProductOrder.h - Keeping the matrix units busy ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_HOPPER_PRODUCTORDER_H
#define SLUICE_PASSES_DISTRIBUTE_HOPPER_PRODUCTORDER_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "sluice/Dialect/Tile/TileOps.h"

namespace mlir::sluice::tile {

/// The last product before `op` in its block, or null.
MmaOp findProductBefore(Operation *op);

/// Whether `op` is a product that can start before the one just ahead ends.
bool followsProduct(Operation *op);

/// Whether two warpgroups run `loop`, and each needs one product's result
/// before it starts the next. Such a loop has a static number of steps, and
/// some.
bool alternatesProducts(scf::ForOp loop);

/// Two warpgroups share the matrix units, which idle unless one gets from a
/// product to its next within the other's. This shortens that way.
void shortenGapsBetweenProducts(KernelOp kernel);

/// From the start of a product to that of a second, whose left operand the
/// lanes compute in between. If two warpgroups take turns there, one of them
/// multiplies while the other computes.
struct Turn {
  MmaOp begin, end;
};

std::optional<Turn> findTurn(KernelOp kernel);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_HOPPER_PRODUCTORDER_H
