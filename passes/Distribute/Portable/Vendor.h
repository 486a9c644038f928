//===- Vendor.h - Instructions that differ between vendors ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PORTABLE_VENDOR_H
#define SLUICE_PASSES_DISTRIBUTE_PORTABLE_VENDOR_H

#include "Distribute/Lanes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

inline constexpr int64_t kWordBytes = 4;

/// One lane's share of a copy.
struct Piece {
  /// A place in global memory, the same for all lanes.
  Value tile;
  /// The piece's distance from there in bytes, as two `i64`s: a part that all
  /// lanes share, and this lane's own.
  Value commonOffset, ownOffset;
  Value inBounds;
  /// Where in shared memory this lane's piece goes, and its warp's first
  /// lane's. The pieces of a warp lie end to end.
  Value destination = {}, warpDestination = {};
  int64_t bytes = 0;
  bool isNontemporal = false;
};

/// What a lane holds of one operand of a matrix instruction.
struct MatrixOperand {
  Type elements;
  SmallVector<Value> words;
};

class Vendor {
public:
  Vendor(KernelBuilder &b, const Target &target) : b(b), target(target) {}
  virtual ~Vendor() = default;

  /// Whether copies should start after a product's first instructions.
  virtual bool copiesWithinProducts() const = 0;
  /// Starts copying a piece, or zeros if it is out of bounds.
  virtual void startCopy(const Piece &piece) = 0;
  /// Follows the pieces of a tile.
  virtual void endTile() {}
  /// What a tile adds to the count of copies under way, at the least, if every
  /// lane has `pieces` of it.
  virtual int64_t countCopies(int64_t pieces) const = 0;
  /// Keeps the loads so far ahead of the waits and products that follow.
  virtual void pinLoads() {}
  /// Waits until only the `count` latest copies can be under way.
  virtual void waitForCopies(int64_t count) = 0;
  /// Waits for the workgroup's other warps, and for all their accesses to
  /// shared memory but copies.
  virtual void synchronize() = 0;
  /// Takes note of a load from shared memory that follows its tile's wait.
  virtual void markArrived(LLVM::LoadOp load) {}

  /// `sums + lhs * rhs^T`, by one instruction.
  virtual SmallVector<Value> multiply(const MatrixInstruction &instruction,
                                      const MatrixOperand &lhs,
                                      const MatrixOperand &rhs,
                                      ValueRange sums) = 0;

protected:
  KernelBuilder &b;
  const Target &target;
};

std::unique_ptr<Vendor> createNvidia(KernelBuilder &b, const Target &target);
std::unique_ptr<Vendor> createAmd(KernelBuilder &b, const Target &target);

inline Value getAddress(KernelBuilder &b, const Piece &piece) {
  return advance(b, advance(b, piece.tile, piece.ownOffset),
                 piece.commonOffset);
}

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_VENDOR_H
