//===- Call.h - Call a compiled function ----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_CALL_H
#define SLUICE_LIB_RUNNER_CALL_H

#include "Profile.h"
#include "Ranks.h"
#include "Runtime/Device.h"
#include "Tensor.h"

namespace mlir::sluice {

struct Timing {
  double medianSeconds = 0;
  size_t samples = 0;
};

/// A function with its arguments, results and workspace in place, in the memory
/// of the CPU or of the GPU.
class Call {
public:
  using Device = ::sluice::runtime::Device;

  /// Results and workspace start as all ones, which is NaN in most float types,
  /// so that reading what was never written shows. A donated argument is a
  /// copy. `gpu` is null for the CPU, and `communicator` for a function that
  /// needs none.
  static llvm::Expected<Call> create(const SluiceFunction &function,
                                     ArrayRef<Tensor> arguments,
                                     const Device *gpu,
                                     SluiceCommunicator *communicator);

  static llvm::Expected<std::vector<Tensor>>
  runOnce(const SluiceFunction &function, ArrayRef<Tensor> arguments,
          const Device *gpu, SluiceCommunicator *communicator);

  /// Runs the function and returns its results, in host memory.
  llvm::Expected<std::vector<Tensor>> run();

  /// Times repeated calls, or replays of a graph of them.
  llvm::Expected<Timing> benchmark(const Ranks &ranks, bool replays);
  /// Times each kernel of a call, in the same way. `timing` is the whole's.
  llvm::Expected<Profile> profile(const Ranks &ranks, bool replays,
                                  const Timing &timing);

private:
  Call(const SluiceFunction &function, const Device *gpu,
       SluiceCommunicator *communicator)
      : function(&function), gpu(gpu), communicator(communicator) {}

  llvm::Error placeArguments(ArrayRef<Tensor> values);
  llvm::Error placeResults();
  /// Returns the address at which the function finds the tensor's bytes.
  llvm::Expected<void *> place(const Tensor &tensor, bool isOnHost = false);
  llvm::Expected<void *> placePoisoned(Tensor &tensor, int64_t bytes);
  SluiceStatus enqueue();
  /// The time of a call by the host's clock, with `enqueueOne` to make it.
  SluiceStatus timeOnHost(const ::sluice::runtime::Work &enqueueOne,
                          double &seconds);
  SluiceStatus checkCollectives() const;
  llvm::Error check(SluiceStatus status) const;

  const SluiceFunction *function;
  const Device *gpu;
  SluiceCommunicator *communicator;
  ::sluice::runtime::Stream stream;
  std::vector<::sluice::runtime::DeviceBuffer> deviceBuffers;
  std::vector<std::shared_ptr<llvm::MemoryBuffer>> hostBuffers;

  std::vector<SluiceTensor> arguments, results;
  std::vector<Tensor> hostArguments, hostResults;
  void *workspace = nullptr;
  size_t workspaceBytes = 0;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_CALL_H
