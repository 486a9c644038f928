//===- Copies.cpp - Loads that go straight to the LDS ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Buffers follow chapter 9 of the CDNA4 ISA guide.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Amd/Wave.h"

#include <algorithm>

using namespace sluice::simulator;
using namespace sluice::simulator::amd;

static constexpr uint32_t kDwordBytes = 4;

namespace {
struct RawBuffer {
  bool operator==(const RawBuffer &) const = default;

  Address base;
  uint32_t bytes;
  bool isBound;
};

/// A kernel holds a descriptor as its number here, from 1.
struct Descriptors : Unit {
  explicit Descriptors(Workgroup &) {}

  std::vector<RawBuffer> all;
};
} // namespace

/// `stride` and `flags` are bits 63:48 and 127:96 of the descriptor.
SLUICE_SIM_CALL Address sluiceSimDescribeBuffer(Site site, Address base,
                                                uint32_t stride,
                                                uint32_t records,
                                                uint32_t flags) {
  constexpr uint32_t kDataFormat = 15 << 15, kAddsLane = 1 << 23,
                     kType = 3U << 30;
  if (stride != 0 || flags & (kAddsLane | kType))
    fault(site, "describes other than a raw buffer, which has no model");
  RawBuffer buffer{base, records, (flags & kDataFormat) != 0};
  std::vector<RawBuffer> &all = Workgroup::current().get<Descriptors>().all;
  if (auto found = std::find(all.rbegin(), all.rend(), buffer);
      found != all.rend())
    return Address(all.rend() - found);
  all.push_back(buffer);
  return Address{all.size()};
}

/// How many of `bytes` at `offset` are in range. Each dword is checked alone.
static uint32_t countInRange(Site site, const RawBuffer &buffer,
                             uint32_t offset, uint32_t scalarOffset,
                             uint32_t bytes) {
  uint32_t count = 0;
  for (; count < bytes && uint64_t{offset} + count < buffer.bytes;
       count += kDwordBytes) {
    // The guide has this in range, and AMD's emulator of gfx950 does not.
    if (uint64_t{offset} + scalarOffset + count + kDwordBytes > buffer.bytes)
      fault(site,
            "reads a dword that ends beyond its buffer of %u bytes, though its "
            "lane's offset is within",
            buffer.bytes);
  }
  return count;
}

/// `buffer_load_dword ... lds`. The lanes' pieces lie end to end from `lds`.
SLUICE_SIM_CALL void sluiceSimCopyFromBuffer(Site site, Address descriptor,
                                             Address lds, uint32_t bytes,
                                             uint32_t laneOffset,
                                             uint32_t scalarOffset,
                                             uint32_t offset) {
  Lane &lane = Lane::current();
  const std::vector<RawBuffer> &all = lane.workgroup.get<Descriptors>().all;
  uint64_t index = static_cast<uint64_t>(descriptor) - 1;
  if (index >= all.size())
    fault(site, "expects a descriptor from 'rocdl.make.buffer.rsrc'");
  const RawBuffer &buffer = all[index];

  uint32_t inBuffer = laneOffset + offset;
  uint32_t sourceBytes =
      buffer.isBound ? countInRange(site, buffer, inBuffer, scalarOffset, bytes)
                     : 0;
  // The chip ignores the low two bits of an address, which no kernel means.
  LaneCopy copy(site, lane, lds + offset + lane.index * bytes,
                buffer.base + scalarOffset + inBuffer, bytes, sourceBytes,
                /*alignment=*/kDwordBytes);
  Wave::of(lane).start(site, lane, copy, static_cast<uint64_t>(lds));
}

/// `global_load_async_to_lds`, in which each lane has both addresses.
SLUICE_SIM_CALL void sluiceSimCopyToLds(Site site, Address from, Address to,
                                        uint32_t offset, uint32_t bytes) {
  Lane &lane = Lane::current();
  LaneCopy copy(site, lane, to + offset, from + offset, bytes, bytes,
                /*alignment=*/bytes);
  Wave::of(lane).start(site, lane, copy, /*uniform=*/0);
}
