//===- FastMath.h - Faster forms of costly ops, for fused tiles -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_FASTMATH_H
#define SLUICE_PASSES_TILE_FASTMATH_H

#include "Support/KernelBuilder.h"

namespace mlir::sluice::tile {

/// `op` on `operands`, to about 18 bits. Null if it has no faster form.
Value approximate(KernelBuilder &b, Operation *op, ArrayRef<Value> operands);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_FASTMATH_H
