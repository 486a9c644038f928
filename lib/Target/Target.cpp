//===- Target.cpp - Chips as data -----------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Target/Target.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::sluice;

// The table in Digit.h draws these.
static constexpr Digit kTensorCoreRegisters[] = {{2, {0, 1}}, {2, {8, 0}}};
static constexpr Digit kTensorCoreLanes[] = {{4, {0, 2}}, {8, {1, 0}}};

static bool wgmmaMultiplies(Type lhs, Type rhs) {
  auto isFp8 = llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type>;
  return (isFp8(lhs) && isFp8(rhs)) ||
         (lhs == rhs && isa<BFloat16Type, Float16Type>(lhs));
}

static constexpr MatrixInstruction kWgmma = {.warps = 4,
                                             .rows = 64,
                                             .columnStep = 8,
                                             .maxColumns = 256,
                                             .depthBytes = 32,
                                             .resultRegisters =
                                                 kTensorCoreRegisters,
                                             .resultLanes = kTensorCoreLanes,
                                             .multiplies = wgmmaMultiplies};

static constexpr Target kTargets[] = {
    {.name = "cpu", .kind = Target::Kind::Cpu},
    {.name = "sm_90a",
     .kind = Target::Kind::Nvidia,
     .features = "+ptx86",
     .warpSize = 32,
     .sharedMemoryBytes = 232448,
     .registers = 65536,
     .matrix = &kWgmma},
};

const Target *
mlir::sluice::lookupTarget(StringRef name,
                           function_ref<InFlightDiagnostic()> emitError) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  InFlightDiagnostic error = emitError();
  error << "unknown target '" << name << "'; the targets are ";
  llvm::interleaveComma(kTargets, error,
                        [&](const Target &target) { error << target.name; });
  return nullptr;
}
