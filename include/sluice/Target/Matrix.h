//===- Matrix.h - Matrix instructions as data -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_TARGET_MATRIX_H
#define SLUICE_TARGET_MATRIX_H

#include "mlir/IR/Types.h"
#include "sluice/Target/Digit.h"

namespace mlir::sluice {

/// How one warp holds a matrix.
struct Fragment {
  ArrayRef<Digit> registers;
  ArrayRef<Digit> lanes;
};

/// The elements that an instruction multiplies. The two sides of an FP8 product
/// may differ in their exponent's width, but not in their flavour.
enum class Elements : uint8_t { F16, BF16, I8, OcpFp8, FnuzFp8 };

/// The kind of `type`, if any instruction has it.
std::optional<Elements> getElements(Type type);

/// A product that one warp computes from its registers.
struct MatrixInstruction {
  Elements elements;
  /// The elements of each operand's row that it consumes.
  int64_t depth;
  /// The operands, whose columns count 32-bit words along the depth.
  Fragment lhs, rhs;
};

/// The instructions of one chip, which share the layout of their result.
struct MatrixUnit {
  enum class Family : uint8_t { MmaSync, Mfma, Wmma };

  Family family;
  int64_t rows, columns;
  Fragment result;
  /// Of two that can compute a product, the first is faster.
  ArrayRef<MatrixInstruction> instructions;
};

/// Hopper's product, which several warps compute from shared memory.
struct WarpgroupInstruction {
  /// The warps that issue it together, and the rows that they compute.
  int64_t warps;
  int64_t rows;
  /// Its columns are a multiple of `columnStep`, up to `maxColumns`.
  int64_t columnStep;
  int64_t maxColumns;
  /// The bytes of each operand's row that it consumes.
  int64_t depthBytes;
  /// One warp's share of a result that is `columnStep` wide.
  Fragment result;
  ArrayRef<Elements> elements;

  int64_t getRowsPerWarp() const { return rows / warps; }
  bool multiplies(Type lhs, Type rhs) const;
};

} // namespace mlir::sluice

#endif // SLUICE_TARGET_MATRIX_H
