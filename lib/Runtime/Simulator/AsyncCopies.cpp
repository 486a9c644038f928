//===- AsyncCopies.cpp - Work that lands only when it is waited for -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/AsyncCopies.h"

#include <algorithm>

using namespace sluice::simulator;

LaneCopy::LaneCopy(Site site, Lane &lane, Address to, Address from,
                   uint32_t bytes, uint32_t sourceBytes, uint32_t alignment) {
  GlobalMemory &global = lane.workgroup.launch.global;
  SharedMemory &shared = lane.workgroup.shared;
  if (sourceBytes > bytes)
    fault(site, "has a source of %u bytes for a copy of %u", sourceBytes,
          bytes);
  if (sourceBytes != 0)
    source = {global.access(site, from, sourceBytes, alignment, Read),
              sourceBytes};
  flight =
      shared.begin(site, lane, shared.locate(site, to, bytes, alignment, Write),
                   Write, Generic);
}

void LaneCopy::land(SharedMemory &shared, Stamp stamp) const {
  std::byte *to = shared.land(flight, stamp);
  std::fill(std::ranges::copy(source, to).out, to + flight.range.bytes,
            std::byte{0});
}
