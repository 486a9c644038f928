//===- Target.h - Chips as data -------------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_TARGET_TARGET_H
#define SLUICE_TARGET_TARGET_H

#include "mlir/IR/Diagnostics.h"
#include "sluice/Target/Digit.h"

namespace mlir::sluice {

/// A matrix instruction that reads both operands from shared memory.
struct MatrixInstruction {
  /// The warps that issue it together, and the rows that they compute.
  int64_t warps;
  int64_t rows;
  /// Its columns are a multiple of `columnStep`, up to `maxColumns`.
  int64_t columnStep;
  int64_t maxColumns;
  /// The bytes of each operand's row that it consumes.
  int64_t depthBytes;
  /// One warp's share of a result that is `columnStep` wide.
  ArrayRef<Digit> resultRegisters;
  ArrayRef<Digit> resultLanes;
  /// Whether it multiplies elements of these types.
  bool (*multiplies)(Type lhs, Type rhs);

  int64_t getRowsPerWarp() const { return rows / warps; }
};

/// What the passes know about the machine that they generate code for.
struct Target {
  enum class Kind : uint8_t { Cpu, Nvidia };

  StringLiteral name;
  Kind kind;
  /// Features for LLVM's back end.
  StringLiteral features = "";
  /// Lanes in a warp.
  int64_t warpSize = 0;
  /// The most shared memory that one workgroup can have.
  int64_t sharedMemoryBytes = 0;
  /// 32-bit registers of one multiprocessor.
  int64_t registers = 0;
  /// Null where tile kernels cannot run.
  const MatrixInstruction *matrix = nullptr;

  bool isGpu() const { return kind != Kind::Cpu; }
};

/// Finds a target by name, or emits an error that lists the known ones.
const Target *lookupTarget(StringRef name,
                           function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::sluice

#endif // SLUICE_TARGET_TARGET_H
