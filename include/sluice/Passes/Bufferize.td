//===- Bufferize.td - Passes that assign buffers --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_TD
#define SLUICE_PASSES_BUFFERIZE_TD

include "mlir/Pass/PassBase.td"

#endif // SLUICE_PASSES_BUFFERIZE_TD
