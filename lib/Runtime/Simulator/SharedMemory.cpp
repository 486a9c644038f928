//===- SharedMemory.cpp - A workgroup's shared memory, and the races in it ===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/SharedMemory.h"

#include "Runtime/Simulator/Workgroup.h"

#include <algorithm>

using namespace sluice::simulator;

static constexpr uint32_t kCellBytes = 16;

/// A NaN in most floating-point types.
static constexpr std::byte kPoison{0xFF};

/// Calls `visit` with each cell that `range` touches, and the bytes of it.
template <typename Visit>
static void forEachCell(SharedMemory::Range range, Visit visit) {
  uint32_t end = range.offset + range.bytes;
  for (uint32_t at = range.offset; at < end;) {
    uint32_t count = std::min(kCellBytes - at % kCellBytes, end - at);
    visit(at / kCellBytes, ((1 << count) - 1) << at % kCellBytes);
    at += count;
  }
}

/// The first of a cell's `bytes`, counted as the kernel does.
static uint32_t getFirstOffset(uint32_t cell, uint16_t bytes) {
  return cell * kCellBytes + std::countr_zero(bytes) - kSharedStart;
}

SharedMemory::SharedMemory(uint32_t end, uint32_t warpSize)
    : warpSize(warpSize), contents(end), cells(end / kCellBytes + 1) {}

void SharedMemory::reset() {
  std::ranges::fill(contents, kPoison);
  for (std::vector<Record> &cell : cells)
    cell.clear();
}

SharedMemory::Range SharedMemory::locate(Site site, Address address,
                                         uint32_t bytes, uint32_t alignment,
                                         Use use) const {
  if (!isShared(address))
    fault(site, "expects an address in shared memory");
  if (getMappedRank(address))
    fault(site, "has an address from mapa, which the simulator models only for "
                "arrivals");
  auto offset = static_cast<uint32_t>(address);
  if (offset < kSharedStart || size_t{offset} + bytes > contents.size())
    fault(site,
          "%s %u bytes out of bounds, at offset %d of shared memory, which "
          "has %zu",
          describe(use), bytes, static_cast<int32_t>(offset - kSharedStart),
          contents.size() - kSharedStart);
  if (offset & (alignment - 1))
    fault(site,
          "%s at offset %u of shared memory, which is not aligned to %u bytes",
          describe(use), offset - kSharedStart, alignment);
  return {offset, bytes};
}

void SharedMemory::checkOrder(const Clock &clock, uint32_t cell,
                              const Record &earlier,
                              const Record &record) const {
  const char *problem = nullptr;
  if (earlier.ticket != 0)
    problem = "which is still in flight: a wait is missing";
  else if (!clock.isAfter(earlier.stamp, Generic))
    problem = "and nothing orders the two: a barrier or a wait is missing";
  else if (record.proxy == Async && record.use == Read &&
           earlier.proxy == Generic && !clock.isAfter(earlier.stamp, Async))
    problem = "with no proxy fence between them";
  if (problem)
    fault(record.site,
          "%s offset %u of shared memory after the %s of %s in lane %u of "
          "warp %u%s, %s",
          describe(Use(record.use)),
          getFirstOffset(cell, earlier.bytes & record.bytes),
          earlier.use & Write ? "write" : "read", describe(earlier.site),
          earlier.lane % warpSize,
          static_cast<uint32_t>(earlier.lane % kMaxLanes) / warpSize,
          (earlier.lane ^ record.lane) < kMaxLanes ? ""
                                                   : " of the other workgroup",
          problem);
}

void SharedMemory::visit(const Clock &clock, Range range, Record record) {
  forEachCell(range, [&](uint32_t cell, uint16_t bytes) {
    record.bytes = bytes;
    uint16_t unwritten = record.use & Read ? bytes : 0;
    for (Record &earlier : cells[cell]) {
      if (!(earlier.bytes & bytes))
        continue;
      if ((earlier.use | record.use) & Write &&
          !(earlier.use & record.use & Atomic))
        checkOrder(clock, cell, earlier, record);
      if (earlier.use & Write)
        unwritten &= ~earlier.bytes;
      // One read or atomic stands for those of its whole warp, which keeps the
      // list short. That can hide a race but never invents one.
      bool isSameWarp =
          !earlier.ticket && (earlier.lane ^ record.lane) < warpSize;
      bool follows = record.use & Write && !(earlier.use & record.use & Atomic);
      if (follows ||
          (isSameWarp && (record.use & Write || !(earlier.use & Write))))
        earlier.bytes &= ~bytes;
    }
    if (unwritten)
      fault(record.site,
            "%s offset %u of shared memory, which nothing has written",
            describe(Use(record.use)), getFirstOffset(cell, unwritten));
    std::erase_if(cells[cell], [](const Record &old) { return !old.bytes; });
    cells[cell].push_back(record);
  });
}

std::byte *SharedMemory::access(Site site, const Lane &lane, Range range,
                                Use use) {
  Stamp now = lane.clock.now();
  visit(lane.clock, range,
        {site, now.agent, 0, static_cast<uint8_t>(use), Generic, now, 0});
  return at(range.offset);
}

SharedMemory::Flight SharedMemory::begin(Site site, const Lane &lane,
                                         Range range, Use use, Proxy proxy) {
  Stamp now = lane.clock.now();
  lastTicket = std::max(lastTicket + 1, 1U);
  visit(
      lane.clock, range,
      {site, now.agent, 0, static_cast<uint8_t>(use), proxy, now, lastTicket});
  if (use & Write)
    std::fill_n(at(range.offset), range.bytes, kPoison);
  return {range, lastTicket};
}

std::byte *SharedMemory::land(Flight flight, Stamp stamp) {
  forEachCell(flight.range, [&](uint32_t cell, uint16_t) {
    for (Record &record : cells[cell]) {
      if (record.ticket != flight.ticket)
        continue;
      record.ticket = 0;
      record.stamp = stamp;
    }
  });
  return at(flight.range.offset);
}
