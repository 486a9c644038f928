//===- Lower.td - Passes down to the LLVM dialect -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_TD
#define SLUICE_PASSES_LOWER_TD

include "mlir/Pass/PassBase.td"

#endif // SLUICE_PASSES_LOWER_TD
