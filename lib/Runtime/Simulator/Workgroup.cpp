//===- Workgroup.cpp - Lanes, warps and the order in which they run -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Workgroup.h"

#include "Runtime/Simulator/Cluster.h"

#include <cinttypes>
#include <ctime>
#include <utility>

using namespace sluice::simulator;
namespace context = boost::context;

/// A warp keeps the processor for up to 2^(this - 1) turns of its lanes.
static constexpr uint64_t kLogMostTurns = 16;

/// The turns of loops after which a lane lets others run.
static constexpr uint32_t kTurnsPerPause = 1024;

static thread_local Workgroup *currentWorkgroup;

//===----------------------------------------------------------------------===//
// Lanes and warps
//===----------------------------------------------------------------------===//

void Event::notify() {
  for (Lane *lane : waiting)
    lane->warp.ready |= lane->getBit();
  waiting.clear();
}

void Warp::synchronize(LaneMask members) {
  SyncPoint order;
  forEachBit(members, [&](uint32_t i) { order.release(lanes[i].clock); });
  order.complete();
  forEachBit(members, [&](uint32_t i) { order.acquire(lanes[i].clock); });
}

Lane &Lane::current() { return *currentWorkgroup->running; }

void Lane::suspend() { fiber = std::move(fiber).resume(); }

LaneMask Lane::gather(Site at, Party joined, void *own) {
  if (!(joined.members & getBit()))
    fault(at, "is run by a lane that is not in its mask, %#" PRIx64,
          joined.members);
  site = at;
  awaited = nullptr;
  party = joined;
  operands = own;
  // A lane also wakes when another ends, which may complete its party.
  for (warp.meeting |= getBit(); warp.meeting & getBit(); suspend()) {
    LaneMask members = party.members & warp.alive;
    bool isComplete = (members & ~warp.meeting) == 0;
    if (isComplete)
      forEachBit(members, [&](uint32_t i) {
        isComplete &= warp.lanes[i].party == party;
      });
    if (isComplete) {
      warp.meeting &= ~members;
      warp.ready |= members;
      return members;
    }
    warp.ready &= ~getBit();
  }
  return 0;
}

void Lane::checkWholeWarp(Site at, LaneMask present) const {
  LaneMask all = ~LaneMask{0} >> (64 - workgroup.launch.kernel.warpSize);
  if (present != all)
    fault(at, "needs a whole warp, but runs without %s",
          describeSet("lane", all & ~present).c_str());
}

Lane::Votes Lane::vote(Site at, Party joined, bool agrees) {
  Votes own{0, agrees ? getBit() : 0};
  meet(at, joined, own, [](auto all) {
    Votes votes{all.lanes, 0};
    forEachBit(all.lanes, [&](uint32_t i) { votes.ayes |= all[i].ayes; });
    forEachBit(all.lanes, [&](uint32_t i) { all[i] = votes; });
  });
  return own;
}

void Lane::waitFor(Site at, Event &event) {
  site = at;
  awaited = &event;
  event.waiting.push_back(this);
  warp.ready &= ~getBit();
  suspend();
}

void Lane::repeat(Site at) {
  if (++turns % kTurnsPerPause != 0)
    return;
  workgroup.checkTime(at);
  suspend();
}

void Lane::sleep() {
  warp.asleep |= getBit();
  warp.ready &= ~getBit();
  suspend();
}

//===----------------------------------------------------------------------===//
// The barrier
//===----------------------------------------------------------------------===//

uint64_t Barrier::getMissingWarps() const {
  uint64_t alive = 0;
  for (const Warp &warp : workgroup.warps)
    alive |= uint64_t{warp.alive != 0} << warp.index;
  return alive & ~arrived;
}

void Barrier::update() {
  if (arrived == 0 || getMissingWarps() != 0)
    return;
  arrived = 0;
  order.complete();
  notify();
}

void Barrier::arrive(Site site, Lane &lane) {
  lane.meet(site, Party::at(site), 0, [&](auto all) {
    if (arrived >> lane.warp.index & 1)
      fault(site, "arrives twice in one phase of the workgroup's barrier");
    forEachBit(all.lanes,
               [&](uint32_t i) { order.release(lane.warp.lanes[i].clock); });
    arrive(lane.warp, {});
  });
}

void Barrier::arrive(const Warp &warp, std::span<const Stamp> finished) {
  for (Stamp stamp : finished)
    order.release(stamp);
  arrived |= uint64_t{1} << warp.index;
  update();
}

void Barrier::wait(Site site, Lane &lane) {
  // The warp cannot arrive again before all its lanes have passed this point.
  while (arrived >> lane.warp.index & 1)
    lane.waitFor(site, *this);
  order.acquire(lane.clock);
}

std::string Barrier::describe() const {
  return describeSet("warp", getMissingWarps());
}

//===----------------------------------------------------------------------===//
// The scheduler
//===----------------------------------------------------------------------===//

Workgroup::Workgroup(Cluster &cluster, uint32_t rank, Size3 id)
    : cluster(cluster), launch(cluster.launch), shared(launch.shared[rank]),
      id(id) {
  uint32_t count = launch.block[0] * launch.block[1] * launch.block[2];
  auto warpSize = static_cast<uint32_t>(launch.kernel.warpSize);
  warps.resize((count + warpSize - 1) / warpSize);
  lanes.reserve(count);
  for (uint32_t thread = 0; thread < count; ++thread) {
    Warp &warp = warps[thread / warpSize];
    Lane &lane = lanes.emplace_back(*this, warp, thread, thread % warpSize,
                                    rank * kMaxLanes + thread);
    warp.index = thread / warpSize;
    warp.lanes = {&lane - lane.index, lane.index + 1};
    warp.ready = warp.alive |= lane.getBit();
  }
  shared.reset();
}

Workgroup::~Workgroup() { currentWorkgroup = nullptr; }

Workgroup &Workgroup::current() { return *currentWorkgroup; }

void Workgroup::enter() { currentWorkgroup = this; }

void Workgroup::start(Lane &lane) {
  auto body = [this, &lane](context::fiber &&scheduler) {
    lane.fiber = std::move(scheduler);
    try {
      launch.kernel.run(launch.parameters);
    } catch (Fault &found) {
      found.message +=
          print("\n  in lane %u of warp %u", lane.index, lane.warp.index);
      failure = std::current_exception();
    } catch (const std::bad_alloc &) {
      failure = std::current_exception();
    }
    Warp &warp = lane.warp;
    warp.alive &= ~lane.getBit();
    warp.ready = (warp.ready | warp.meeting) & warp.alive;
    if (warp.alive == 0)
      barrier.update();
    cluster.barrier.excuse(lane);
    return std::move(lane.fiber);
  };
  lane.fiber =
      context::fiber(std::allocator_arg, stacks.lend(lane.thread), body);
}

void Workgroup::runWarp(Warp &warp) {
  enter();
  uint64_t turns = uint64_t{1} << launch.random() % kLogMostTurns;
  for (; turns != 0 && warp.ready != 0; --turns) {
    auto from =
        static_cast<int>(launch.random() & (launch.kernel.warpSize - 1));
    running =
        &warp.lanes[(from + std::countr_zero(std::rotr(warp.ready, from))) %
                    64];
    if (!running->fiber)
      start(*running);
    running->suspend();
    if (failure)
      std::rethrow_exception(failure);
  }
}

bool Workgroup::wakeSleepers() {
  bool wakes = false;
  for (Warp &warp : warps) {
    wakes |= warp.asleep != 0;
    warp.ready |= std::exchange(warp.asleep, 0);
  }
  return wakes;
}

void Workgroup::finish() {
  enter();
  for (auto &[kind, unit] : units)
    unit->finish();
}

std::string Workgroup::describe() const {
  return print("workgroup (%u, %u, %u)", id[0], id[1], id[2]);
}

void Workgroup::checkTime(Site site) {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  double seconds = static_cast<double>(time.tv_sec) +
                   static_cast<double>(time.tv_nsec) * 1e-9;
  if (!startSeconds)
    startSeconds = seconds;
  if (seconds - *startSeconds >= static_cast<double>(launch.seconds))
    fault(site,
          "still repeats a loop after %" PRIu64 " s, the limit that "
          "SLUICE_SIM_SECONDS sets for a workgroup",
          launch.seconds);
}
