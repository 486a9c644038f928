//===- OffloadStores.cpp - Give the stores a warp of their own ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// All multiprocessors end their tiles together, and the L2 cache takes several
// steps' time to accept that much. A warp of its own can wait for it, while the
// others go on with the next tile.
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/Placement.h"
#include "Tile/Slice.h"
#include "mlir/Transforms/RegionUtils.h"

#include <numeric>

namespace mlir::sluice {
#define GEN_PASS_DEF_OFFLOADSTORESPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The fewest columns that the tensor memory accelerator stores at once.
static constexpr int64_t kNarrowestBox = 16;
static constexpr int64_t kMostStoreSlots = 16;

static bool isOnlyWritten(Value matrix) {
  return llvm::all_of(matrix.getUsers(), [](Operation *user) {
    return isa<vector::TransferWriteOp>(user) ||
           (isMemoryEffectFree(user) &&
            llvm::all_of(user->getResults(), [](Value result) {
              return !isa<BaseMemRefType>(result.getType()) ||
                     isOnlyWritten(result);
            }));
  });
}

/// The box in which `write` can be stored from shared memory, or null. Such a
/// store lands late, so the kernel must not read the matrix.
static VectorType getStoredBox(vector::TransferWriteOp write,
                               const Target &target) {
  VectorType tile = write.getVectorType();
  auto matrix = dyn_cast<MemRefType>(write.getShapedType());
  if (!matrix || matrix.getRank() != 2 || tile.getRank() != 2 ||
      write.getMask() || !tile.getElementType().isIntOrFloat() ||
      tile.getElementTypeBitWidth() != 16 ||
      tile.getDimSize(0) > TensorMapOp::kMaxRows ||
      tile.getDimSize(1) % kNarrowestBox != 0 ||
      !isa<BlockArgument>(write.getBase()) || !isOnlyWritten(write.getBase()) ||
      !TensorMapOp::hasAlignedRows(matrix) || matrix.getDimSize(1) == 0 ||
      !write.getPermutationMap().isIdentity() ||
      !hasProductLayout(write, tile, target) ||
      !isMultipleOf(write.getIndices()[1],
                    TensorMapOp::kAlignment / getElementBytes(tile)))
    return {};
  return VectorType::Builder(tile).setDim(
      1, std::gcd(tile.getDimSize(1), kWidestBox));
}

static LogicalResult addPosition(Slice &slice, vector::TransferWriteOp write) {
  return success(succeeded(slice.addControlOf(write)) &&
                 succeeded(slice.addValues(write.getIndices())) &&
                 !slice.holdsTile());
}

namespace {
class Offload {
public:
  Offload(KernelOp kernel, RoleOp compute, const Target &target)
      : kernel(kernel), compute(compute), target(target), memory(kernel),
        slice(compute.getRegion(), memory), b(kernel.getLoc(), compute) {}

  void run();

private:
  void findWrites();
  RingOp createRing();
  void createRole(RingOp ring);
  void replaceByPuts(vector::TransferWriteOp write, RingOp ring);
  int64_t countBoxes(vector::TransferWriteOp write) const {
    return write.getVectorType().getDimSize(1) / box.getDimSize(1);
  }

  KernelOp kernel;
  RoleOp compute;
  const Target &target;
  MemoryAnalysis memory;
  Slice slice;
  KernelBuilder b;
  /// They share a ring, and so the shape of their boxes.
  SetVector<vector::TransferWriteOp> writes;
  VectorType box;
};
} // namespace

void Offload::findWrites() {
  compute.walk([&](vector::TransferWriteOp write) {
    VectorType own = getStoredBox(write, target);
    Slice larger = slice;
    if (!own || (box && own != box) || failed(addPosition(larger, write)))
      return;
    box = own;
    slice = std::move(larger);
    writes.insert(write);
  });
}

/// Null if there is no room.
RingOp Offload::createRing() {
  int64_t spare = target.sharedMemoryBytes - getRingBytes(kernel, target);
  auto countSlots = [&](int64_t queues) {
    return spare / (queues * getSlotBytes(box) + 2 * kBarrierBytes);
  };
  // Two boxes to a slot halve the fences, where two such slots fit.
  int64_t queues = countSlots(2) >= 2 ? 2 : 1, boxes = 0;
  for (vector::TransferWriteOp write : writes) {
    queues = std::gcd(queues, countBoxes(write));
    boxes += countBoxes(write);
  }
  int64_t slots =
      std::min({countSlots(queues), boxes / queues, kMostStoreSlots});
  if (slots < 1)
    return {};
  b.setInsertionPointToStart(kernel.getBody());
  return RingOp::create(b, SmallVector<Type>(queues, QueueType::get(box)),
                        slots);
}

void Offload::createRole(RingOp ring) {
  b.setInsertionPointToEnd(kernel.getBody());
  auto role = RoleOp::create(b, "store", /*warps=*/1, b.getArrayAttr({}));
  b.createBlock(&role.getRegion());
  IRMapping mapping;
  slice.clone(b, mapping, [&](Operation *op) {
    auto write = dyn_cast<vector::TransferWriteOp>(op);
    if (!writes.contains(write))
      return;
    b.setLoc(write.getLoc());
    Value row = mapping.lookupOrDefault(write.getIndices()[0]);
    Int column = b.wrap(mapping.lookupOrDefault(write.getIndices()[1]));
    for (int64_t number = 0; number < countBoxes(write);) {
      auto wait = WaitTilesOp::create(b, ring.getQueues());
      for (Value tile : wait.getTiles())
        StoreOp::create(b, tile, write.getBase(), row,
                        column + number++ * box.getDimSize(1));
      ReleaseOp::create(b, wait.getTiles());
    }
  });
  kernel.setWarps(kernel.getWarps() + 1);
}

void Offload::replaceByPuts(vector::TransferWriteOp write, RingOp ring) {
  b.setLoc(write.getLoc());
  b.setInsertionPoint(write);
  for (int64_t number : llvm::seq(countBoxes(write))) {
    Value part = b.createOrFold<vector::ExtractStridedSliceOp>(
        write.getValueToStore(),
        ArrayRef<int64_t>{0, number * box.getDimSize(1)}, box.getShape(),
        ArrayRef<int64_t>{1, 1});
    PutOp::create(b, part, ring.getResult(number % ring.getNumResults()));
  }
  write.erase();
}

void Offload::run() {
  findWrites();
  RingOp ring = writes.empty() ? RingOp() : createRing();
  if (!ring)
    return;
  createRole(ring);
  for (vector::TransferWriteOp write : writes)
    replaceByPuts(write, ring);
  IRRewriter rewriter(b);
  (void)runRegionDCE(rewriter, kernel.getRegion());
}

namespace {
struct OffloadStores : sluice::impl::OffloadStoresPassBase<OffloadStores> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTileTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    getOperation().walk([&](KernelOp kernel) {
      auto roles = kernel.getOps<RoleOp>();
      if (!isPortable(kernel, *chip) && !roles.empty() && hasSpareWarp(kernel))
        Offload(kernel, *roles.begin(), *chip).run();
    });
  }
};
} // namespace
