//===- Options.h - What sluice-run is asked to do -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_OPTIONS_H
#define SLUICE_LIB_RUNNER_OPTIONS_H

#include "Arguments.h"
#include "Tables.h"

namespace mlir::sluice {

/// In a file's name, this stands for the rank's number.
inline constexpr StringLiteral kRankMark = "{rank}";

/// An empty string is an option that was not given.
struct RunOptions {
  /// IR, or a compiled library.
  std::string program;
  std::string entry;
  std::string target;
  std::vector<std::string> disabled;
  std::string tuning;
  std::vector<std::string> inputs;
  std::optional<RandomFill> random;
  TableOptions tables;
  std::string output;
  bool check = false;
  bool benchmark = false;
  std::string trace;
  std::optional<int64_t> ranks;
  double timeoutSeconds = 0;
  int32_t engine = SLUICE_ENGINE_AUTO;
  /// What the other ranks are started with.
  std::vector<std::string> commandLine;
};

/// Refuses what cannot work, whatever the program.
llvm::Error checkOptions(const RunOptions &options);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_OPTIONS_H
