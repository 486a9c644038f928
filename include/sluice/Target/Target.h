//===- Target.h - Chips as data -------------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_TARGET_TARGET_H
#define SLUICE_TARGET_TARGET_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::sluice {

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

  bool isGpu() const { return kind != Kind::Cpu; }
};

/// Finds a target by name, or emits an error that lists the known ones.
const Target *lookupTarget(StringRef name,
                           function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::sluice

#endif // SLUICE_TARGET_TARGET_H
