//===- GpuKernels.h - Plain kernels for GPUs ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A plain kernel divides its op into items: elements, blocks or small tiles. A
// team of threads takes one item, then strides over the grid to its next, so a
// grid of any size does the whole op.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_OUTLINE_GPUKERNELS_H
#define SLUICE_PASSES_OUTLINE_GPUKERNELS_H

#include "Support/KernelBuilder.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::outline {

/// The threads in each workgroup of the kernel for a sluice or linalg op.
int64_t getWorkgroupSize(Operation *op, const Target &target);

/// Emits host code for the number of workgroups to launch, at least one.
Int countWorkgroups(KernelBuilder &b, Operation *op, const Target &target);

/// Emits the code of one thread, for an op that is in a `gpu.func`.
void emitGpuKernel(KernelBuilder &b, Operation *op, const Target &target);

/// Emits one lane's share of the result for one token and head.
void emitGpuAttention(KernelBuilder &b, PagedAttentionOp op, Int token,
                      Int head, Int lane, int64_t warpSize);

/// Gives every lane of a warp the sum of their values.
Value sumOverWarp(KernelBuilder &b, Value value, int64_t warpSize);

} // namespace mlir::sluice::outline

#endif // SLUICE_PASSES_OUTLINE_GPUKERNELS_H
