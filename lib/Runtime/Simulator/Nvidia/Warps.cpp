//===- Warps.cpp - shfl.sync, bar.warp.sync, elect.sync and setmaxnreg ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Nvidia/Nvidia.h"
#include "Runtime/Simulator/Workgroup.h"

#include <algorithm>

using namespace sluice::simulator;
using namespace sluice::simulator::nvidia;

/// The lane that a shuffle reads, if it is in range.
static std::optional<uint32_t> findSource(ShuffleMode mode, int32_t lane,
                                          uint32_t b, uint32_t c) {
  int32_t operand = b & 31, clamp = c & 31, segment = c >> 8 & 31;
  int32_t first = lane & segment, limit = first | (clamp & ~segment);
  int32_t source = mode == ShuffleMode::Up     ? lane - operand
                   : mode == ShuffleMode::Down ? lane + operand
                   : mode == ShuffleMode::Butterfly
                       ? lane ^ operand
                       : first | (operand & ~segment);
  if (mode == ShuffleMode::Up ? source < limit : source > limit)
    return std::nullopt;
  return source;
}

/// Gives the value, and in bit 32 whether its lane was in range.
SLUICE_SIM_CALL uint64_t sluiceSimShuffle(Site site, ShuffleMode mode,
                                          uint32_t members, uint32_t value,
                                          uint32_t b, uint32_t c) {
  // Shuffles of one mode match each other, wherever they are.
  static std::array<char, 4> kinds;
  Lane &lane = Lane::current();
  std::optional<uint32_t> source = findSource(mode, lane.index, b, c);
  struct {
    uint32_t value, source, result;
  } own{value, source.value_or(lane.index), 0};
  lane.meet(site, Party::of(&kinds[static_cast<size_t>(mode)], members), own,
            [](auto all) {
              // What comes from a lane that takes no part is undefined.
              forEachBit(all.lanes, [&](uint32_t i) {
                uint32_t from = all[i].source;
                all[i].result = all.lanes >> from & 1 ? all[from].value : ~0U;
              });
            });
  return uint64_t{source.has_value()} << 32 | own.result;
}

SLUICE_SIM_CALL uint32_t sluiceSimVote(Site site, VoteMode mode,
                                       uint32_t members, uint32_t agrees) {
  // Like shuffles, votes of one mode match each other.
  static std::array<char, 4> kinds;
  auto [voters, ayes] = Lane::current().vote(
      site, Party::of(&kinds[static_cast<size_t>(mode)], members), agrees);
  switch (mode) {
  case VoteMode::Any:
    return ayes != 0;
  case VoteMode::All:
    return ayes == voters;
  case VoteMode::Uniform:
    return ayes == 0 || ayes == voters;
  case VoteMode::Ballot:
    break;
  }
  return ayes;
}

/// `prmt` in its default mode. Each of four nibbles picks one of eight bytes,
/// or with its top bit that byte's sign.
SLUICE_SIM_CALL uint32_t sluiceSimPermuteBytes(uint32_t low, uint32_t high,
                                               uint32_t nibbles) {
  uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (uint32_t i = 0; i < 4; ++i, nibbles >>= 4) {
    uint32_t byte = bytes >> (nibbles & 7) * 8 & 0xFF;
    result |= (nibbles & 8 ? (byte >> 7) * 0xFF : byte) << i * 8;
  }
  return result;
}

SLUICE_SIM_CALL void sluiceSimSyncWarp(Site site, uint32_t members) {
  static char kind;
  Lane::current().meet(site, Party::of(&kind, members), 0,
                       [](auto all) { all.warp.synchronize(all.lanes); });
}

/// The leader may be any of the members, but is the same each time.
SLUICE_SIM_CALL uint32_t sluiceSimElect(Site site, uint32_t members) {
  static char kind;
  Lane &lane = Lane::current();
  bool isLeader = false;
  lane.meet(site, Party::of(&kind, members), isLeader, [&](auto all) {
    LaneMask rest = all.lanes;
    for (uint64_t skipped = lane.workgroup.launch.seed % std::popcount(rest);
         skipped != 0; --skipped)
      rest &= rest - 1;
    all[std::countr_zero(rest)] = true;
  });
  return isLeader;
}

namespace {
/// The registers that warps have given up, counted for one lane of each.
struct RegisterPool : Unit, Event {
  /// A kernel that moves registers starts with as many as its size allows.
  explicit RegisterPool(Workgroup &workgroup)
      : owned(workgroup.warps.size(),
              std::min<uint32_t>(
                  65536 / kWarpLanes / workgroup.warps.size() / 8 * 8, 256)) {}

  std::string describe() const override {
    return print("registers, of which %u are free", spare);
  }

  std::vector<uint32_t> owned;
  uint32_t spare = 0;
};
} // namespace

SLUICE_SIM_CALL void sluiceSimSetRegisters(Site site, uint32_t count,
                                           uint32_t increases) {
  Lane &lane = Lane::current();
  auto &pool = lane.workgroup.get<RegisterPool>();
  uint32_t &owned = pool.owned[lane.warp.index];
  lane.meetWholeWarp(site, 0, [&](auto) {
    if (increases ? count < owned : count > owned)
      fault(site, "cannot %s a lane's registers from %u to %u",
            increases ? "increase" : "decrease", owned, count);
  });
  while (pool.spare + owned < count)
    lane.waitFor(site, pool);
  if (owned != count) {
    pool.spare += owned - count;
    owned = count;
    pool.notify();
  }
}
