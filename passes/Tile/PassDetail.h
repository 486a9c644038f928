//===- PassDetail.h - What the tile passes share --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_PASSDETAIL_H
#define SLUICE_PASSES_TILE_PASSDETAIL_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Passes/Tile.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// Gives each group of copies that is waited for together a ring of one slot.
void moveCopiesToRings(KernelOp kernel);

/// Moves the scale work that stands ahead of the computing role's waits into a
/// new loading role.
void handOverScales(KernelOp kernel, const Target &target);

/// Has the loops of `role`, which only reads and puts, read for several steps
/// at once: for many if it `hasRegisters`.
void batchReads(RoleOp role, int64_t lanes, bool hasRegisters);

/// Whether `root` is or holds one of these ops.
template <typename... OpTs>
bool holds(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa<OpTs...>(op) ? WalkResult::interrupt()
                                : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The launches of `kernel`.
inline SmallVector<LaunchOp> getLaunches(KernelOp kernel) {
  SmallVector<LaunchOp> launches;
  kernel->getParentOp()->walk([&](LaunchOp launch) {
    if (SymbolTable::lookupNearestSymbolFrom(launch, launch.getKernelAttr()) ==
        kernel)
      launches.push_back(launch);
  });
  return launches;
}

/// Gives a kernel of `symbols` that equals `kernel`, which is in no module yet.
inline KernelOp addOrReuse(KernelOp kernel, SymbolTable &symbols) {
  for (auto known : symbols.getOp()->getRegion(0).getOps<KernelOp>()) {
    if (known.getLayouts() == kernel.getLayouts() &&
        known.getPortable() == kernel.getPortable() &&
        known.getNumOutputs() == kernel.getNumOutputs() &&
        OperationEquivalence::isRegionEquivalentTo(
            &known.getRegion(), &kernel.getRegion(),
            OperationEquivalence::IgnoreLocations)) {
      kernel.erase();
      return known;
    }
  }
  symbols.insert(kernel);
  return kernel;
}

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_PASSDETAIL_H
