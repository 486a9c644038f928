//===- Ranks.h - Several processes that run one program -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_RANKS_H
#define SLUICE_LIB_RUNNER_RANKS_H

#include "Runtime/Collectives/Communicator.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace sluice::runtime {
class Mpi;
} // namespace sluice::runtime

namespace mlir::sluice {

/// Whether `mpirun` or its like has started this process among others.
bool isOneOfSeveral();

/// Has `mpiexec` run `count` copies of this program, and waits for them. They
/// end if this process does. Prints its own errors.
LogicalResult startRanks(int64_t count, ArrayRef<std::string> commandLine);

/// This process's place among the ranks. Without others, it is rank 0 of 1.
class Ranks {
public:
  Ranks() = default;
  Ranks(const Ranks &) = delete;
  Ranks &operator=(const Ranks &) = delete;
  ~Ranks();

  /// Joins the others, if there are any.
  llvm::Error join(double timeoutSeconds);

  /// All ranks call this together. The communicator lasts until `leave`.
  llvm::Expected<SluiceCommunicator *> connect(const std::string &target,
                                               int32_t engine);

  /// All ranks call this together, and get rank 0's `choice`.
  SluiceStatus agree(bool &choice) const;

  /// Waits until all ranks have come this far. A rank that fails just exits, as
  /// the others may never come.
  llvm::Error leave();

  int rank = 0;
  int count = 1;

private:
  const ::sluice::runtime::Mpi *mpi = nullptr;
  SluiceCommunicatorOptions options{};
  /// The first is for the CPU, and for the ranks' own agreements.
  SmallVector<SluiceCommunicator *> communicators;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_RANKS_H
