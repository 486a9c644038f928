//===- Tune.h - What sluice-tune does -------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_TUNE_H
#define SLUICE_LIB_RUNNER_TUNE_H

#include "mlir/Support/LLVM.h"

#include <string>
#include <vector>

namespace mlir::sluice {

struct TuneOptions {
  std::string program;
  std::string output;
  /// Empty for the GPU that is found.
  std::string target;
  std::vector<std::string> disabled;
  /// What to try where M is dynamic.
  std::vector<int64_t> rows;
  int64_t candidates = 0;
};

/// Times tiles for each of the program's matmuls, and adds the fastest to the
/// tuning file. Prints its own errors.
LogicalResult tuneProgram(const TuneOptions &options);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_TUNE_H
