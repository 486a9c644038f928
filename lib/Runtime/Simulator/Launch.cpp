//===- Launch.cpp - Runs the workgroups of a launch -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Cluster.h"

#include <charconv>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

using namespace sluice;
using namespace sluice::simulator;
using runtime::Call;
using runtime::fail;

/// So few that a persistent kernel loops even over a small problem.
static constexpr int64_t kProcessors = 3;

static constexpr uint64_t kDefaultSeconds = 60;

using Sizes = std::array<int64_t, 3>;

/// Leaves `number` as it is if the variable is not set.
static SluiceStatus readVariable(const char *name, uint64_t &number) {
  const char *text = std::getenv(name);
  if (!text || !*text)
    return SLUICE_OK;
  const char *end = text + std::strlen(text);
  auto [last, error] = std::from_chars(text, end, number);
  if (last == end && error == std::errc())
    return SLUICE_OK;
  return fail(SLUICE_INVALID_ARGUMENT,
              "%s must be a number from 0 to 2^64 - 1, but is '%s'", name,
              text);
}

static bool isWithin(Sizes sizes, Sizes limits) {
  for (size_t i = 0; i < sizes.size(); ++i)
    if (sizes[i] < 1 || sizes[i] > limits[i])
      return false;
  return true;
}

static Size3 narrow(Sizes sizes) {
  return {static_cast<uint32_t>(sizes[0]), static_cast<uint32_t>(sizes[1]),
          static_cast<uint32_t>(sizes[2])};
}

static SluiceStatus checkLimits(const Kernel &kernel, Sizes grid, Sizes block,
                                int64_t sharedBytes) {
  if (!isWithin(grid, {INT32_MAX, UINT16_MAX, UINT16_MAX}) ||
      !isWithin(block, {kMaxLanes, kMaxLanes, kMaxLanes}) ||
      block[0] * block[1] * block[2] > kMaxLanes)
    return fail(
        SLUICE_INVALID_ARGUMENT,
        "launching %s: no device has a grid of %" PRId64 "x%" PRId64 "x%" PRId64
        " blocks of %" PRId64 "x%" PRId64 "x%" PRId64 " threads",
        kernel.name, grid[0], grid[1], grid[2], block[0], block[1], block[2]);
  if (grid[0] % kernel.clusterSize != 0)
    return fail(SLUICE_DEVICE_ERROR,
                "launching %s: %" PRId64
                " workgroups along x do not make whole clusters of %" PRId64,
                kernel.name, grid[0], kernel.clusterSize);
  if (sharedBytes > kernel.sharedLimit)
    return fail(SLUICE_DEVICE_ERROR,
                "launching %s: it needs %" PRId64 " bytes of shared memory, "
                "but the chip has %" PRId64,
                kernel.name, sharedBytes, kernel.sharedLimit);
  return SLUICE_OK;
}

static SluiceStatus runClusters(Launch &launch) {
  uint64_t count = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2] /
                   launch.kernel.clusterSize;
  uint64_t first = launch.random() % count;
  bool isBackwards = launch.random() % 2;
  // A collective's workgroup waits for its namesakes on the other ranks.
  if (!Call::current().mailboxes.empty())
    first = isBackwards = false;
  for (uint64_t i = 0; i < count; ++i) {
    Cluster cluster(launch, (first + (isBackwards ? count - i : i)) % count);
    try {
      cluster.run();
    } catch (const Fault &found) {
      return fail(SLUICE_DEVICE_ERROR,
                  "%s\n  in %s of %s, with SLUICE_SIM_SEED=%" PRIu64,
                  found.message.c_str(),
                  Workgroup::current().describe().c_str(), launch.kernel.name,
                  launch.seed);
    }
  }
  return SLUICE_OK;
}

static SluiceStatus simulate(const Kernel &kernel, Sizes grid, Sizes block,
                             int64_t dynamicBytes, void **parameters) {
  uint64_t seed = 0, seconds = kDefaultSeconds;
  SLUICE_TRY(readVariable("SLUICE_SIM_SEED", seed));
  SLUICE_TRY(readVariable("SLUICE_SIM_SECONDS", seconds));
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
    return SLUICE_OK;
  int64_t sharedEnd = kernel.dynamicSharedStart + dynamicBytes;
  SLUICE_TRY(checkLimits(kernel, grid, block, sharedEnd - kSharedStart));
  try {
    Launch launch{kernel,
                  parameters,
                  narrow(grid),
                  narrow(block),
                  seed,
                  seconds,
                  GlobalMemory(Call::current()),
                  /*shared=*/{}};
    for (int64_t rank = 0; rank < kernel.clusterSize; ++rank)
      launch.shared.emplace_back(sharedEnd, kernel.warpSize);
    return runClusters(launch);
  } catch (const std::bad_alloc &) {
    return fail(SLUICE_DEVICE_ERROR, "out of memory while simulating %s",
                kernel.name);
  }
}

SluiceStatus simulator::sluiceSimLaunch(const Kernel *kernel, int64_t gridX,
                                        int64_t gridY, int64_t gridZ,
                                        int64_t blockX, int64_t blockY,
                                        int64_t blockZ, int64_t sharedBytes,
                                        void **parameters) {
  return Call::current().record(simulate(*kernel, {gridX, gridY, gridZ},
                                         {blockX, blockY, blockZ}, sharedBytes,
                                         parameters));
}

int64_t simulator::sluiceSimProcessorCount() { return kProcessors; }
