//===- Copies.cpp - Tiles copied by all the lanes -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tile is copied in rounds, in each of which every lane moves one piece. The
// pieces of a round lie end to end in shared memory, as AMD's copies require,
// so the swizzle chooses where each is read from.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Placement.h"
#include "Distribute/Portable/PortableLanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// LLVM's address space of global memory, for NVIDIA and AMD alike.
static constexpr unsigned kGlobalSpace = 1;
/// The most that a lane holds of a tile while the step before it computes.
static constexpr int64_t kMaxStashBytes = 128;

struct PortableLanes::CopyPlan {
  enum class Route : uint8_t {
    /// By the chip's asynchronous copy.
    Direct,
    /// Into registers at the fill, and on to shared memory at the next wait.
    Stashed,
    /// Through registers at the fill.
    AtOnce,
  };

  Route route;
  /// The bytes of a piece, and of each of the loads that read it.
  int64_t pieceBytes, loadBytes;
};

/// A tile in global memory.
struct PortableLanes::Source {
  VectorType tile;
  Value first;
  /// The bytes from one row to the next, as an `i64`.
  Int stride;
  /// The tile's rows, and the bytes of each, that lie inside the matrix.
  Int rows, rowBytes;

  /// The row and the byte in it that belong at `offset` in shared memory.
  std::pair<Int, Int> locate(Int offset) const {
    Int row = offset / getRowBytes(tile), byte = offset % getRowBytes(tile);
    return {row, isSwizzled(tile) ? byte ^ getSwizzle(tile, row) : byte};
  }
  Int getDistance(Int row, Int byte) const {
    return row.to(stride.getType()) * stride + byte.to(stride.getType());
  }
  Int contains(Int row, Int byte) const {
    return (row < rows) & (byte < rowBytes);
  }
  /// How many rows from `row` on have `byte` inside the matrix.
  Int countRowsFrom(Int row, Int byte) const {
    return (rows - row.min(rows)) * (byte < rowBytes).to(rows.getType());
  }
};

static int64_t getRegisterPieceBytes(VectorType tile) {
  return std::gcd(kWidestAccess, getRowBytes(tile));
}

static int64_t getRounds(VectorType tile, int64_t pieceBytes, int64_t threads) {
  return llvm::divideCeilSigned(getTileBytes(tile), pieceBytes * threads);
}

/// The most bytes that are aligned wherever `fill` reads a matrix whose columns
/// are a multiple of `columns`, and so also in or out of bounds as one.
static int64_t getAlignment(FillOp fill, int64_t columns) {
  VectorType tile = fill.getQueue().getType().getTile();
  int64_t run = getRegisterPieceBytes(tile) / getElementBytes(tile);
  while (columns % run != 0 || !isMultipleOf(fill.getColumn(), run))
    run /= 2;
  return run * getElementBytes(tile);
}

PortableLanes::CopyPlan PortableLanes::planCopy(FillOp fill) const {
  VectorType tile = fill.getQueue().getType().getTile();
  MemRefType matrix = fill.getSource().getType();
  const AsyncCopy &async = workgroup.target.asyncCopy;
  int64_t alignment =
      getAlignment(fill, matrix.isDynamicDim(1) ? 1 : matrix.getDimSize(1));
  // An offset into a buffer has 31 bits.
  bool isInReach =
      async.kind != AsyncCopy::Kind::BufferToLds ||
      (!matrix.isDynamicDim(1) &&
       matrix.getDimSize(1) < (llvm::maxIntN(32) - getRowBytes(tile)) /
                                  tile.getDimSize(0) / getElementBytes(tile));
  for (int64_t width : async.widths)
    if (isInReach && alignment % width == 0)
      return {CopyPlan::Route::Direct, width, width};

  int64_t bytes = getRegisterPieceBytes(tile);
  bool stashes = alignment >= kWordBytes &&
                 getRounds(tile, bytes, threads) * bytes <= kMaxStashBytes;
  return {stashes ? CopyPlan::Route::Stashed : CopyPlan::Route::AtOnce, bytes,
          alignment};
}

static auto getFills(Value queue) {
  return llvm::map_range(
      llvm::make_filter_range(queue.getUsers(), llvm::IsaPred<FillOp>),
      [](Operation *user) { return cast<FillOp>(user); });
}

std::optional<int64_t> PortableLanes::countCopies(Value queue) const {
  int64_t bytes = getTileBytes(cast<QueueType>(queue.getType()).getTile());
  int64_t least = std::numeric_limits<int64_t>::max();
  bool isAsync = false;
  for (FillOp fill : getFills(queue)) {
    CopyPlan plan = planCopy(fill);
    bool isDirect = plan.route == CopyPlan::Route::Direct;
    isAsync |= isDirect;
    int64_t fullRounds = bytes / (plan.pieceBytes * threads);
    least = std::min(least, isDirect ? vendor->countCopies(fullRounds) : 0);
  }
  return isAsync ? std::optional(least) : std::nullopt;
}

PortableLanes::Source PortableLanes::getSource(FillOp fill) {
  VectorType tile = fill.getQueue().getType().getTile();
  Value matrix = mapping.lookup(Value(fill.getSource()));
  Type i64 = b.getI64Type();
  // A position has 31 bits, so a size that has no more spares 64-bit
  // arithmetic. One that is beyond them, after a loop's last step, is merely
  // another place.
  auto locate = [&](unsigned dim, Value position) {
    bool isSmall = llvm::isUInt<31>(fill.getSource().getType().getDimSize(dim));
    Type type = isSmall ? b.getI32Type() : i64;
    Int first = b.wrap(mapping.lookup(position)).to(type);
    return std::pair(first.to(i64), countInside(b.dim(matrix, dim).to(type),
                                                first, tile.getDimSize(dim)));
  };
  auto [row, rows] = locate(0, fill.getRow());
  auto [column, columns] = locate(1, fill.getColumn());

  int64_t bytes = getElementBytes(tile);
  Int stride = (b.dim(matrix, 1) * bytes).to(i64);
  Int address =
      b.wrap(memref::ExtractAlignedPointerAsIndexOp::create(b, matrix)).to(i64);
  Value base = LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(kGlobalSpace), Value(address));
  Value first = advance(b, advance(b, base, row * stride), column * bytes);
  return {tile, first, stride, rows, columns * bytes};
}

Int PortableLanes::getPieceOffset(Int round, int64_t bytes) {
  Int thread = warp * workgroup.target.warpSize + workgroup.lane;
  return thread * bytes + round * (threads * bytes);
}

void PortableLanes::inRound(VectorType tile, Int round, int64_t bytes,
                            function_ref<void()> body) {
  if (getTileBytes(tile) % (threads * bytes) == 0)
    return body();
  b.when(getPieceOffset(round, bytes) < getTileBytes(tile), body);
}

Piece PortableLanes::getPiece(const Source &source, Int destination,
                              int64_t round, int64_t bytes) {
  // Where a round is 2^n whole rows, a lane's later pieces follow from its
  // first by constants, and need no registers of their own.
  int64_t roundBytes = threads * bytes;
  bool isRegular = isSwizzled(source.tile) && llvm::isPowerOf2_64(roundBytes);
  int64_t down = isRegular ? round * roundBytes / getRowBytes(source.tile) : 0;
  auto [row, byte] =
      source.locate(getPieceOffset(b.i32(isRegular ? 0 : round), bytes));
  if (isRegular)
    byte = byte ^ getSwizzle(source.tile, down);

  auto inSlot = [&](Int first) {
    return advance(b, advance(b, sharedAt(destination), first),
                   b.i32(round * roundBytes));
  };
  return {.tile = source.first,
          .commonOffset = source.stride * down,
          .ownOffset = source.getDistance(row, byte),
          .inBounds = b.i32(down) < source.countRowsFrom(row, byte),
          .destination = inSlot(getPieceOffset(b.i32(0), bytes)),
          .warpDestination = inSlot(warp * (workgroup.target.warpSize * bytes)),
          .bytes = bytes};
}

/// Words where there are enough bytes, as they need no packing in registers.
static VectorType getBitsType(Builder &b, int64_t bytes, int64_t loadBytes) {
  int64_t unit = std::min(loadBytes, kWordBytes);
  return VectorType::get(bytes / unit, b.getIntegerType(8 * unit));
}

Value PortableLanes::loadPiece(const Source &source, Int round,
                               const CopyPlan &plan) {
  auto [row, byte] = source.locate(getPieceOffset(round, plan.pieceBytes));
  Value first = advance(b, source.first, source.getDistance(row, byte));
  VectorType part = getBitsType(b, plan.loadBytes, plan.loadBytes);
  SmallVector<Value> units;
  for (int64_t at = 0; at < plan.pieceBytes; at += plan.loadBytes) {
    Value loaded = b.choose(
        source.contains(row, byte + at),
        [&]() -> Value {
          return LLVM::LoadOp::create(b, part, advance(b, first, b.i32(at)),
                                      plan.loadBytes);
        },
        [&]() -> Value { return b.constant(part, 0); });
    llvm::append_range(units,
                       vector::ToElementsOp::create(b, loaded).getResults());
  }
  return vector::FromElementsOp::create(
      b, getBitsType(b, plan.pieceBytes, plan.loadBytes), units);
}

PortableLanes::Stash *PortableLanes::getStash(Value queue) {
  if (llvm::none_of(getFills(queue), [&](FillOp fill) {
        return planCopy(fill).route == CopyPlan::Route::Stashed;
      }))
    return nullptr;
  Stash &stash = stashes[queue];
  if (!stash.destination) {
    VectorType tile = cast<QueueType>(queue.getType()).getTile();
    int64_t bytes = getRegisterPieceBytes(tile);
    stash.destination = createCounter();
    stash.pieces.resize(getRounds(tile, bytes, threads));
    for (Value &piece : stash.pieces)
      piece = createVariable(getBitsType(b, bytes, kWordBytes));
  }
  return &stash;
}

void PortableLanes::emptyStash(Value queue) {
  Stash *stash = getStash(queue);
  if (!stash)
    return;
  VectorType tile = cast<QueueType>(queue.getType()).getTile();
  int64_t bytes = getRegisterPieceBytes(tile);
  Int destination = load(stash->destination);
  b.when(destination >= 1, [&] {
    for (int64_t i = 0; i < std::ssize(stash->pieces); ++i)
      inRound(tile, b.i32(i), bytes, [&] {
        store(LLVM::LoadOp::create(b, getBitsType(b, bytes, kWordBytes),
                                   stash->pieces[i]),
              sharedAt(destination - 1 + getPieceOffset(b.i32(i), bytes)));
      });
  });
  store(b.i32(0), stash->destination);
}

void PortableLanes::issueCopies() {
  Location resumed = b.getLoc();
  for (auto [fill, destination] : std::exchange(unissued, {})) {
    b.setLoc(fill.getLoc());
    Source source = getSource(fill);
    int64_t bytes = planCopy(fill).pieceBytes;
    for (int64_t i : llvm::seq(getRounds(source.tile, bytes, threads)))
      inRound(source.tile, b.i32(i), bytes, [&] {
        vendor->startCopy(getPiece(source, b.wrap(destination), i, bytes));
      });
    vendor->endTile();
  }
  b.setLoc(resumed);
}

void PortableLanes::prepareFor(Operation *op) {
  bool canFollow = isa<FillOp, MmaOp>(op) ||
                   (isMemoryEffectFree(op) && op->getNumRegions() == 0);
  if (!canFollow || op->hasTrait<OpTrait::IsTerminator>())
    issueCopies();
}

void PortableLanes::copyAtOnce(const Source &source, Int destination,
                               const CopyPlan &plan) {
  int64_t bytes = plan.pieceBytes;
  int64_t rounds = getRounds(source.tile, bytes, threads);
  b.loop(b.i32(0), b.i32(rounds), b.i32(1), [&](Int round) {
    inRound(source.tile, round, bytes, [&] {
      store(loadPiece(source, round, plan),
            sharedAt(destination + getPieceOffset(round, bytes)));
    });
  });
}

void PortableLanes::copy(FillOp fill, Int destination) {
  CopyPlan plan = planCopy(fill);
  if (plan.route == CopyPlan::Route::Direct) {
    unissued.emplace_back(fill, destination);
    if (!vendor->copiesWithinProducts())
      issueCopies();
    return;
  }

  Source source = getSource(fill);
  int64_t bytes = plan.pieceBytes;
  int64_t rounds = getRounds(source.tile, bytes, threads);
  if (plan.route == CopyPlan::Route::Stashed) {
    emptyStash(fill.getQueue());
    Stash &stash = *getStash(fill.getQueue());
    for (int64_t i = 0; i < rounds; ++i)
      store(loadPiece(source, b.i32(i), plan), stash.pieces[i]);
    return store(destination + 1, stash.destination);
  }
  if (!fill.getSource().getType().isDynamicDim(1))
    return copyAtOnce(source, destination, plan);

  // Rows whose length is not known are usually aligned all the same.
  CopyPlan wide = {plan.route, bytes, getAlignment(fill, kWidestAccess)};
  Int isAligned = (source.stride % wide.loadBytes).equals(0);
  b.when(isAligned, [&] { copyAtOnce(source, destination, wide); });
  b.when(isAligned.equals(0), [&] { copyAtOnce(source, destination, plan); });
}
