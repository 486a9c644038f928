//===- Transfers.cpp - Global memory, straight from and to registers ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"
#include "Distribute/Placement.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

void Lanes::forEachElement(
    VectorTransferOpInterface transfer, int64_t stride,
    function_ref<void(int64_t, ValueRange, Int)> access) {
  LayoutAttr layout = getLayout(transfer, transfer.getVectorType());
  std::array<Int, 2> origin = getOrigin(layout);
  Value memory = mapping.lookup(transfer.getBase());

  // For each of the tile's dimensions that moves through the memref: which
  // dimension that is, and its size.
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
    axes.emplace_back(dim, axis, b.dim(memory, axis));
  }

  SmallVector<Position> positions = layout.getRegisterPositions();
  for (int64_t i = 0; i < std::ssize(positions); i += stride) {
    SmallVector<Value> indices = first;
    Int inBounds = b.constant(b.getI1Type(), -1);
    for (auto [dim, axis, size] : axes) {
      indices[axis] = b.wrap(first[axis]) + positions[i][dim];
      if (!transfer.isDimInBounds(dim))
        inBounds = (b.wrap(indices[axis]) < size) & inBounds;
    }
    access(i, indices, inBounds);
  }
}

void Lanes::distribute(vector::TransferReadOp read) {
  Value memory = mapping.lookup(read.getBase());
  Value padding = mapping.lookup(read.getPadding());
  SmallVector<Value> registers;
  forEachElement(read, 1, [&](int64_t, ValueRange indices, Int inBounds) {
    auto branch = scf::IfOp::create(b, padding.getType(), inBounds,
                                    /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(
        b, memref::LoadOp::create(b, memory, indices).getResult());
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, padding);
    registers.push_back(branch.getResult(0));
  });
  setRegisters(read, registers);
}

/// Whether each two registers of a lane are neighbours in memory, aligned as a
/// pair, and in or out of bounds together.
static bool writesPairs(vector::TransferWriteOp write, LayoutAttr layout) {
  ShapedType memory = write.getShapedType();
  return !layout.getRegisters().empty() &&
         layout.getRegisters()[0].step == Position{0, 1} &&
         layout.getRegisters()[0].size % 2 == 0 &&
         llvm::is_contained({16, 32}, memory.getElementTypeBitWidth()) &&
         write.getPermutationMap().isMinorIdentity() &&
         ShapedType::isStatic(memory.getShape().back()) &&
         memory.getShape().back() % 2 == 0 &&
         isMultipleOf(write.getIndices().back(), 2);
}

void Lanes::distribute(vector::TransferWriteOp write) {
  if (VectorType box = workgroup.plan.stagedWrites.lookup(write))
    return storeStaged(write, box);

  VectorType tile = write.getVectorType();
  LayoutAttr layout = getLayout(write, tile);
  Value memory = mapping.lookup(write.getBase());
  SmallVector<Value> registers = getRegisters(write, write.getValueToStore());
  Int isWriter = holdsFirstCopy(layout);
  int64_t run = writesPairs(write, layout) ? 2 : 1;
  forEachElement(write, run, [&](int64_t i, ValueRange indices, Int inBounds) {
    b.when(inBounds & isWriter, [&] {
      if (run == 1) {
        memref::StoreOp::create(b, registers[i], memory, indices);
        return;
      }
      Value pair = vector::FromElementsOp::create(
          b, VectorType::get(run, tile.getElementType()),
          ArrayRef(registers).slice(i, run));
      vector::StoreOp::create(b, pair, memory, indices, /*nontemporal=*/false,
                              llvm::MaybeAlign(run * getElementBytes(tile)));
    });
  });
}
