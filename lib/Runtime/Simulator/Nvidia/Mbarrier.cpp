//===- Mbarrier.cpp - Barriers in shared memory ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Nvidia/Mbarrier.h"

#include <algorithm>
#include <cinttypes>
#include <map>

using namespace sluice::simulator;
using namespace sluice::simulator::nvidia;

static constexpr uint32_t kMbarrierBytes = 8;
static constexpr uint32_t kMostCount = (1 << 20) - 1;

namespace {
struct Mbarriers : Unit {
  explicit Mbarriers(Workgroup &workgroup) : workgroup(workgroup) {}

  void finish() override {
    for (const auto &[offset, barrier] : byOffset)
      barrier.checkIdle();
    for (const auto &[agent, arrival] : fromOutside)
      if (std::ranges::none_of(workgroup.lanes, [&](const Lane &lane) {
            return lane.clock.isAfter(arrival.stamp, Generic);
          }))
        fault(arrival.site, "arrives in the other workgroup, which may have "
                            "ended: a wait is missing there");
  }

  struct Arrival {
    Site site;
    Stamp stamp;
  };

  Workgroup &workgroup;
  std::map<uint32_t, Mbarrier> byOffset;
  /// The last of each lane of the cluster's other workgroup.
  std::map<Agent, Arrival> fromOutside;
};
} // namespace

/// To the search for races, initialising a barrier writes it and using it
/// reads.
static uint32_t touch(Site site, Lane &lane, SharedMemory &shared,
                      Address address, Use use) {
  SharedMemory::Range range =
      shared.locate(site, address, kMbarrierBytes, kMbarrierBytes, use);
  shared.access(site, lane, range, use);
  return range.offset;
}

Mbarrier &Mbarrier::find(Site site, Lane &lane, Workgroup &owner,
                         Address address) {
  uint32_t offset = touch(site, lane, owner.shared, address, Read);
  auto &barriers = owner.get<Mbarriers>().byOffset;
  auto found = barriers.find(offset);
  if (found == barriers.end())
    fault(site, "finds no mbarrier at offset %u of shared memory",
          offset - kSharedStart);
  return found->second;
}

void Mbarrier::update() {
  if (pending == 0 && pendingBytes == 0) {
    order.release(Stamp{agent, ++phase});
    order.complete();
    pending = expected;
    notify();
  } else if (pending == 0 && !transactions.empty()) {
    notify();
  }
}

void Mbarrier::arrive(Site site, Lane &lane, uint32_t count, uint32_t bytes) {
  if (count > pending)
    fault(site, "arrives once too often, or before a wait for %s",
          describe().c_str());
  if (pendingBytes + bytes > kMostCount)
    fault(site, "expects more than 2^20 - 1 bytes in one phase");
  order.release(lane.clock);
  pending -= count;
  pendingBytes += bytes;
  update();
}

void Mbarrier::track(Transaction transaction) {
  transactions.push_back(std::move(transaction));
  update();
}

void Mbarrier::wait(Site site, Lane &lane, uint32_t parity) {
  if (parity > 1)
    fault(site, "expects a parity of 0 or 1, but has %u", parity);
  while (phase % 2 == parity) {
    if (pending != 0 || transactions.empty()) {
      lane.waitFor(site, *this);
      continue;
    }
    auto next = transactions.begin() +
                lane.workgroup.launch.random() % transactions.size();
    next->land(Stamp{agent, phase + 1});
    pendingBytes -= next->bytes;
    transactions.erase(next);
    update();
  }
  order.acquire(lane.clock);
}

void Mbarrier::checkIdle() const {
  if (!transactions.empty())
    fault(transactions.front().site,
          "is still in flight when the workgroup ends: a wait is missing");
}

std::string Mbarrier::describe() const {
  return print("phase %u of the mbarrier at offset %u, which lacks %u of %u "
               "arrivals and %" PRId64 " bytes",
               phase, offset - kSharedStart, pending, expected, pendingBytes);
}

SLUICE_SIM_CALL void sluiceSimInitMbarrier(Site site, Address address,
                                           uint32_t count) {
  if (count < 1 || count > kMostCount)
    fault(site, "expects a count from 1 to 2^20 - 1, but has %u", count);
  Lane &lane = Lane::current();
  uint32_t offset = touch(site, lane, lane.workgroup.shared, address, Write);
  if (!lane.workgroup.get<Mbarriers>()
           .byOffset.try_emplace(offset, lane.workgroup, offset, count)
           .second)
    fault(site, "initialises the mbarrier at offset %u again",
          offset - kSharedStart);
}

/// Announces `bytes` of copies, and then arrives `count` times.
SLUICE_SIM_CALL void sluiceSimArrive(Site site, Address address, uint32_t count,
                                     uint32_t bytes) {
  Lane &lane = Lane::current();
  Workgroup *owner = &lane.workgroup;
  if (std::optional<uint32_t> rank = getMappedRank(address)) {
    owner = &owner->cluster.getWorkgroup(site, *rank);
    address = getSharedAddress(static_cast<uint32_t>(address));
  }
  if (Stamp now = lane.clock.now(); owner != &lane.workgroup)
    owner->get<Mbarriers>().fromOutside[now.agent] = {site, now};
  Mbarrier::find(site, lane, *owner, address).arrive(site, lane, count, bytes);
}

SLUICE_SIM_CALL void sluiceSimWaitForPhase(Site site, Address address,
                                           uint32_t parity) {
  Lane &lane = Lane::current();
  Mbarrier::find(site, lane, lane.workgroup, address).wait(site, lane, parity);
}
