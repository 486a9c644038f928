//===- HostCode.h - The steps of -sluice-lower-host -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_HOSTCODE_H
#define SLUICE_PASSES_LOWER_HOSTCODE_H

#include "Lower/Exports.h"
#include "Lower/HostBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice {

/// The globals are null where the runtime has no such thing to load.
struct EmbeddedKernels {
  LLVM::GlobalOp binary;
  LLVM::GlobalOp ptx;
  /// A launch refers to a kernel by its place here.
  SmallVector<StringAttr> names;
};

/// Embeds the module's `gpu.binary`, and turns launches and the ops that
/// prepare them into calls of the runtime.
FailureOr<EmbeddedKernels> lowerLaunches(HostBuilder &b, const Target &target);

/// Turns a launch into a call of `launcher`, which takes `kernel` and then what
/// sluiceLaunch does.
LogicalResult lowerLaunch(gpu::LaunchFuncOp launch, HostBuilder &b,
                          StringRef launcher, Value kernel);

/// Gathers the `memref.global`s in one global, and points their users to it or
/// to its copy on the device.
FailureOr<LLVM::GlobalOp> lowerConstants(HostBuilder &b, const Target &target);

/// The two functions that `-sluice-plan-buffers` made of an exported one.
struct PlannedFunction {
  func::FuncOp body;
  func::FuncOp shapes;
};

/// Defines what Abi.h promises. `functions` is in the order of `exports`.
void defineEntryPoints(HostBuilder &b, const Target &target,
                       ArrayRef<Export> exports,
                       ArrayRef<PlannedFunction> functions,
                       const EmbeddedKernels &kernels,
                       LLVM::GlobalOp constants);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_HOSTCODE_H
