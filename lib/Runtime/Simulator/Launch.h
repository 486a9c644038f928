//===- Launch.h - What the workgroups of one launch have in common --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_LAUNCH_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_LAUNCH_H

#include "Runtime/Simulator/GlobalMemory.h"
#include "Runtime/Simulator/SharedMemory.h"

#include <random>

namespace sluice::simulator {

using Size3 = std::array<uint32_t, 3>;

struct Launch {
  const Kernel &kernel;
  void **parameters;
  Size3 grid;
  Size3 block;
  uint64_t seed;
  /// The processor time that one workgroup may take.
  uint64_t seconds;
  GlobalMemory global;
  /// One for each workgroup of a cluster. Clusters run one after another, and
  /// take turns with these.
  std::vector<SharedMemory> shared;
  /// The source of every choice that the chip is free to make.
  std::mt19937_64 random{seed};
};

/// The coordinates of element `index` of an array, with x running fastest.
inline Size3 delinearize(uint64_t index, Size3 size) {
  return {static_cast<uint32_t>(index % size[0]),
          static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_LAUNCH_H
