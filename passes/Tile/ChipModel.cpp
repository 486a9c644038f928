//===- ChipModel.cpp - What a tile kernel needs of its chip ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/ChipModel.h"
#include "Support/PassUtils.h"
#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

const Target *tile::lookupTileTarget(StringRef name, Operation *op) {
  const Target *target = lookupTarget(name, op);
  if (target && !target->matrixUnit) {
    emitError(op->getLoc())
        << "target '" << name << "' does not run tile kernels";
    return nullptr;
  }
  return target;
}

/// Whether `predicate` holds for any copy or fill.
template <typename Predicate>
static bool hasCopy(KernelOp kernel, Predicate predicate) {
  bool found = false;
  kernel.walk([&](Operation *op) {
    if (auto copy = dyn_cast<CopyOp>(op))
      found |= predicate(copy);
    else if (auto fill = dyn_cast<FillOp>(op))
      found |= predicate(fill);
  });
  return found;
}

bool tile::gathersRows(KernelOp kernel) {
  return hasCopy(kernel, [](auto copy) { return copy.gathers(); });
}

bool tile::multicasts(KernelOp kernel) {
  return hasCopy(kernel, [](auto copy) { return copy.getMulticast(); });
}

bool tile::isAlwaysPortable(KernelOp kernel) {
  return kernel.getPortable() ||
         (gathersRows(kernel) && kernel.getOps<RoleOp>().empty());
}

LayoutAttr tile::getProductLayout(MLIRContext *context,
                                  const WarpgroupInstruction &matrix,
                                  int64_t rows, int64_t columns) {
  int64_t warps = rows / matrix.getRowsPerWarp();
  if (rows % matrix.rows != 0 || warps > kMaxWarps ||
      columns % matrix.columnStep != 0 || columns > matrix.maxColumns)
    return {};
  SmallVector<Digit> registers(matrix.result.registers);
  registers.push_back({columns / matrix.columnStep, {0, matrix.columnStep}});
  return LayoutAttr::get(context, registers, matrix.result.lanes,
                         Digit{warps, {matrix.getRowsPerWarp(), 0}});
}

int64_t tile::getRowBytes(VectorType tile) {
  return tile.getDimSize(1) * getElementBytes(tile);
}

int64_t tile::getTileBytes(VectorType tile) {
  return tile.getDimSize(0) * getRowBytes(tile);
}

bool tile::isSwizzled(VectorType tile) {
  return llvm::is_contained({32, 64, 128}, getRowBytes(tile));
}

VectorType tile::getPanel(VectorType tile) {
  int64_t columns = std::gcd(getRowBytes(tile), 128) / getElementBytes(tile);
  auto panel =
      VectorType::get({tile.getDimSize(0), columns}, tile.getElementType());
  return isSwizzled(panel) ? panel : tile;
}

int64_t tile::getSlotBytes(VectorType tile) {
  int64_t alignment = isSwizzled(tile) ? kSwizzlePeriod : 16;
  return llvm::divideCeilSigned(getTileBytes(tile), alignment) * alignment;
}

int64_t tile::getRingBytes(KernelOp kernel, const Target &target) {
  int64_t barrierBytes = isPortable(kernel, target) ? 0 : 2 * kBarrierBytes;
  int64_t bytes = 0;
  kernel.walk([&](CopyOp copy) {
    bytes += getSlotBytes(copy.getType().getTile()) + barrierBytes;
  });
  for (RingOp ring : kernel.getOps<RingOp>()) {
    int64_t slotBytes = barrierBytes;
    for (Type queue : ring->getResultTypes())
      slotBytes += getSlotBytes(cast<QueueType>(queue).getTile());
    bytes += slotBytes * ring.getSlotsAttr().getInt();
  }
  return bytes;
}
