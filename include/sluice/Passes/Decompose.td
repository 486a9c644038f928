//===- Decompose.td - Passes from sluice ops to upstream ops --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_TD
#define SLUICE_PASSES_DECOMPOSE_TD

include "mlir/Pass/PassBase.td"

#endif // SLUICE_PASSES_DECOMPOSE_TD
