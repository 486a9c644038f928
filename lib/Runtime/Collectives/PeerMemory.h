//===- PeerMemory.h - Memory that other ranks can write -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_PEERMEMORY_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_PEERMEMORY_H

#include "Runtime/Driver.h"

namespace sluice::runtime {

/// Owns an address, or keeps another's alive.
using Memory = std::shared_ptr<void>;

/// The memory of a GPU, or the host's for a simulated one.
class PeerMemory {
public:
  virtual ~PeerMemory() = default;

  /// Gives zeros.
  virtual SluiceStatus allocate(size_t bytes, Memory &memory) = 0;
  /// The same, in memory that the host can read while kernels write it.
  virtual SluiceStatus allocateOnHost(size_t bytes, Memory &memory) = 0;

  /// Names the latest allocation for other processes.
  virtual SluiceStatus publish(const Memory &memory, MemoryName &name) = 0;
  virtual SluiceStatus open(const MemoryName &name, size_t bytes,
                            Memory &memory) = 0;
  /// Prepares to use the memory of a rank in this process.
  virtual SluiceStatus reach(Context peer) { return SLUICE_OK; }

  Context context{};
  /// The rate of the kernels' clock.
  double hertz = 1e9;
};

std::unique_ptr<PeerMemory> createSimulatedMemory();
SluiceStatus createDeviceMemory(const Driver &driver,
                                std::unique_ptr<PeerMemory> &created);

/// Zeros in host memory that every GPU can write.
SluiceStatus allocateMapped(const Driver &driver, size_t bytes, Memory &memory);

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_PEERMEMORY_H
