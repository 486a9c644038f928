//===- Run.h - What sluice-run does ---------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_RUN_H
#define SLUICE_LIB_RUNNER_RUN_H

#include "Arguments.h"
#include "Tables.h"

namespace mlir::sluice {

/// An empty string is an option that was not given.
struct RunOptions {
  /// IR, or a compiled library.
  std::string program;
  std::string entry;
  std::string target;
  std::vector<std::string> disabled;
  std::vector<std::string> inputs;
  std::optional<RandomFill> random;
  TableOptions tables;
  std::string output;
  bool check = false;
  bool benchmark = false;
  std::optional<int64_t> ranks;
  double timeoutSeconds = 0;
  int32_t engine = SLUICE_ENGINE_AUTO;
  /// What the other ranks are started with.
  std::vector<std::string> commandLine;
};

/// Prints its own errors. Writes the output last, and only if all else worked.
LogicalResult runProgram(const RunOptions &options);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_RUN_H
