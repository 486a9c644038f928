//===- Run.h - What sluice-run does ---------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_RUN_H
#define SLUICE_LIB_RUNNER_RUN_H

#include "Options.h"

namespace mlir::sluice {

/// Prints its own errors. Writes the output last, and only if all else worked.
LogicalResult runProgram(const RunOptions &options);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_RUN_H
