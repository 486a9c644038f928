//===- FloatCodec.h - Float conversions in integer arithmetic -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions of floats of 8 and 16 bits that need no instruction for them. The
// code has no branches or tables, so it works on vectors and vectorises. It
// does no arithmetic on subnormal f32 values, which are slow on some processors
// and flushed to zero on others.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_FLOATCODEC_H
#define SLUICE_PASSES_DECOMPOSE_FLOATCODEC_H

#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::sluice {

/// Converts a scalar or vector of narrow floats to `f32`, exactly.
Value decodeFloat(KernelBuilder &b, Value value);

/// Rounds a scalar or vector of `f32` or `f64` to the narrow `elements`. What
/// rounds to beyond the largest value becomes infinite, or NaN in a type that
/// has no infinity. E8M0 takes the magnitude, and has 2^-127 for zero.
Value encodeFloat(KernelBuilder &b, Value value, FloatType elements,
                  arith::RoundingMode mode);

/// Whether NVIDIA's chips convert this scalar or vector type.
bool hasNvidiaConvert(Type type);

/// `decodeFloat` with NVIDIA's instruction.
Value decodeFloatOnNvidia(KernelBuilder &b, Value value);

/// `encodeFloat` from `f32` to nearest even, with NVIDIA's instruction.
Value encodeFloatOnNvidia(KernelBuilder &b, Value value, FloatType elements);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_DECOMPOSE_FLOATCODEC_H
