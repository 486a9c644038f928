//===- Lanes.h - What one lane does for a tile op -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_LANES_H
#define SLUICE_PASSES_DISTRIBUTE_LANES_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// What all the warps of a distributed kernel have in common.
struct Workgroup {
  const Target &target;
  Block *entry;
  /// A pointer to the start of shared memory.
  Value sharedMemory;
  /// This lane's number in its warp.
  Value lane;
};

/// Rewrites the ops of a kernel or role into what one of its lanes does. A tile
/// becomes a one-dimensional vector of that lane's registers. Each schedule
/// adds its rings and products. The kernel must have passed
/// verifyDistributable.
class Lanes {
public:
  /// `warp` counts from the role's first.
  Lanes(KernelBuilder &b, const Workgroup &workgroup, Int warp,
        IRMapping mapping)
      : b(b), workgroup(workgroup), warp(warp), mapping(std::move(mapping)) {}
  virtual ~Lanes() = default;

  void distribute(Block &block);
  const IRMapping &getMapping() const { return mapping; }

protected:
  virtual void distributeFill(FillOp fill) = 0;
  virtual void distributePut(PutOp put) = 0;
  virtual void distributeWait(WaitOp wait) = 0;
  virtual void distributeRelease(ReleaseOp release) = 0;
  virtual void distributeMma(MmaOp mma) = 0;
  /// Runs ahead of each op.
  virtual void prepareFor(Operation *op) {}
  /// The offset of the byte at `row` and `columnBytes` in a tile in shared
  /// memory.
  virtual Int getOffsetInTile(VectorType tile, Int row, Int columnBytes) = 0;
  virtual Value loadShared(Type type, Value address);

  // Control flow, registers and shared memory: Lanes.cpp.
  /// What this lane holds of `value`, an operand of `user`.
  Value lookup(Operation *user, Value value);
  Type getLaneType(Operation *op, Type type);
  SmallVector<Value> getRegisters(Operation *user, Value tile);
  void setRegisters(Value tile, ValueRange registers);
  /// The position that `number` stands for when written in `digits`.
  std::array<Int, 2> getPosition(ArrayRef<Digit> digits, Int number);
  /// A variable that starts at zero and lives as long as the lane.
  Value createVariable(Type type);
  Value createCounter() { return createVariable(b.getI32Type()); }
  Int load(Value counter);
  void store(Value value, Value variable);
  Value sharedAt(Int offset);
  /// Stores the tile that `put` appends at `offset` in shared memory.
  void storeTile(PutOp put, Int offset);

  // Global memory, straight from and to registers: Transfers.cpp.
  virtual void distributeWrite(vector::TransferWriteOp write);
  /// How many of the `most` indices from `first` on are below `size`, as an
  /// `i32`.
  Int countInside(Int size, Int first, int64_t most);

  KernelBuilder &b;
  const Workgroup &workgroup;
  Int warp;
  /// Tiles in shared memory map to their offsets.
  IRMapping mapping;

private:
  void distribute(Operation *op);
  void distributeWhole(Operation *op);
  void distributeView(Operation *view);
  void distributeRead(ReadOp read);
  /// The position of this lane's first register.
  std::array<Int, 2> getOrigin(LayoutAttr layout);
  /// Whether this is the first of the lanes that hold the same elements.
  Int holdsFirstCopy(LayoutAttr layout);
  SmallVector<Int> getElementOffsets(LayoutAttr layout, VectorType tile,
                                     Int offset);

  void distributeRead(vector::TransferReadOp read);
  /// Whether the whole tile is in bounds.
  Int isInside(VectorTransferOpInterface transfer);
  /// Calls `access` with the position, indices and bounds check of each
  /// register whose column is a multiple of `run`.
  void forEachElement(VectorTransferOpInterface transfer, int64_t run,
                      function_ref<void(Position, ValueRange, Int)> access);
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_LANES_H
