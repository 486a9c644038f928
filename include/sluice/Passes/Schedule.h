//===- Schedule.h - Passes that hide the latency of collectives -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SCHEDULE_H
#define SLUICE_PASSES_SCHEDULE_H

#include "mlir/Pass/Pass.h"

namespace mlir::sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "sluice/Passes/Schedule.h.inc"

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SCHEDULE_H
