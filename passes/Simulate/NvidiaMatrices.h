//===- NvidiaMatrices.h - NVVM's matrix ops as calls of their models ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SIMULATE_NVIDIAMATRICES_H
#define SLUICE_PASSES_SIMULATE_NVIDIAMATRICES_H

#include "Simulate/CallBuilder.h"

namespace mlir::sluice {

bool isFp8MmaIntrinsic(Operation *op);

/// As an op, or as inline assembly.
bool isWgmma(Operation *op);

/// Replaces the current op of `b`, which moves or multiplies matrices.
LogicalResult modelNvidiaMatrixOp(Operation *op, CallBuilder &b);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SIMULATE_NVIDIAMATRICES_H
