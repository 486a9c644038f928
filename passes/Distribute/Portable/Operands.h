//===- Operands.h - Elements as a matrix instruction takes them -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDS_H
#define SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDS_H

#include "Distribute/Portable/Vendor.h"

namespace mlir::sluice::tile {

/// Converts `operand` to elements of `kind`, which chooseInstruction has found
/// to hold it. Each value stays exact, but is divided by getConversionFactor.
MatrixOperand convertOperand(KernelBuilder &b, const Target &target,
                             const MatrixOperand &operand, Elements kind);

/// The four 8-bit elements of `word`, as a vector of `f32`.
Value unpackBytes(KernelBuilder &b, Value word, Type type);

/// Rounds a vector of four floats to a 16-bit type, in two words.
SmallVector<Value> packHalves(KernelBuilder &b, Value floats, Type type);

/// What makes up for the conversion of `type` to `kind`.
int64_t getConversionFactor(Type type, Elements kind);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDS_H
