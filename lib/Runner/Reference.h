//===- Reference.h - The unoptimised program that --check runs ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_REFERENCE_H
#define SLUICE_LIB_RUNNER_REFERENCE_H

#include "Check.h"
#include "Ranks.h"
#include "Tables.h"

namespace mlir::sluice {

class Reference {
public:
  /// Compiles `module` for the CPU as it is written: nothing is raised, and
  /// each op of Sluice's is its decomposition. Prints its own errors.
  LogicalResult compile(ModuleOp module, bool isForGpu);

  /// Runs on copies of the tables' checkpoints, with the same imports.
  llvm::Error run(StringRef entry, ArrayRef<Tensor> arguments, Ranks &ranks,
                  const TableOptions &tableOptions);

  using Printer = function_ref<llvm::Error(const std::string &line)>;

  /// Fails at the first result or table that differs from that run's.
  llvm::Error check(ArrayRef<Tensor> actual, const Tables &actualTables,
                    Printer print) const;

private:
  llvm::Error check(const Tensor &actual, const Tensor &expected,
                    Printer print) const;

  const SluiceLibrary *library = nullptr;
  Bound bound;
  std::vector<Tensor> results;
  Tables tables;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_REFERENCE_H
