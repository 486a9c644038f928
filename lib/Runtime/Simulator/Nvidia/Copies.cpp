//===- Copies.cpp - cp.async and its groups -------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/AsyncCopies.h"

using namespace sluice::simulator;

namespace {
struct CopyQueues : Unit {
  explicit CopyQueues(Workgroup &workgroup) : ofLane(workgroup.lanes.size()) {}

  static GroupQueue<LaneCopy> &of(Lane &lane) {
    return lane.workgroup.get<CopyQueues>().ofLane[lane.thread];
  }

  std::vector<GroupQueue<LaneCopy>> ofLane;
};
} // namespace

SLUICE_SIM_CALL void sluiceSimCopy(Site site, Address to, Address from,
                                   uint32_t bytes, uint32_t sourceBytes) {
  Lane &lane = Lane::current();
  CopyQueues::of(lane).push(
      LaneCopy(site, lane, to, from, bytes, sourceBytes, /*alignment=*/bytes));
}

SLUICE_SIM_CALL void sluiceSimCommitCopies(Site) {
  CopyQueues::of(Lane::current()).commit();
}

SLUICE_SIM_CALL void sluiceSimWaitForCopies(Site, uint32_t keep) {
  Lane &lane = Lane::current();
  CopyQueues::of(lane).drain(keep, [&](const LaneCopy &copy) {
    copy.land(lane.workgroup.shared, lane.clock.now());
  });
}
