//===- Wave.h - What a wave has under way in the LDS ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// AMD's barrier waits for no memory operation. It orders only what a wave has
// seen finish, and a wave sees that through its counters:
//
//   loads and stores   `lgkmcnt` or `dscnt`
//   copies             `vmcnt` or `asynccnt`
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_AMD_WAVE_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_AMD_WAVE_H

#include "Runtime/Simulator/AsyncCopies.h"

#include <deque>
#include <map>

namespace sluice::simulator::amd {

class Wave {
public:
  Wave(Workgroup &workgroup, Warp &warp);

  static Wave &of(Lane &lane);

  /// Adds the lane's part of an instruction that copies to the LDS. `uniform`
  /// is what that has only one of, for all its lanes.
  void start(Site site, Lane &lane, const LaneCopy &copy, uint64_t uniform);

  /// Finishes the wave's copies, all but its latest `keep` instructions.
  void waitForCopies(Site site, Lane &lane, uint32_t keep);

  /// Finishes the lane's loads and stores.
  void waitForAccesses(Lane &lane);

  /// The two halves of the workgroup's barrier.
  void signal(Site site, Lane &lane);
  void wait(Site site, Lane &lane);

private:
  struct Instruction {
    Site site;
    uint64_t uniform;
    std::vector<LaneCopy> parts = {};
    /// How many of its lanes have nothing left to queue before it.
    size_t readyParts = 0;
  };

  void queueStarted();

  Warp &warp;
  /// Since the last wait: each op's instructions, and each lane's in its order.
  std::map<Site, std::deque<Instruction>> startedAt;
  struct History {
    std::map<Site, size_t> counts;
    std::deque<Instruction *> instructions;
  };
  std::vector<History> histories;
  /// A group for each instruction.
  GroupQueue<LaneCopy> queue;
  /// The last access of each lane that has finished, and then the last copy.
  std::vector<Stamp> finished;
  LaneMask signalled = 0;
};

} // namespace sluice::simulator::amd

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_AMD_WAVE_H
