//===- Conversion.h - What host and device lowering share -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_CONVERSION_H
#define SLUICE_PASSES_LOWER_CONVERSION_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::sluice {

/// On a `gpu.launch_func`: the positions of the kernel operands that point to
/// the kernel's parameter, where the others are the parameter.
inline constexpr StringLiteral kByValueAttr = "sluice.by_value";

/// On a `gpu.launch_func`: the parameters that its kernel no longer takes. A
/// memref counts as the parts of its descriptor.
inline constexpr StringLiteral kDroppedAttr = "sluice.dropped_parameters";

/// Removes the parameters that the converted kernels of `launches` do not use,
/// and notes them on the launches. These must be all the launches of those.
void dropUnusedParameters(Operation *kernels, ArrayRef<Operation *> launches);

/// On a module: the target whose kernels have become host code in it.
inline constexpr StringLiteral kSimulatedAttr = "sluice.simulated";

/// Converts the arith, cf, func, index, math, memref, ub and vector ops in
/// `root` to the LLVM dialect, and whatever else `patterns` covers.
LogicalResult convertToLLVM(Operation *root, LLVMTypeConverter &converter,
                            RewritePatternSet patterns);

/// Emits an error for the first op in `root` that is not legal.
LogicalResult checkLowered(Operation *root, StringRef where,
                           function_ref<bool(Operation *)> isLegal);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_CONVERSION_H
