//===- GpuModules.h - Where kernels go, and what may launch them ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SUPPORT_GPUMODULES_H
#define SLUICE_PASSES_SUPPORT_GPUMODULES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice {

/// Adds a gpu.module to the table's module, under `name` or one like it.
gpu::GPUModuleOp addGpuModule(SymbolTable &symbols, Location loc,
                              StringRef name);

/// The same, for kernels that are written for one chip.
gpu::GPUModuleOp addGpuModule(SymbolTable &symbols, Location loc,
                              StringRef name, const Target &target);

/// Adds a kernel with an empty block, for workgroups of `lanes`.
gpu::GPUFuncOp addKernel(gpu::GPUModuleOp module, Location loc,
                         const Twine &name, TypeRange parameters,
                         int64_t lanes);

/// Says how many of the kernel's workgroups a multiprocessor must hold. Left to
/// guess, ptxas spills registers to make room for more.
void setResidentWorkgroups(gpu::GPUFuncOp kernel, const Target &target,
                           int32_t count);

/// Reports an op that calls the runtime from a kernel or a parallel loop.
LogicalResult checkIsOnHost(Operation *op);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SUPPORT_GPUMODULES_H
