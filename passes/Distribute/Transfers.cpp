//===- Transfers.cpp - Global memory, straight from and to registers ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"
#include "Tile/ChipModel.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

Int Lanes::countInside(Int size, Int first, int64_t most) {
  return (size - first.min(size)).min(most).to(b.getI32Type());
}

void Lanes::forEachElement(
    VectorTransferOpInterface transfer, int64_t run,
    function_ref<void(Position, ValueRange, Int)> access) {
  LayoutAttr layout = getLayout(transfer, transfer.getVectorType());
  std::array<Int, 2> origin = getOrigin(layout);
  Value memory = mapping.lookup(transfer.getBase());

  // For each of the tile's dimensions that moves through the memref: which
  // dimension that is, and how much of it lies from this lane's origin on.
  SmallVector<Value> first =
      llvm::map_to_vector(transfer.getIndices(),
                          [&](Value index) { return mapping.lookup(index); });
  SmallVector<std::tuple<unsigned, unsigned, Value>> axes;
  for (unsigned dim : {0, 1}) {
    auto along =
        dyn_cast<AffineDimExpr>(transfer.getPermutationMap().getResult(dim));
    if (!along)
      continue;
    unsigned axis = along.getPosition();
    first[axis] = origin[dim].to(b.getIndexType()) + first[axis];
    axes.emplace_back(dim, axis,
                      countInside(b.dim(memory, axis), b.wrap(first[axis]),
                                  layout.getShape()[dim]));
  }

  for (Position position : layout.getRegisterPositions()) {
    if (position[1] % run != 0)
      continue;
    SmallVector<Value> indices = first;
    Int inBounds = b.constant(b.getI1Type(), -1);
    for (auto [dim, axis, inside] : axes) {
      indices[axis] = b.wrap(first[axis]) + position[dim];
      if (!transfer.isDimInBounds(dim))
        inBounds = (b.i32(position[dim]) < inside) & inBounds;
    }
    access(position, indices, inBounds);
  }
}

Int Lanes::isInside(VectorTransferOpInterface transfer) {
  Value memory = mapping.lookup(transfer.getBase());
  Int inside = b.constant(b.getI1Type(), -1);
  for (auto [dim, size] :
       llvm::enumerate(transfer.getVectorType().getShape())) {
    if (transfer.isDimInBounds(dim))
      continue;
    unsigned axis = transfer.getPermutationMap().getDimPosition(dim);
    Int first = b.wrap(mapping.lookup(transfer.getIndices()[axis]));
    inside =
        countInside(b.dim(memory, axis), first, size).equals(size) & inside;
  }
  return inside;
}

/// Whether a lane holds whole runs of `run` columns, each of which is aligned
/// in memory, and in or out of bounds as one.
static bool movesRuns(VectorTransferOpInterface transfer, LayoutAttr layout,
                      int64_t run) {
  int64_t columns = transfer.getShapedType().getShape().back();
  return getHeldRun(layout) % run == 0 && ShapedType::isStatic(columns) &&
         columns % run == 0 && isMultipleOf(transfer.getIndices().back(), run);
}

/// How many elements a lane can load or store at once.
static int64_t getRun(VectorTransferOpInterface transfer, LayoutAttr layout) {
  VectorType tile = transfer.getVectorType();
  AffineMap map = transfer.getPermutationMap();
  if (!tile.getElementType().isIntOrFloat() ||
      !llvm::is_contained({8, 16, 32}, tile.getElementTypeBitWidth()) ||
      !isContiguousBuffer(transfer.getShapedType()) ||
      !map.getResult(1).isFunctionOfDim(map.getNumDims() - 1))
    return 1;
  int64_t run = kWidestAccess / getElementBytes(tile);
  while (run > 1 && !movesRuns(transfer, layout, run))
    run /= 2;
  return run;
}

void Lanes::readRuns(vector::TransferReadOp read, int64_t run) {
  auto type = VectorType::get(run, read.getType().getElementType());
  Value padding =
      vector::BroadcastOp::create(b, type, mapping.lookup(read.getPadding()));
  std::map<Position, Value> elements;
  forEachElement(read, run, [&](Position at, ValueRange indices, Int inBounds) {
    auto load = [&]() -> Value {
      return vector::LoadOp::create(
          b, type, mapping.lookup(read.getBase()), indices,
          /*nontemporal=*/false, llvm::MaybeAlign(run * getElementBytes(type)));
    };
    auto loaded = vector::ToElementsOp::create(
        b, b.choose(inBounds, load, [&] { return padding; }));
    for (int64_t i : llvm::seq(run))
      elements[{at[0], at[1] + i}] = loaded.getResult(i);
  });
  setRegisters(read, llvm::map_to_vector(
                         getLayout(read, read.getType()).getRegisterPositions(),
                         [&](Position at) { return elements[at]; }));
}

void Lanes::distributeTransfer(vector::TransferReadOp read) {
  if (int64_t run = getRun(read, getLayout(read, read.getType())); run > 1)
    return readRuns(read, run);
  Value memory = mapping.lookup(read.getBase());
  Value padding = mapping.lookup(read.getPadding());
  auto readAll = [&](bool checks) -> Value {
    SmallVector<Value> registers;
    forEachElement(read, 1, [&](Position, ValueRange indices, Int inBounds) {
      auto load = [&]() -> Value {
        return memref::LoadOp::create(b, memory, indices);
      };
      registers.push_back(
          checks ? b.choose(inBounds, load, [&] { return padding; }) : load());
    });
    return vector::FromElementsOp::create(b, getLaneType(read, read.getType()),
                                          registers);
  };
  // AMD's back end would wait for all loads between the two arms below.
  if (workgroup.target.kind == Target::Kind::Amd)
    return mapping.map(read.getResult(), readAll(/*checks=*/true));
  // Scales are read in the main loop, where the checks would cost more than the
  // loads, and most tiles need none.
  mapping.map(read.getResult(),
              b.choose(
                  isInside(read), [&] { return readAll(/*checks=*/false); },
                  [&] { return readAll(/*checks=*/true); }));
}

void Lanes::distributeWrite(vector::TransferWriteOp write) {
  VectorType tile = write.getVectorType();
  LayoutAttr layout = getLayout(write, tile);
  Value memory = mapping.lookup(write.getBase());
  std::map<Position, Value> registers;
  for (auto [position, value] :
       llvm::zip_equal(layout.getRegisterPositions(),
                       getRegisters(write, write.getValueToStore())))
    registers[position] = value;

  Int isWriter = holdsFirstCopy(layout);
  int64_t run = getRun(write, layout);
  forEachElement(
      write, run, [&](Position at, ValueRange indices, Int inBounds) {
        b.when(inBounds & isWriter, [&] {
          if (run == 1) {
            memref::StoreOp::create(b, registers[at], memory, indices);
            return;
          }
          auto elements = llvm::map_to_vector(llvm::seq(run), [&](int64_t i) {
            return registers[{at[0], at[1] + i}];
          });
          Value packed = vector::FromElementsOp::create(
              b, VectorType::get(run, tile.getElementType()), elements);
          vector::StoreOp::create(
              b, packed, memory, indices, /*nontemporal=*/false,
              llvm::MaybeAlign(run * getElementBytes(tile)));
        });
      });
}
