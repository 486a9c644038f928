//===- Machine.h - Choose where a program runs ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_MACHINE_H
#define SLUICE_LIB_RUNNER_MACHINE_H

#include "Runtime/Device.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::sluice {

struct Machine {
  std::string target;
  /// Null where the code runs on the CPU.
  std::unique_ptr<::sluice::runtime::Device> gpu = nullptr;
  /// The GPU's name, or why none was taken.
  std::string detail = "";
};

/// Finds what runs code for `target`. With no target: an NVIDIA GPU, else an
/// AMD one, with the newest target that it runs; else the CPU. Of several GPUs,
/// ranks take one each in turn.
llvm::Expected<Machine> findMachine(StringRef target, int rank);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_MACHINE_H
