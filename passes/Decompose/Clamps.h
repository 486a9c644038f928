//===- Clamps.h - The bounds that clamps put on a float -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_CLAMPS_H
#define SLUICE_PASSES_DECOMPOSE_CLAMPS_H

#include "mlir/IR/Value.h"

namespace mlir::sluice {

/// What no element of `value` exceeds in magnitude, unless it is NaN. Infinite
/// if no clamp shows a bound.
double findLargestMagnitude(Value value);

/// `value` without the clamps to `-largest` and `largest` that end it and keep
/// NaNs, which a saturating conversion makes needless.
Value skipSaturation(Value value, double largest);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_DECOMPOSE_CLAMPS_H
