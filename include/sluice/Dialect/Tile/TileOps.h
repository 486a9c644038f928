//===- TileOps.h - The sluice_tile dialect --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEOPS_H
#define SLUICE_DIALECT_TILE_TILEOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "sluice/Target/Digit.h"

namespace mlir::sluice::tile {

/// Shared memory as this dialect sees it: apart from every memref.
struct SharedTiles : SideEffects::Resource::Base<SharedTiles> {
  StringRef getName() final { return "SharedTiles"; }
};

/// The bytes that one element takes in memory.
inline int64_t getElementBytes(ShapedType type) {
  return llvm::divideCeil(type.getElementTypeBitWidth(), 8);
}

/// Whether `type` is a memref that a kernel can take.
bool isContiguousBuffer(Type type);

/// The memrefs that `memory` may be, through `arith.select` and `memref.cast`.
SmallVector<Value> getChoices(Value memory);

/// Whether `op` neither reads nor writes memory, and is no role: it can run
/// while the kernel before does.
bool canRunEarly(Operation *op);

/// The rows of a memref that a copy gathers, or that a scatter writes.
struct RowAccess {
  RowAccess(Value memory, ArrayRef<Value> indices)
      : memory(memory), indices(indices) {}
  RowAccess(Value memory, ValueRange operands, ArrayRef<int64_t> wholeDims);

  MemRefType getType() const { return cast<MemRefType>(memory.getType()); }
  SmallVector<Value> getOperands() const;
  SmallVector<int64_t> getWholeDims() const;
  /// The elements in a row.
  int64_t getWidth() const;
  /// How many of them at a time lie end to end in memory.
  int64_t getRun() const;

  Value memory;
  /// For each dimension a scalar, a list, or null if rows run through it.
  SmallVector<Value> indices;
};

/// The number of values that `digits` can count.
int64_t getNumValues(ArrayRef<Digit> digits);

/// Where each number that `digits` can count stands.
SmallVector<Position> getPositions(ArrayRef<Digit> digits);

} // namespace mlir::sluice::tile

#include "sluice/Dialect/Tile/TileDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "sluice/Dialect/Tile/TileAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "sluice/Dialect/Tile/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "sluice/Dialect/Tile/TileOps.h.inc"

#endif // SLUICE_DIALECT_TILE_TILEOPS_H
