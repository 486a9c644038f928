//===- Target.cpp - Chips as data -----------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Target/Target.h"

using namespace mlir;
using namespace mlir::sluice;

static constexpr Target kTargets[] = {
    {.name = "cpu", .kind = Target::Kind::Cpu},
    {.name = "sm_90a",
     .kind = Target::Kind::Nvidia,
     .features = "+ptx86",
     .warpSize = 32,
     .sharedMemoryBytes = 232448,
     .registers = 65536},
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
