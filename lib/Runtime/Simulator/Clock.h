//===- Clock.h - Which accesses happen before which -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are vector clocks. Each agent counts its own time, and stamps its
// accesses with it. A lane knows, for each agent, the time up to which that
// agent's accesses are ordered before its own. Lanes that synchronise together
// know the same, and share one copy of it.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_CLOCK_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_CLOCK_H

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace sluice::simulator {

/// The most that a workgroup has.
inline constexpr int64_t kMaxLanes = 1024;

/// A lane, or a unit that completes copies. The lanes of a cluster's second
/// workgroup count from kMaxLanes.
using Agent = uint16_t;
using Time = uint32_t;

struct Stamp {
  Agent agent;
  Time time;
};

/// The way to shared memory. NVIDIA's copy and matrix units have their own, and
/// see a lane's store only after a fence.
enum Proxy : uint8_t { Generic, Async };

/// A time for each agent. Null, and any entry past the end, is 0.
using Times = std::shared_ptr<const std::vector<Time>>;

class Clock {
public:
  explicit Clock(Agent self) : self(self) {}

  Stamp now() const { return {self, views[Generic].own}; }

  /// Gives `now`, and makes all later accesses come after it.
  Stamp tick() { return {self, views[Generic].own++}; }

  /// Whether an access of this lane through `proxy` comes after `stamp`.
  bool isAfter(Stamp stamp, Proxy proxy) const {
    const View &view = views[proxy];
    if (stamp.agent == self && stamp.time <= view.own)
      return true;
    return view.others && stamp.agent < view.others->size() &&
           stamp.time <= (*view.others)[stamp.agent];
  }

  /// Shows the async proxy all that this lane knows to have happened.
  void fenceProxies() {
    views[Async] = views[Generic];
    ++views[Generic].own;
  }

private:
  friend class SyncPoint;

  struct View {
    Times others;
    Time own;
  };

  Agent self;
  std::array<View, 2> views = {View{nullptr, 1}, View{nullptr, 0}};
};

/// Orders what came before each `release` ahead of what comes after each
/// `acquire`, provided that a `complete` lies between the two.
class SyncPoint {
public:
  void release(Clock &clock);
  void release(Stamp stamp);
  void complete();
  void acquire(Clock &clock);

private:
  struct View {
    std::vector<Time> released;
    Times completed;
    /// The last arguments and results, which most lanes repeat.
    Times lastReleased, beforeAcquire, afterAcquire;
  };

  std::array<View, 2> views;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_CLOCK_H
