//===- SharedMemory.h - A workgroup's shared memory, and the races in it --===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Beside its contents, each 16 bytes remember the last write of each byte and
// the reads since. An access faults if it conflicts with one of these and no
// synchronisation orders the two, whichever order the lanes happened to run in.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_SHAREDMEMORY_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_SHAREDMEMORY_H

#include "Runtime/Simulator/Clock.h"
#include "Runtime/Simulator/Interface.h"

#include <optional>

namespace sluice::simulator {

struct Lane;

inline bool isShared(Address address) {
  return static_cast<uint64_t>(address) >> 48 == kSharedWindow >> 48;
}

inline Address getSharedAddress(uint32_t offset) {
  return Address{kSharedWindow + offset};
}

/// The same place in the shared memory of a cluster's workgroup.
inline Address mapToRank(Address address, uint32_t rank) {
  return Address{static_cast<uint64_t>(address) + (uint64_t{rank + 1} << 32)};
}

/// The rank that `address` has been mapped to, if any.
inline std::optional<uint32_t> getMappedRank(Address address) {
  uint64_t rank = ((static_cast<uint64_t>(address) - kSharedWindow) >> 32) - 1;
  return rank < 2 ? std::optional<uint32_t>(rank) : std::nullopt;
}

class SharedMemory {
public:
  /// Bytes that are known to be in bounds.
  struct Range {
    uint32_t offset;
    uint32_t bytes;
  };

  /// An asynchronous access that has begun.
  struct Flight {
    Range range;
    uint32_t ticket;
  };

  /// The offsets from kSharedStart up to `end` are valid.
  SharedMemory(uint32_t end, uint32_t warpSize);

  /// Poisons the contents, and forgets all accesses.
  void reset();

  /// Checks bounds and alignment.
  Range locate(Site site, Address address, uint32_t bytes, uint32_t alignment,
               Use use) const;

  /// Checks and records an access that is over at once, and gives its bytes.
  std::byte *access(Site site, const Lane &lane, Range range, Use use);

  /// The same for an access that conflicts with any other until it lands. What
  /// it will write is poisoned meanwhile.
  Flight begin(Site site, const Lane &lane, Range range, Use use, Proxy proxy);

  /// Ends the access, for whoever comes after `stamp`, and gives its bytes.
  std::byte *land(Flight flight, Stamp stamp);

  /// The contents, unchecked.
  std::byte *at(uint32_t offset) { return &contents[offset]; }

private:
  struct Record {
    Site site;
    /// Who began the access.
    Agent lane;
    /// A bit for each of the cell's bytes.
    uint16_t bytes;
    uint8_t use;
    Proxy proxy;
    Stamp stamp;
    /// Not 0 while the access is in flight.
    uint32_t ticket;
  };

  void visit(const Clock &clock, Range range, Record record);
  void checkOrder(const Clock &clock, uint32_t cell, const Record &earlier,
                  const Record &record) const;

  uint32_t warpSize;
  uint32_t lastTicket = 0;
  std::vector<std::byte> contents;
  std::vector<std::vector<Record>> cells;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_SHAREDMEMORY_H
