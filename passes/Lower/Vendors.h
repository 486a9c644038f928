//===- Vendors.h - What lowering kernels does for each vendor -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_VENDORS_H
#define SLUICE_PASSES_LOWER_VENDORS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "sluice/Target/Target.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::sluice {

/// These convert kernels without structured control flow to the LLVM dialect
/// and the vendor's.
LogicalResult convertToNVVM(gpu::GPUModuleOp kernels);
LogicalResult convertToROCDL(gpu::GPUModuleOp kernels, const Target &target);

struct KernelCode {
  /// `#nvvm.target` or `#rocdl.target`.
  Attribute chip;
  std::string assembly;
  /// What the driver loads. NVIDIA's can do without.
  std::optional<std::string> binary;
  /// What each kernel declares, to which a launch adds its own.
  llvm::StringMap<int64_t> sharedBytes;
};

/// These compile converted kernels, and warn of code that is slow.
FailureOr<KernelCode> compileNVVM(gpu::GPUModuleOp kernels,
                                  const Target &target);
FailureOr<KernelCode> compileROCDL(gpu::GPUModuleOp kernels,
                                   const Target &target);

/// Emits an error if `root` holds an op of another vendor than `target`'s, or
/// kernels that have been converted for another chip.
LogicalResult checkKernelsSuit(Operation *root, const Target &target);

/// Where the kernel `name` is, or else where `kernels` are.
inline Location locateKernel(gpu::GPUModuleOp kernels, StringRef name) {
  Operation *kernel = kernels.lookupSymbol(name);
  return kernel ? kernel->getLoc() : kernels.getLoc();
}

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_VENDORS_H
