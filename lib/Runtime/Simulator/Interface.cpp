//===- Interface.cpp - What the lanes of every chip call ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Workgroup.h"

#include <chrono>

using namespace sluice;
using namespace sluice::simulator;

uint32_t simulator::sluiceSimPlace(Place place, uint32_t dimension) {
  const Lane &lane = Lane::current();
  const Launch &launch = lane.workgroup.launch;
  switch (place) {
  case Place::Thread:
    return delinearize(lane.thread, launch.block)[dimension];
  case Place::Workgroup:
    return lane.workgroup.id[dimension];
  case Place::WorkgroupSize:
    return launch.block[dimension];
  case Place::Grid:
    return launch.grid[dimension];
  case Place::Lane:
    break;
  }
  return lane.index;
}

Address simulator::sluiceSimImport(void *pointer) {
  return Workgroup::current().launch.global.import(pointer);
}

Address simulator::sluiceSimDeclare(void *pointer, uint64_t bytes,
                                    Use allowed) {
  return Workgroup::current().launch.global.declare(pointer, bytes, allowed);
}

void *simulator::sluiceSimAccess(Site site, Address address, uint32_t bytes,
                                 uint32_t alignment, Use use) {
  const Lane &lane = Lane::current();
  if (!isShared(address))
    return lane.workgroup.launch.global.access(site, address, bytes, alignment,
                                               use);
  SharedMemory &shared = lane.workgroup.shared;
  return shared.access(
      site, lane, shared.locate(site, address, bytes, alignment, use), use);
}

void simulator::sluiceSimCheck(Site site, uint32_t hasFailed,
                               const char *problem) {
  if (hasFailed)
    fault(site, "%s", problem);
}

void simulator::sluiceSimFailAssertion(Site site, Address message) {
  std::string text;
  while (char next = *static_cast<char *>(
             sluiceSimAccess(site, message + std::ssize(text), 1, 1, Read)))
    text += next;
  fault(site, "fails: %s", text.c_str());
}

void simulator::sluiceSimRepeat(Site site) { Lane::current().repeat(site); }

void simulator::sluiceSimSleep(Site) { Lane::current().sleep(); }

uint64_t simulator::sluiceSimClock(Site) {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

void simulator::sluiceSimBarrier(Site site) {
  Lane &lane = Lane::current();
  lane.workgroup.barrier.arrive(site, lane);
  lane.workgroup.barrier.wait(site, lane);
}
