//===- ChipModel.h - What a tile kernel needs of its chip -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_CHIPMODEL_H
#define SLUICE_PASSES_TILE_CHIPMODEL_H

#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

inline constexpr int64_t kMaxWarps = 32;
inline constexpr int64_t kWarpgroupWarps = 4;
/// The multiprocessors of an H100 SXM, for estimates that are made without a
/// device. A chip with others gets a slower tile, not a wrong one.
inline constexpr int64_t kUsualProcessors = 132;
/// The workgroups that share a multicast.
inline constexpr int64_t kPair = 2;
inline constexpr int64_t kBarrierBytes = 8;
/// The most bytes that a lane loads or stores at once.
inline constexpr int64_t kWidestAccess = 16;
/// The most columns of results that the tensor memory accelerator stores at
/// once.
inline constexpr int64_t kWidestBox = 64;
/// The longest swizzle pattern repeats after this many bytes.
inline constexpr int64_t kSwizzlePeriod = 1024;

/// Finds a target that runs tile kernels, or emits an error at `op`.
const Target *lookupTileTarget(StringRef name, Operation *op);

/// Whether `kernel` takes the portable schedule on every chip.
bool isAlwaysPortable(KernelOp kernel);

/// Whether `kernel` takes the portable schedule rather than Hopper's.
inline bool isPortable(KernelOp kernel, const Target &target) {
  return !target.warpgroup || isAlwaysPortable(kernel);
}

/// Whether `kernel` starts before the previous one has ended.
inline bool startsEarly(KernelOp kernel, const Target &target) {
  return kernel.getEarly() && target.warpgroup;
}

/// Whether a role of `kernel` does not wait for the previous kernel.
inline bool hasEarlyRole(KernelOp kernel) {
  return llvm::any_of(kernel.getOps<RoleOp>(),
                      [](RoleOp role) { return role.getEarly(); });
}

/// Whether a further role of one warp would take no registers from the others,
/// which are granted to whole warpgroups.
inline bool hasSpareWarp(KernelOp kernel) {
  return kernel.getWarps() % kWarpgroupWarps != 0;
}

/// Whether `kernel` has a copy that gathers rows.
bool gathersRows(KernelOp kernel);

/// Whether `kernel` has a copy that a pair of workgroups share.
bool multicasts(KernelOp kernel);

/// Whether the chip copies without registers, in a kernel that `gathers` or
/// not. An offset into one of AMD's buffers does not reach a whole cache.
inline bool copiesAsynchronously(const Target &target, bool gathers) {
  AsyncCopy::Kind kind = target.asyncCopy.kind;
  return kind != AsyncCopy::Kind::None &&
         (!gathers || kind != AsyncCopy::Kind::BufferToLds);
}

/// The layout of a product that fills `rows` x `columns`. Null if `matrix`
/// cannot compute it.
LayoutAttr getProductLayout(MLIRContext *context,
                            const WarpgroupInstruction &matrix, int64_t rows,
                            int64_t columns);

int64_t getRowBytes(VectorType tile);
int64_t getTileBytes(VectorType tile);

/// Whether the tile's 16-byte pieces are permuted in shared memory, as the copy
/// and matrix units expect.
bool isSwizzled(VectorType tile);

/// The portable schedule cuts a wider tile into panels of columns that lie one
/// after the other, and swizzles each. This is the type of one.
VectorType getPanel(VectorType tile);

/// The shared memory that one tile takes in a queue, padding included.
int64_t getSlotBytes(VectorType tile);

/// The shared memory that the kernel's rings and unscheduled copies take.
int64_t getRingBytes(KernelOp kernel, const Target &target);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_CHIPMODEL_H
