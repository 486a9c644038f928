//===- Link.h - Make a shared library of a lowered module -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_COMPILER_LINK_H
#define SLUICE_LIB_COMPILER_LINK_H

#include "mlir/IR/BuiltinOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice {

/// Returns the library's bytes.
FailureOr<std::string> linkLibrary(ModuleOp module, const Target &target);

} // namespace mlir::sluice

#endif // SLUICE_LIB_COMPILER_LINK_H
