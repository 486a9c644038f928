//===- Cluster.h - Workgroups that run together ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_CLUSTER_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_CLUSTER_H

#include "Runtime/Simulator/Workgroup.h"

#include <bitset>
#include <list>
#include <map>

namespace sluice::simulator {

/// The barrier of all lanes of a cluster that have not ended.
class ClusterBarrier : public Event {
public:
  void admit(const Lane &lane);
  void excuse(const Lane &lane);
  /// Has a relaxed arrival of `lane` order what it has done so far.
  void fence(Lane &lane);
  void arrive(Site site, Lane &lane, bool isRelaxed);
  void wait(Site site, Lane &lane);

  std::string describe() const override;

private:
  void markPresent(const Lane &lane);

  /// The lanes that have not ended, and those of them that have not arrived.
  std::bitset<2 * kMaxLanes> alive, missing;
  uint32_t phase = 0;
  /// Of the lanes that have arrived, but not waited.
  std::map<Agent, uint32_t> phasesOfArrival;
  std::map<Agent, Stamp> fences;
  SyncPoint order;
};

/// One workgroup, or two that reach each other's shared memory.
class Cluster {
public:
  /// Clusters are numbered like the workgroups, with x running fastest.
  Cluster(Launch &launch, uint64_t number);

  /// Runs all lanes to their end, or throws a `Fault`.
  void run();

  /// Faults if there is none of that rank.
  Workgroup &getWorkgroup(Site site, uint32_t rank);

  /// An agent that is no lane.
  Agent createAgent() { return nextAgent++; }

  Launch &launch;
  ClusterBarrier barrier;

private:
  bool wakeSleepers();
  void checkForDeadlock();

  std::list<Workgroup> workgroups;
  Agent nextAgent;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_CLUSTER_H
