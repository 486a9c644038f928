//===- Library.h - Load compiled libraries --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_LIBRARY_H
#define SLUICE_LIB_RUNNER_LIBRARY_H

#include "sluice/Compiler/Emit.h"
#include "sluice/Runtime/Abi.h"
#include "llvm/Support/Error.h"

namespace mlir::sluice {

/// The runtime's message, if `status` is a failure.
llvm::Error toError(SluiceStatus status);

/// Whether `path` is, or is named as, a shared library rather than IR.
bool isLibraryFile(StringRef path);

/// Loads a library of Sluice's, for the life of the process. A file that is not
/// one is refused before any of its code runs.
llvm::Expected<const SluiceLibrary &> loadLibrary(StringRef path);

/// Returns null after printing why.
const SluiceLibrary *compileAndLoad(ModuleOp module,
                                    const LowerOptions &options);

/// Finds the function `name`. With no name: `main`, or else the only one.
llvm::Expected<const SluiceFunction &>
findFunction(const SluiceLibrary &library, StringRef name);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_LIBRARY_H
