//===- Isolate.h - Survive code that ends its process ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_ISOLATE_H
#define SLUICE_PASSES_LOWER_ISOLATE_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace mlir::sluice {

/// Says that no thread of this process uses LLVM while a pass runs on a module.
/// Otherwise a child could inherit a lock that nobody will release.
void allowIsolation();

/// Calls `work` in a child process, and returns the text that it made there.
/// A fatal error of LLVM's, or a crash, becomes an error like any other.
/// Without allowIsolation, calls it in this process.
llvm::Expected<std::string>
runIsolated(llvm::function_ref<llvm::Expected<std::string>()> work);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_LOWER_ISOLATE_H
