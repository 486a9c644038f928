//===- Workgroup.h - Lanes, warps and the order in which they run ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each lane is a fiber, and runs until it has to wait. An instruction's model
// is a function that the lane calls. It builds on three things:
//
//   Lane::meet       for what the lanes of a warp do together;
//   Lane::waitFor    for what depends on other warps;
//   Workgroup::get   for state of its own, such as a queue of copies.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_WORKGROUP_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_WORKGROUP_H

#include "Runtime/Simulator/Fault.h"
#include "Runtime/Simulator/Launch.h"
#include "Runtime/Simulator/Stacks.h"

#include <bit>
#include <boost/context/fiber.hpp>
#include <optional>

namespace sluice::simulator {

class Cluster;

/// A bit for each lane of a warp, which has 32 or 64.
using LaneMask = uint64_t;

template <typename Visit>
void forEachBit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1)
    visit(static_cast<uint32_t>(std::countr_zero(bits)));
}

/// Something that lanes wait for.
class Event {
public:
  virtual ~Event() = default;
  /// Continues "waits for", in the report of a deadlock.
  virtual std::string describe() const = 0;
  /// Has the waiting lanes look again.
  void notify();

private:
  friend struct Lane;
  std::vector<Lane *> waiting;
};

/// Which lanes do an instruction together.
struct Party {
  /// Those of `members` that have not ended, at this very instruction.
  static Party at(Site site, LaneMask members = ~LaneMask{0}) {
    return {static_cast<uint64_t>(site), members};
  }
  /// The same, at any instruction that passes this `kind`.
  static Party of(const void *kind, LaneMask members) {
    return {reinterpret_cast<uintptr_t>(kind) | uint64_t{1} << 63, members};
  }
  bool operator==(const Party &) const = default;

  uint64_t key;
  LaneMask members;
};

struct Warp {
  /// Orders the accesses of `members` so far before their later ones.
  void synchronize(LaneMask members);

  uint32_t index;
  std::span<Lane> lanes;
  /// The lanes that have not ended, that can run, that wait in `meet`, and that
  /// sleep.
  LaneMask alive = 0, ready = 0, meeting = 0, asleep = 0;
};

/// What each lane of a party passed to `meet`.
template <typename Operands>
struct Gathered {
  Operands &operator[](uint32_t lane) const;

  Warp &warp;
  LaneMask lanes;
};

struct Lane {
  Lane(Workgroup &workgroup, Warp &warp, uint32_t thread, uint32_t index,
       Agent agent)
      : workgroup(workgroup), warp(warp), thread(thread), index(index),
        clock(agent) {}

  static Lane &current();

  LaneMask getBit() const { return LaneMask{1} << index; }

  /// Waits for `party`. One of its lanes then calls `perform` with a `Gathered`
  /// of all their operands, before any goes on. This orders no access.
  template <typename Operands, typename Perform>
  void meet(Site at, Party party, Operands &&own, Perform perform) {
    if (LaneMask lanes = gather(at, party, &own))
      perform(Gathered<std::remove_reference_t<Operands>>{warp, lanes});
  }

  /// The same, for an instruction that needs every lane of a full warp.
  template <typename Operands, typename Perform>
  void meetWholeWarp(Site at, Operands &&own, Perform perform) {
    meet(at, Party::at(at), own, [&](auto all) {
      checkWholeWarp(at, all.lanes);
      perform(all);
    });
  }

  struct Votes {
    LaneMask voters, ayes;
  };
  /// Meets a party, and gives those of its lanes that agree.
  Votes vote(Site at, Party joined, bool agrees);

  /// Lets other lanes run until `event` is notified.
  void waitFor(Site at, Event &event);

  /// Counts a turn of a loop, so that one that spins neither starves the other
  /// lanes nor runs for ever.
  void repeat(Site at);

  /// Lets all other lanes run until they wait or sleep too, and then the
  /// host's other threads.
  void sleep();

  Workgroup &workgroup;
  Warp &warp;
  /// Its number in the workgroup, and in the warp.
  uint32_t thread, index;
  Clock clock;

  /// Where it last waited, and for what. No event means its party.
  Site site{};
  const Event *awaited = nullptr;

private:
  friend class Workgroup;
  template <typename>
  friend struct Gathered;

  /// Gives the party's lanes to the last of them, and 0 to the others.
  LaneMask gather(Site at, Party joined, void *own);
  void checkWholeWarp(Site at, LaneMask present) const;
  void suspend();

  Party party{};
  void *operands = nullptr;
  uint32_t turns = 0;
  /// The lane while it is suspended, and the scheduler while the lane runs.
  boost::context::fiber fiber;
};

template <typename Operands>
Operands &Gathered<Operands>::operator[](uint32_t lane) const {
  return *static_cast<Operands *>(warp.lanes[lane].operands);
}

/// The barrier of all warps that have not ended.
class Barrier : public Event {
public:
  explicit Barrier(Workgroup &workgroup) : workgroup(workgroup) {}

  /// Each waits for the lanes of the caller's warp first.
  void arrive(Site site, Lane &lane);
  void wait(Site site, Lane &lane);

  /// Arrives for a whole warp, and orders only what is `finished`.
  void arrive(const Warp &warp, std::span<const Stamp> finished);

  /// Ends the phase if no warp is missing.
  void update();

  std::string describe() const override;

private:
  uint64_t getMissingWarps() const;

  Workgroup &workgroup;
  /// A bit for each warp.
  uint64_t arrived = 0;
  SyncPoint order;
};

/// The state of a family of instructions, in one workgroup.
class Unit {
public:
  virtual ~Unit() = default;
  /// Called once all lanes have ended.
  virtual void finish() {}
};

class Workgroup {
public:
  Workgroup(Cluster &cluster, uint32_t rank, Size3 id);
  Workgroup(const Workgroup &) = delete;
  Workgroup &operator=(const Workgroup &) = delete;
  ~Workgroup();

  static Workgroup &current();

  /// Makes this the workgroup that faults are reported for.
  void enter();

  /// Runs a warp's lanes for a while, or throws a `Fault`.
  void runWarp(Warp &warp);

  /// Returns whether any lane was asleep.
  bool wakeSleepers();

  /// Checks what the units have left undone.
  void finish();

  /// "workgroup (1, 0, 0)".
  std::string describe() const;

  /// The workgroup's `T`, a `Unit`, which is made from it on first use.
  template <typename T>
  T &get() {
    static char kind;
    for (auto &[key, unit] : units)
      if (key == &kind)
        return static_cast<T &>(*unit);
    return static_cast<T &>(
        *units.emplace_back(&kind, std::make_unique<T>(*this)).second);
  }

  Cluster &cluster;
  Launch &launch;
  SharedMemory &shared;
  const Size3 id;
  /// Before the lanes, as their fibers end on these.
  Stacks stacks;
  std::vector<Warp> warps;
  std::vector<Lane> lanes;
  Barrier barrier{*this};

private:
  friend struct Lane;

  void start(Lane &lane);
  void checkTime(Site site);

  std::vector<std::pair<const void *, std::unique_ptr<Unit>>> units;
  Lane *running = nullptr;
  std::exception_ptr failure;
  /// The thread's processor time, when a loop first took long.
  std::optional<double> startSeconds;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_WORKGROUP_H
