//===- Nvidia.h - What NVIDIA's instructions have in common ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The models follow the chapter "Instructions" of NVIDIA's PTX ISA, and share
// no table with the compiler that they check.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_NVIDIA_NVIDIA_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_NVIDIA_NVIDIA_H

#include <cstdint>

namespace sluice::simulator::nvidia {

inline constexpr uint32_t kWarpLanes = 32;
inline constexpr uint32_t kWarpsPerGroup = 4;

enum class ShuffleMode : uint32_t { Up, Down, Butterfly, Index };
enum class VoteMode : uint32_t { Any, All, Uniform, Ballot };

/// Where a swizzle of 32, 64 or 128 bytes puts shared memory's byte `offset`.
/// Within each `width` bytes, it reorders pieces of 16 by the number of the
/// line of 128 bytes that they are in.
inline uint32_t swizzle(uint32_t offset, uint32_t width) {
  return offset ^ (offset / 128 * 16 & (width - 1));
}

/// Which element of a warp's 16 rows is in a lane's accumulator register.
struct AccumulatorElement {
  AccumulatorElement(uint32_t lane, uint32_t index)
      : row(lane / 4 + index / 2 % 2 * 8),
        column(index / 4 * 8 + lane % 4 * 2 + index % 2) {}

  uint32_t row, column;
};

} // namespace sluice::simulator::nvidia

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_NVIDIA_NVIDIA_H
