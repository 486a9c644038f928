//===- Lanes.h - What one lane does for a tile op -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_LANES_H
#define SLUICE_PASSES_DISTRIBUTE_LANES_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

#include <map>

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

/// Shows the back end that the `i32` `value` is the same in the whole warp.
Int makeUniform(KernelBuilder &b, const Target &target, Int value);

/// The position that `number` stands for when written in `digits`.
std::array<Int, 2> getPosition(KernelBuilder &b, ArrayRef<Digit> digits,
                               Int number);

/// Inline assembly with side effects, and a result if `type` has one.
Value createAssembly(KernelBuilder &b, TypeRange type, ValueRange operands,
                     StringRef text, StringRef constraints);

/// Packs scalars of 8, 16 or 32 bits into 32-bit words.
SmallVector<Value> packWords(KernelBuilder &b, ValueRange elements);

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
  /// All of it but its roles.
  void distributeKernel(KernelOp kernel);
  void distributeRole(RoleOp role);
  const IRMapping &getMapping() const { return mapping; }

protected:
  virtual void distributeFill(FillOp fill) = 0;
  virtual void distributePut(PutOp put) = 0;
  virtual void distributeWait(WaitTilesOp wait) = 0;
  virtual void distributeRelease(ReleaseOp release) = 0;
  virtual void distributeMma(MmaOp mma) = 0;
  virtual void distributeRead(ReadOp read);
  virtual void distributeStore(StoreOp store) {
    llvm_unreachable("only Hopper's schedule has roles");
  }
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
  /// A variable that starts at zero and lives as long as the lane.
  Value createVariable(Type type);
  Value createCounter() { return createVariable(b.getI32Type()); }
  Int load(Value counter);
  void store(Value value, Value variable);
  Value sharedAt(Int offset);
  /// Stores the tile that `put` appends at `offset` in shared memory.
  void storeTile(PutOp put, Int offset);

  // Global memory, straight from and to registers: Transfers.cpp.
  void distributeWrite(vector::TransferWriteOp write);
  /// How many of the `most` indices from `first` on are below `size`, as an
  /// `i32`.
  Int countInside(Int size, Int first, int64_t most);

  // What runs beside the previous kernel: EarlyStart.cpp.
  /// Has an early role wait after all, if `bytes` more would be too many.
  void limitEarlyCopies(FillOp fill, int64_t bytes);

  // Hopper's products: Wgmma.cpp.
  /// The first of `products` goes into `initial`, which it ignores without an
  /// accumulator. A later one has none, or the one before.
  void startProducts(ArrayRef<MmaOp> products, ValueRange initial);
  /// Waits for those, and so defines their results.
  void finishProducts();
  /// Keeps what computes `registers` before this point, and their uses after.
  SmallVector<Value> pin(ValueRange registers);
  /// Lets the copy and matrix units see this lane's stores to shared memory.
  void fenceForAsyncReads();

  // Lists, and values that change lanes: Exchanges.cpp. All of a warp's lanes
  // must run these together.
  /// The element of a list at `index`, which lies from `least` to `most`.
  Value fetch(ValueRange list, Int index, int64_t least, int64_t most);

  // Rows that lists select: Rows.cpp.
  /// A list of the bytes from the memory's start to each row, as `i64`s that
  /// are negative for rows out of range.
  SmallVector<Value> locateRows(Operation *op, const RowAccess &access,
                                int64_t rows);
  /// The bytes from a row's start to `column`, as an `i64`.
  Int locateColumn(const RowAccess &access, Int column);
  /// A pointer to the start of a memref in global memory.
  Value getStart(Value memory);

  KernelBuilder &b;
  const Workgroup &workgroup;
  Int warp;
  /// Tiles in shared memory map to their offsets.
  IRMapping mapping;

private:
  void awaitPreviousKernel();
  Value earlyBytes;

  void distribute(Operation *op);
  void distributeWhole(Operation *op);
  void distributeView(Operation *view);
  void distributePreload(PreloadOp preload);
  void distributeApproximation(arith::ArithFastMathInterface op);
  /// The position of this lane's first register.
  std::array<Int, 2> getOrigin(LayoutAttr layout);
  /// Whether this is the first of the lanes that hold the same elements.
  Int holdsFirstCopy(LayoutAttr layout);
  SmallVector<Int> getElementOffsets(LayoutAttr layout, VectorType tile,
                                     Int offset);

  Value getDescriptor(Value shared, Int row, int64_t columnBytes,
                      bool transposed);
  /// Gives the structure of sums that one instruction will leave.
  Value startInstruction(MmaOp mma, int64_t step, Value sums,
                         ValueRange lhsWords);
  /// The products that have started, and the structures of their sums.
  SmallVector<std::pair<MmaOp, Value>> running;

  /// What another lane holds as `value`.
  Value exchange(Value value, Int lane, gpu::ShuffleMode mode);
  /// Combines `value` over the lanes whose numbers differ in `laneBits`.
  Value combineLanes(vector::CombiningKind kind, Value value, int64_t laneBits);
  /// This lane's positions in `list`. Those beyond its end hold copies.
  SmallVector<Int> getListPositions(VectorType list);
  /// This lane's part of the list 0, 1, 2, ...
  SmallVector<Value> getSteps(VectorType list);
  /// Reads `op`'s list from its memref, at `offsets` from `first` along the
  /// last dimension.
  void loadList(Operation *op, ValueRange first, ValueRange offsets,
                Value mask = {}, Value otherwise = {});
  void distributeExtract(vector::ExtractOp extract);
  void distributeSpread(Operation *view);
  void distributeReduction(vector::ReductionOp reduction);
  void distributeReduce(ReduceOp reduce);
  void distributePrefixSum(PrefixSumOp sum);
  Value packRun(ValueRange elements);
  void distributeScatter(ScatterOp scatter);

  // Tiles of indices, and reads at them: Gathers.cpp.
  using ElementCache = std::map<std::pair<void *, Position>, Value>;
  /// `op` makes a tile that counts along `dim`.
  void distributeCoordinates(Operation *op, unsigned dim);
  Value getCoordinate(Operation *op, unsigned dim, Position at);
  /// The element `at` this lane's origin. Integers are computed anew as
  /// scalars, of which the back end can make a base and constant offsets.
  Value getElement(Operation *user, Value tile, Position at,
                   ElementCache &known);
  void distributeTileGather(vector::GatherOp gather);

  void distributeTransfer(vector::TransferReadOp read);
  /// Loads `run` elements at a time.
  void readRuns(vector::TransferReadOp read, int64_t run);
  /// Whether the whole tile is in bounds.
  Int isInside(VectorTransferOpInterface transfer);
  /// Calls `access` with the position, indices and bounds check of each
  /// register whose column is a multiple of `run`.
  void forEachElement(VectorTransferOpInterface transfer, int64_t run,
                      function_ref<void(Position, ValueRange, Int)> access);
};

/// `pointer`, moved by `bytes`.
inline Value advance(KernelBuilder &b, Value pointer, Value bytes) {
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{bytes});
}

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_LANES_H
