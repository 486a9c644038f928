//===- Stores.cpp - From registers to shared memory, and from there out ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/HopperLanes.h"
#include "Tile/ChipModel.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// One `stmatrix` takes four words from each lane, and stores 16 columns.
static constexpr int64_t kMatrixColumns = 16;
static constexpr int64_t kMatrixWords = 4;

void HopperLanes::putTile(PutOp put, Int offset) {
  VectorType tile = put.getValue().getType();
  if (tile.getElementTypeBitWidth() != 16 || !isSwizzled(tile) ||
      !hasProductLayout(put, tile, workgroup.target))
    return storeTile(put, offset);

  Value registers = lookup(put, put.getValue());
  auto wordsType = VectorType::get(
      cast<VectorType>(registers.getType()).getNumElements() / 2,
      b.getI32Type());
  ValueRange words = vector::ToElementsOp::create(
                         b, vector::BitCastOp::create(b, wordsType, registers))
                         .getResults();
  // Each lane gives the address of one row of one of four 8x8 matrices.
  Int lane = b.wrap(workgroup.lane);
  Int ofWarp = offset + warp * (workgroup.target.warpgroup->getRowsPerWarp() *
                                getRowBytes(tile));
  for (int64_t at = 0; at < tile.getDimSize(1); at += kMatrixColumns)
    NVVM::StMatrixOp::create(
        b,
        sharedAt(ofWarp +
                 getOffsetInTile(tile, lane % 16, (lane / 16 * 8 + at) * 2)),
        words.slice(at / kMatrixColumns * kMatrixWords, kMatrixWords),
        NVVM::MMALayout::row, b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
        NVVM::LdStMatrixEltType::B16);
}

void HopperLanes::awaitStores() {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, /*read=*/b.getUnitAttr());
}

void HopperLanes::distributeStore(StoreOp store) {
  // One part is under way at a time, but for the last tile, which delays no
  // load.
  Value isPaced = b.constant(b.getI1Type(), 0);
  for (auto loop = store->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    isPaced = goesOn(loop) | isPaced;

  VectorType part = getStoredPart(store);
  Int offset = b.wrap(mapping.lookup(Value(store.getShared())));
  // A part that lies outside may have no coordinates, or no matrix to map.
  auto inside = [&](unsigned dim, Value first) {
    return countInside(b.dim(mapping.lookup(store.getDestination()), dim),
                       b.wrap(mapping.lookup(first)),
                       store.getShared().getType().getTile().getDimSize(dim));
  };
  Int rows = inside(0, store.getRow()) * inside(1, store.getColumn()).min(1);
  inOneLane([&] {
    b.loop(b.i32(0), rows, b.i32(part.getDimSize(0)), [&](Int row) {
      b.when(isPaced, [&] { awaitStores(); });
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          b, getTensorMap(store.getDestination(), part),
          sharedAt(offset + row * getRowBytes(part)),
          ValueRange{getCoordinate(store.getColumn()),
                     getCoordinate(store.getRow()) + row},
          /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
      NVVM::CpAsyncBulkCommitGroupOp::create(b);
    });
  });
}
