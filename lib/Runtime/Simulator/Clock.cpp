//===- Clock.cpp - Which accesses happen before which ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Clock.h"

#include <algorithm>

using namespace sluice::simulator;

static void advance(std::vector<Time> &times, Stamp stamp) {
  times.resize(std::max<size_t>(times.size(), stamp.agent + 1));
  times[stamp.agent] = std::max(times[stamp.agent], stamp.time);
}

static void advance(std::vector<Time> &times, const std::vector<Time> &others) {
  times.resize(std::max(times.size(), others.size()));
  for (size_t i = 0; i < others.size(); ++i)
    times[i] = std::max(times[i], others[i]);
}

void SyncPoint::release(Clock &clock) {
  for (Proxy proxy : {Generic, Async}) {
    View &view = views[proxy];
    const auto &[others, own] = clock.views[proxy];
    if (others && others != view.lastReleased) {
      advance(view.released, *others);
      view.lastReleased = others;
    }
    if (own != 0)
      advance(view.released, Stamp{clock.self, own});
  }
  ++clock.views[Generic].own;
}

void SyncPoint::release(Stamp stamp) {
  advance(views[Generic].released, stamp);
}

void SyncPoint::complete() {
  for (View &view : views) {
    if (view.released.empty())
      continue;
    view.completed = std::make_shared<std::vector<Time>>(view.released);
    view.beforeAcquire = view.lastReleased;
    view.afterAcquire = view.completed;
  }
}

void SyncPoint::acquire(Clock &clock) {
  for (Proxy proxy : {Generic, Async}) {
    View &view = views[proxy];
    Times &known = clock.views[proxy].others;
    if (!view.completed)
      continue;
    if (known != view.beforeAcquire) {
      auto joined = std::make_shared<std::vector<Time>>(*view.completed);
      if (known)
        advance(*joined, *known);
      view.beforeAcquire = known;
      view.afterAcquire = std::move(joined);
    }
    known = view.afterAcquire;
  }
}
