//===- Tool.h - How the command-line tools fail ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_COMPILER_TOOL_H
#define SLUICE_LIB_COMPILER_TOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::sluice {

/// Call first in `main`. From then on a fault, or a lack of memory, is an error
/// message and exit status 1. SLUICE_BACKTRACE=1 adds a stack trace.
void initTool(const char *argv0);

/// Prints `error`, if it is one, as `tool: error: message`.
LogicalResult report(llvm::Error error);

/// While it lives, names what the main thread is doing ("reading 'a.mlir'") for
/// the message of a fault.
class Activity {
public:
  explicit Activity(std::string description);
  ~Activity();
  Activity(const Activity &) = delete;
  Activity &operator=(const Activity &) = delete;

private:
  std::string description;
  const char *outer;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_COMPILER_TOOL_H
