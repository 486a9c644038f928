//===- Target.cpp - Chips as data -----------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Target/Target.h"

#include "MatrixTables.h"

using namespace mlir;
using namespace mlir::sluice;

static constexpr int64_t kKiB = 1024;

static constexpr int64_t kWords[] = {4};
static constexpr int64_t kQuadsAndWords[] = {16, 4};
static constexpr int64_t kAllWidths[] = {16, 8, 4};

static constexpr Target
nvidia(StringLiteral chip, StringLiteral ptx, int64_t sharedKiB,
       const MatrixUnit &unit, bool convertsFp8,
       const WarpgroupInstruction *warpgroup = nullptr) {
  return {.chip = chip,
          .kind = Target::Kind::Nvidia,
          .features = ptx,
          .warpSize = 32,
          .sharedMemoryBytes = sharedKiB * kKiB,
          .registers = 64 * kKiB,
          .convertsFp8 = convertsFp8,
          .asyncCopy = {AsyncCopy::Kind::CpAsync, kAllWidths},
          .matrixUnit = &unit,
          .warpgroup = warpgroup};
}

static constexpr Target amd(StringLiteral chip, int64_t warpSize,
                            int64_t sharedKiB, const MatrixUnit &unit,
                            AsyncCopy asyncCopy = {}) {
  return {.chip = chip,
          .kind = Target::Kind::Amd,
          .warpSize = warpSize,
          .sharedMemoryBytes = sharedKiB * kKiB,
          .asyncCopy = asyncCopy,
          .matrixUnit = &unit};
}

// sm_90a and sm_100 accept FP8 in `mma.sync`, but ptxas widens it to f16.
static constexpr Target kChips[] = {
    {.chip = "cpu", .kind = Target::Kind::Cpu},
    nvidia("sm_80", "+ptx86", 163, tables::kAmpere, /*convertsFp8=*/false),
    nvidia("sm_89", "+ptx86", 99, tables::kAda, /*convertsFp8=*/true),
    nvidia("sm_90a", "+ptx86", 227, tables::kAmpere, /*convertsFp8=*/true,
           &tables::kWgmma),
    nvidia("sm_100", "+ptx86", 227, tables::kAmpere, /*convertsFp8=*/true),
    nvidia("sm_120", "+ptx87", 99, tables::kAda, /*convertsFp8=*/true),
    amd("gfx942", 64, 64, tables::kCdna3,
        {AsyncCopy::Kind::BufferToLds, kWords}),
    amd("gfx950", 64, 160, tables::kCdna4,
        {AsyncCopy::Kind::BufferToLds, kQuadsAndWords}),
    amd("gfx1200", 32, 64, tables::kRdna4),
    amd("gfx1201", 32, 64, tables::kRdna4),
    amd("gfx1250", 32, 320, tables::kGfx1250,
        {AsyncCopy::Kind::GlobalToLds, kAllWidths}),
};

ArrayRef<Target> mlir::sluice::getTargets() {
  static const SmallVector<Target, 0> kTargets = [] {
    SmallVector<Target, 0> targets{ArrayRef(kChips)};
    for (const Target &chip : kChips)
      if (chip.isGpu())
        targets.emplace_back(chip).isSimulated = true;
    return targets;
  }();
  return kTargets;
}

const Target *
mlir::sluice::lookupTarget(StringRef name,
                           function_ref<InFlightDiagnostic()> emitError) {
  for (const Target &target : getTargets())
    if (target.getName() == name)
      return &target;
  InFlightDiagnostic error = emitError();
  error << "unknown target '" << name << "'; the targets are ";
  for (const Target &target : kChips)
    error << target.chip << ", ";
  error << "and sim:CHIP for each GPU";
  return nullptr;
}
