//===- AsyncCopies.h - Work that lands only when it is waited for ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_ASYNCCOPIES_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_ASYNCCOPIES_H

#include "Runtime/Simulator/Workgroup.h"

namespace sluice::simulator {

/// The unfinished work of a lane or a warp, in groups that finish in order.
template <typename Work>
class GroupQueue {
public:
  /// Adds to the open group.
  void push(Work work) { items.emplace_back(committed, std::move(work)); }

  /// Closes the open group, which may be empty.
  void commit() { ++committed; }

  /// Finishes all closed groups but the latest `keep`.
  template <typename Finish>
  void drain(uint64_t keep, Finish finish) {
    auto end = items.begin();
    for (; end != items.end() && end->first + keep < committed; ++end)
      finish(end->second);
    items.erase(items.begin(), end);
  }

  /// Null if nothing is unfinished.
  const Work *getOldest() const {
    return items.empty() ? nullptr : &items.front().second;
  }

private:
  uint64_t committed = 0;
  std::vector<std::pair<uint64_t, Work>> items;
};

/// One lane's copy from global to shared memory.
class LaneCopy {
public:
  /// Begins to write `bytes` at `to`: `sourceBytes` from `from`, then zeros.
  /// `from` is not looked at if nothing comes from it.
  LaneCopy(Site site, Lane &lane, Address to, Address from, uint32_t bytes,
           uint32_t sourceBytes, uint32_t alignment);

  /// Writes the bytes, for whoever comes after `stamp`.
  void land(SharedMemory &shared, Stamp stamp) const;

private:
  SharedMemory::Flight flight;
  std::span<const std::byte> source;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_ASYNCCOPIES_H
