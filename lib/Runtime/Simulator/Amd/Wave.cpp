//===- Wave.cpp - What a wave has under way in the LDS --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Amd/Wave.h"
#include "Runtime/Simulator/Cluster.h"

#include <algorithm>

using namespace sluice::simulator;
using namespace sluice::simulator::amd;

namespace {
struct Waves : Unit {
  explicit Waves(Workgroup &workgroup) {
    all.reserve(workgroup.warps.size());
    for (Warp &warp : workgroup.warps)
      all.emplace_back(workgroup, warp);
  }

  std::vector<Wave> all;
};
} // namespace

Wave::Wave(Workgroup &workgroup, Warp &warp)
    : warp(warp), histories(warp.lanes.size()) {
  for (const Lane &lane : warp.lanes)
    finished.push_back({lane.clock.now().agent, 0});
  finished.push_back({workgroup.cluster.createAgent(), 0});
}

Wave &Wave::of(Lane &lane) {
  return lane.workgroup.get<Waves>().all[lane.warp.index];
}

/// On the chip, the lanes go through the program in step, and an instruction
/// counts once if any of them runs it. Here each runs alone, so the n-th runs
/// of an op by all lanes make one instruction.
void Wave::start(Site site, Lane &lane, const LaneCopy &copy,
                 uint64_t uniform) {
  History &history = histories[lane.index];
  std::deque<Instruction> &runs = startedAt[site];
  size_t run = history.counts[site]++;
  if (run == runs.size())
    runs.push_back({site, uniform});
  if (runs[run].uniform != uniform)
    fault(site, "takes one LDS address for a wave, but its lanes give several");
  runs[run].parts.push_back(copy);
  history.instructions.push_back(&runs[run]);
}

/// Keeps each lane's order. Where that leaves a choice, follows the program's
/// text, going round for loops.
void Wave::queueStarted() {
  std::vector<Instruction *> candidates;
  auto offerFirst = [&](History &history) {
    if (!history.instructions.empty() &&
        history.instructions.front()->readyParts++ == 0)
      candidates.push_back(history.instructions.front());
  };
  std::ranges::for_each(histories, offerFirst);

  for (uint64_t from = 0; !candidates.empty();) {
    Instruction *next = std::ranges::min(candidates, {}, [&](Instruction *one) {
      return std::pair(one->readyParts < one->parts.size(),
                       static_cast<uint64_t>(one->site) - from);
    });
    if (next->readyParts < next->parts.size())
      fault(next->site, "is run by the lanes of a wave in different turns of a "
                        "loop, which has no model");
    for (const LaneCopy &part : next->parts)
      queue.push(part);
    queue.commit();

    from = static_cast<uint64_t>(next->site) + 1;
    std::erase(candidates, next);
    for (History &history : histories) {
      if (history.instructions.empty() || history.instructions.front() != next)
        continue;
      history.instructions.pop_front();
      offerFirst(history);
    }
  }
  startedAt.clear();
  for (History &history : histories)
    history.counts.clear();
}

void Wave::waitForCopies(Site site, Lane &lane, uint32_t keep) {
  lane.meet(site, Party::at(site), 0, [&](auto all) {
    queueStarted();
    Stamp &stamp = finished.back();
    ++stamp.time;
    queue.drain(keep, [&](const LaneCopy &copy) {
      copy.land(lane.workgroup.shared, stamp);
    });

    // The whole wave sees the bytes, whichever lane they were copied for.
    SyncPoint order;
    order.release(stamp);
    order.complete();
    forEachBit(all.lanes,
               [&](uint32_t i) { order.acquire(warp.lanes[i].clock); });
  });
}

void Wave::waitForAccesses(Lane &lane) {
  finished[lane.index] = lane.clock.tick();
}

void Wave::signal(Site site, Lane &lane) {
  if (signalled & lane.getBit())
    fault(site, "signals the barrier again without having waited for it");
  signalled |= lane.getBit();
  lane.meet(site, Party::at(site), 0,
            [&](auto) { lane.workgroup.barrier.arrive(warp, finished); });
}

void Wave::wait(Site site, Lane &lane) {
  if (!(signalled & lane.getBit()))
    fault(site, "waits for ever, as its wave has not signalled the barrier");
  signalled &= ~lane.getBit();
  lane.workgroup.barrier.wait(site, lane);
}

SLUICE_SIM_CALL void sluiceSimWaitForLdsCopies(Site site, uint32_t keep) {
  Lane &lane = Lane::current();
  Wave::of(lane).waitForCopies(site, lane, keep);
}

SLUICE_SIM_CALL void sluiceSimWaitForLdsAccesses(Site) {
  Lane &lane = Lane::current();
  Wave::of(lane).waitForAccesses(lane);
}

SLUICE_SIM_CALL void sluiceSimSignalBarrier(Site site) {
  Lane &lane = Lane::current();
  Wave::of(lane).signal(site, lane);
}

SLUICE_SIM_CALL void sluiceSimWaitForBarrier(Site site) {
  Lane &lane = Lane::current();
  Wave::of(lane).wait(site, lane);
}
