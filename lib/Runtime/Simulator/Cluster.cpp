//===- Cluster.cpp - Workgroups that run together -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Cluster.h"

#include <algorithm>
#include <thread>

using namespace sluice::simulator;

static constexpr std::chrono::microseconds kSleep(50);

static Agent getAgent(const Lane &lane) { return lane.clock.now().agent; }

void ClusterBarrier::admit(const Lane &lane) {
  alive.set(getAgent(lane));
  missing.set(getAgent(lane));
}

void ClusterBarrier::excuse(const Lane &lane) {
  alive.reset(getAgent(lane));
  markPresent(lane);
}

void ClusterBarrier::markPresent(const Lane &lane) {
  if (missing.reset(getAgent(lane)).any())
    return;
  missing = alive;
  order.complete();
  ++phase;
  notify();
}

void ClusterBarrier::fence(Lane &lane) {
  fences[getAgent(lane)] = lane.clock.tick();
}

void ClusterBarrier::arrive(Site site, Lane &lane, bool isRelaxed) {
  if (!phasesOfArrival.try_emplace(getAgent(lane), phase).second)
    fault(site, "arrives at the cluster's barrier again before a wait");
  if (!isRelaxed)
    order.release(lane.clock);
  else if (auto fenced = fences.find(getAgent(lane)); fenced != fences.end())
    order.release(fenced->second);
  markPresent(lane);
}

void ClusterBarrier::wait(Site site, Lane &lane) {
  auto arrival = phasesOfArrival.extract(getAgent(lane));
  if (!arrival)
    fault(site, "waits at the cluster's barrier without having arrived");
  while (phase == arrival.mapped())
    lane.waitFor(site, *this);
  order.acquire(lane.clock);
}

std::string ClusterBarrier::describe() const {
  return print("%zu lanes of the cluster", missing.count());
}

Cluster::Cluster(Launch &launch, uint64_t number) : launch(launch) {
  int64_t size = launch.kernel.clusterSize;
  for (uint32_t rank = 0; rank < size; ++rank) {
    Size3 id = delinearize(number * size + rank, launch.grid);
    for (const Lane &lane : workgroups.emplace_back(*this, rank, id).lanes)
      barrier.admit(lane);
  }
  nextAgent = getAgent(workgroups.back().lanes.back()) + 1;
}

Workgroup &Cluster::getWorkgroup(Site site, uint32_t rank) {
  if (rank >= workgroups.size())
    fault(site, "names the workgroup of rank %u in a cluster of %zu", rank,
          workgroups.size());
  return *std::next(workgroups.begin(), rank);
}

bool Cluster::wakeSleepers() {
  bool wakes = false;
  for (Workgroup &workgroup : workgroups)
    wakes |= workgroup.wakeSleepers();
  if (wakes)
    std::this_thread::sleep_for(kSleep);
  return wakes;
}

void Cluster::checkForDeadlock() {
  std::string report;
  for (Workgroup &workgroup : workgroups) {
    if (std::ranges::none_of(workgroup.warps, &Warp::alive))
      continue;
    // Whoever catches the fault names the last workgroup.
    if (!report.empty())
      report += "\n  in " + Workgroup::current().describe() + ", and\n";
    workgroup.enter();
    report += describeDeadlock(workgroup);
  }
  if (!report.empty())
    throw Fault{report};
}

void Cluster::run() {
  std::vector<Warp *> ready;
  do {
    ready.clear();
    for (Workgroup &workgroup : workgroups)
      for (Warp &warp : workgroup.warps)
        if (warp.ready != 0)
          ready.push_back(&warp);
    if (!ready.empty()) {
      Warp &warp = *ready[launch.random() % ready.size()];
      warp.lanes.front().workgroup.runWarp(warp);
    }
  } while (!ready.empty() || wakeSleepers());
  checkForDeadlock();
  for (Workgroup &workgroup : workgroups)
    workgroup.finish();
}

SLUICE_SIM_CALL void sluiceSimFenceMbarrierInit(Site) {
  Lane &lane = Lane::current();
  lane.workgroup.cluster.barrier.fence(lane);
}

SLUICE_SIM_CALL void sluiceSimArriveInCluster(Site site, uint32_t isRelaxed) {
  Lane &lane = Lane::current();
  lane.workgroup.cluster.barrier.arrive(site, lane, isRelaxed);
}

SLUICE_SIM_CALL void sluiceSimWaitForCluster(Site site) {
  Lane &lane = Lane::current();
  lane.workgroup.cluster.barrier.wait(site, lane);
}

SLUICE_SIM_CALL Address sluiceSimMapToRank(Site site, Address address,
                                           uint32_t rank) {
  Workgroup &owner = Workgroup::current().cluster.getWorkgroup(site, rank);
  (void)owner.shared.locate(site, address, /*bytes=*/1, /*alignment=*/1, Read);
  return mapToRank(address, rank);
}
