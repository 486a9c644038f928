//===- Exchanges.cpp - What the lanes of a wave read of each other --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The lanes that have not ended are those in the wave's EXEC mask.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Workgroup.h"

#include <algorithm>

using namespace sluice::simulator;

/// `v_readfirstlane_b32`, for each word of `value`, in place.
SLUICE_SIM_CALL void sluiceSimReadFirstLane(Site site, void *value,
                                            uint32_t bytes) {
  std::span own(static_cast<std::byte *>(value), bytes);
  Lane::current().meet(site, Party::at(site), own, [](auto all) {
    std::span first = all[std::countr_zero(all.lanes)];
    forEachBit(all.lanes & (all.lanes - 1),
               [&](uint32_t i) { std::ranges::copy(first, all[i].begin()); });
  });
}

/// `ds_bpermute_b32`: the value of lane `address` / 4, or 0 if that is off.
SLUICE_SIM_CALL uint32_t sluiceSimPermuteBackward(Site site, uint32_t address,
                                                  uint32_t value) {
  Lane &lane = Lane::current();
  auto waveSize = static_cast<uint32_t>(lane.workgroup.launch.kernel.warpSize);
  struct {
    uint32_t value, source, result;
  } own{value, address / 4 % waveSize, 0};
  lane.meet(site, Party::at(site), own, [](auto all) {
    forEachBit(all.lanes, [&](uint32_t i) {
      if (all.lanes >> all[i].source & 1)
        all[i].result = all[all[i].source].value;
    });
  });
  return own.result;
}

/// A comparison into a mask: a bit for each lane that agrees.
SLUICE_SIM_CALL uint64_t sluiceSimBallot(Site site, uint32_t agrees) {
  return Lane::current().vote(site, Party::at(site), agrees).ayes;
}

/// `v_mbcnt`: adds the bits of `mask` that stand for lower lanes than this one.
/// Its bit 0 stands for lane `first`.
SLUICE_SIM_CALL uint32_t sluiceSimCountLowerLanes(uint32_t mask, uint32_t sum,
                                                  uint32_t first) {
  return sum + std::popcount(LaneMask{mask} << first &
                             (Lane::current().getBit() - 1));
}
