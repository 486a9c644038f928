//===- Target.h - Chips as data -------------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_TARGET_TARGET_H
#define SLUICE_TARGET_TARGET_H

#include "mlir/IR/Diagnostics.h"
#include "sluice/Target/Matrix.h"

namespace mlir::sluice {

/// How a lane copies from global to shared memory without using registers.
struct AsyncCopy {
  enum class Kind : uint8_t { None, CpAsync, BufferToLds, GlobalToLds };

  Kind kind = Kind::None;
  /// The bytes that one lane can copy at a time, most first.
  ArrayRef<int64_t> widths = {};
};

/// What the passes know about the machine that they generate code for.
struct Target {
  enum class Kind : uint8_t { Cpu, Nvidia, Amd };

  /// What users type: the chip, with `sim:` before it if it is simulated.
  std::string getName() const {
    return (isSimulated ? "sim:" : "") + chip.str();
  }
  bool isGpu() const { return kind != Kind::Cpu; }

  /// The chip's name in LLVM.
  StringLiteral chip;
  Kind kind;
  /// Features for LLVM's back end.
  StringLiteral features = "";
  /// Lanes in a warp.
  int64_t warpSize = 0;
  /// The most shared memory that one workgroup can have.
  int64_t sharedMemoryBytes = 0;
  /// 32-bit registers of one multiprocessor.
  int64_t registers = 0;
  /// Whether it has NVIDIA's instructions that convert FP8.
  bool convertsFp8 = false;
  AsyncCopy asyncCopy = {};
  /// What the portable schedule multiplies with. Null for the CPU.
  const MatrixUnit *matrixUnit = nullptr;
  /// What Hopper's schedule multiplies with. Null for other chips.
  const WarpgroupInstruction *warpgroup = nullptr;
  /// Whether the chip's kernels run on the CPU, in the simulator.
  bool isSimulated = false;
};

/// Each chip, a vendor's oldest first, and then each GPU simulated.
ArrayRef<Target> getTargets();

/// Finds a target by name, or emits an error that lists the known ones.
const Target *lookupTarget(StringRef name,
                           function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::sluice

#endif // SLUICE_TARGET_TARGET_H
