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

/// What makes up for the conversion of `type` to `kind`.
int64_t getConversionFactor(Type type, Elements kind);

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDS_H
