//===- CpuKernels.h - Kernels for the CPU ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each kernel is an `scf.parallel` over tasks, which the runtime's threads
// share. A task's results do not depend on the thread that runs it.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_OUTLINE_CPUKERNELS_H
#define SLUICE_PASSES_OUTLINE_CPUKERNELS_H

#include "Decompose/Formulas.h"

namespace mlir::sluice::outline {

/// `f32` elements in a vector. LLVM splits it where registers are narrower.
inline constexpr int64_t kCpuLanes = 8;

/// Emits the loops of a sluice or linalg op on memrefs.
void emitCpuKernel(KernelBuilder &b, Operation *op);
void emitCpuAttention(KernelBuilder &b, PagedAttentionOp op);
void emitCpuMatmul(KernelBuilder &b, ScaledMatmulOp op);
void emitCpuGroupedMatmul(KernelBuilder &b, ScaledMatmulOp op);

/// Runs `body` for each number below `count`, in parallel.
void forEachTask(KernelBuilder &b, Int count, function_ref<void(Int)> body);

/// The part of `span` that whole vectors cover, and the rest, each with the
/// type of `f32` vector that steps through it.
std::array<std::pair<formulas::Span, VectorType>, 2>
splitIntoVectors(KernelBuilder &b, formulas::Span span);

/// Loads consecutive elements of `array` as the `f32` vector `type`.
Value readVector(KernelBuilder &b, VectorType type, Value array,
                 ValueRange indices);

} // namespace mlir::sluice::outline

#endif // SLUICE_PASSES_OUTLINE_CPUKERNELS_H
