//===- TensorCopies.cpp - The tensor memory accelerator -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tensor maps, cp.async.bulk.tensor in two dimensions, bulk groups, and the
// fence between the proxies.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/AsyncCopies.h"
#include "Runtime/Simulator/Nvidia/Mbarrier.h"
#include "Runtime/Simulator/Nvidia/Nvidia.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

using namespace sluice;
using namespace sluice::simulator;
using namespace sluice::simulator::nvidia;

static constexpr size_t kMapBytes = 128;
static constexpr size_t kMapAlignment = 64;
static constexpr uint32_t kBoxAlignment = 128;

/// Rows start, and swizzles move, in pieces of this size.
static constexpr int64_t kPieceBytes = 16;

namespace {
/// What the simulator keeps in the opaque bytes of a tensor map.
struct TensorMap {
  static constexpr uint64_t kMark = 0x70616d726f736e65;

  uint64_t mark;
  const void *data;
  int64_t elementBytes;
  int64_t rows, rowBytes;
  /// A box is swizzled by the width of its rows.
  int64_t boxRows, boxRowBytes;
};

/// A copy between a box of a matrix and shared memory.
class BoxCopy {
public:
  /// `use` is what it does to shared memory.
  BoxCopy(Site site, Lane &lane, SharedMemory &memory, Address tensorMap,
          Address box, int32_t column, int32_t row, Use use);

  uint32_t getBytes() const { return flight.range.bytes; }

  /// What lies outside the matrix is loaded as zeros, and is not stored.
  void load(Stamp stamp) const;
  void readSource(Stamp stamp);
  void writeDestination() const;

  Site site;

private:
  /// Bytes that are in the matrix, and their offset in the box.
  struct Piece {
    std::span<std::byte> global;
    uint32_t offset;
  };

  SharedMemory *shared;
  SharedMemory::Flight flight;
  std::vector<Piece> pieces;
  std::vector<std::byte> source;
};
} // namespace

static TensorMap readMap(Site site, const GlobalMemory &global,
                         Address address) {
  TensorMap map;
  std::memcpy(&map,
              global.access(site, address, kMapBytes, kMapAlignment, Read),
              sizeof(map));
  if (map.mark != TensorMap::kMark)
    fault(site, "expects a tensor map of a matrix that is not empty");
  return map;
}

BoxCopy::BoxCopy(Site site, Lane &lane, SharedMemory &memory, Address tensorMap,
                 Address box, int32_t column, int32_t row, Use use)
    : site(site), shared(&memory) {
  GlobalMemory &global = lane.workgroup.launch.global;
  TensorMap map = readMap(site, global, tensorMap);
  int64_t left = column * map.elementBytes;
  if (left % kPieceBytes != 0)
    fault(site, "starts at column %d, which is not aligned to 16 bytes",
          column);
  if (use == Read && (column < 0 || row < 0))
    fault(site, "stores at the negative position [%d, %d]", row, column);

  // The swizzle stays within whole lines, and so within the box.
  SharedMemory::Range range = shared->locate(
      site, box, map.boxRows * map.boxRowBytes, kBoxAlignment, use);
  flight = shared->begin(site, lane, range, use, Async);
  Address matrix = global.import(map.data);
  for (uint32_t at = 0; at < range.bytes; at += kPieceBytes) {
    int64_t y = row + at / map.boxRowBytes, x = left + at % map.boxRowBytes;
    if (y >= 0 && y < map.rows && x >= 0 && x < map.rowBytes)
      pieces.push_back(
          {{global.access(site, matrix + (y * map.rowBytes + x), kPieceBytes,
                          kPieceBytes, use == Read ? Write : Read),
            kPieceBytes},
           swizzle(range.offset + at, map.boxRowBytes) - range.offset});
  }
}

void BoxCopy::load(Stamp stamp) const {
  std::byte *box = shared->land(flight, stamp);
  std::fill_n(box, getBytes(), std::byte{0});
  for (auto [global, offset] : pieces)
    std::ranges::copy(global, box + offset);
}

void BoxCopy::readSource(Stamp stamp) {
  std::byte *box = shared->land(flight, stamp);
  source.assign(box, box + getBytes());
}

void BoxCopy::writeDestination() const {
  for (auto [global, offset] : pieces)
    std::copy_n(&source[offset], global.size(), global.begin());
}

namespace {
/// Each lane's stores, until they have read their box and until they are done.
struct BulkGroups : Unit {
  struct Queues {
    GroupQueue<std::shared_ptr<BoxCopy>> reading, writing;
  };

  explicit BulkGroups(Workgroup &workgroup) : ofLane(workgroup.lanes.size()) {}

  static Queues &of(Lane &lane) {
    return lane.workgroup.get<BulkGroups>().ofLane[lane.thread];
  }

  /// A store may outlive its workgroup, but the shared memory does not.
  void finish() override {
    for (auto &[reading, writing] : ofLane) {
      if (const auto *store = reading.getOldest())
        fault((*store)->site,
              "is still in flight when the workgroup ends: a wait is missing");
      writing.drain(0, [](auto &store) { store->writeDestination(); });
    }
  }

  std::vector<Queues> ofLane;
};
} // namespace

/// Like sluiceEncodeTensorMap, with the rules of cuTensorMapEncodeTiled.
SLUICE_SIM_CALL SluiceStatus sluiceSimEncodeTensorMap(
    void *opaque, void *data, int64_t elementBytes, int64_t rows,
    int64_t columns, int64_t boxRows, int64_t boxColumns) {
  std::memset(opaque, 0, kMapBytes);
  if (rows == 0 || columns == 0)
    return SLUICE_OK;
  TensorMap map{TensorMap::kMark,
                data,
                elementBytes,
                rows,
                columns * elementBytes,
                boxRows,
                boxColumns * elementBytes};
  if (rows > INT32_MAX || columns > INT32_MAX || boxRows < 1 || boxRows > 256 ||
      (reinterpret_cast<uintptr_t>(data) | map.rowBytes) % kPieceBytes != 0)
    return runtime::Call::current().record(runtime::fail(
        SLUICE_INVALID_ARGUMENT,
        "no tensor map has boxes of %" PRId64 " rows in a matrix of %" PRId64
        " rows of %" PRId64 " bytes at %p",
        boxRows, rows, map.rowBytes, data));
  std::memcpy(opaque, &map, sizeof(map));
  return SLUICE_OK;
}

static void loadBox(Site site, Workgroup &receiver, Address tensorMap,
                    Address box, int32_t column, int32_t row,
                    Address mbarrier) {
  Lane &lane = Lane::current();
  Mbarrier &barrier = Mbarrier::find(site, lane, receiver, mbarrier);
  BoxCopy copy(site, lane, receiver.shared, tensorMap, box, column, row, Write);
  uint32_t bytes = copy.getBytes();
  barrier.track({site, bytes,
                 [copy = std::move(copy)](Stamp stamp) { copy.load(stamp); }});
}

SLUICE_SIM_CALL void sluiceSimLoadBox(Site site, Address tensorMap, Address box,
                                      int32_t column, int32_t row,
                                      Address mbarrier) {
  loadBox(site, Workgroup::current(), tensorMap, box, column, row, mbarrier);
}

/// `ranks` has a bit for each workgroup that gets the box, at the same offsets.
SLUICE_SIM_CALL void sluiceSimMulticastBox(Site site, Address tensorMap,
                                           Address box, int32_t column,
                                           int32_t row, Address mbarrier,
                                           uint32_t ranks) {
  forEachBit(ranks, [&](uint32_t rank) {
    loadBox(site, Workgroup::current().cluster.getWorkgroup(site, rank),
            tensorMap, box, column, row, mbarrier);
  });
}

SLUICE_SIM_CALL void sluiceSimStoreBox(Site site, Address tensorMap,
                                       Address box, int32_t column,
                                       int32_t row) {
  Lane &lane = Lane::current();
  auto store = std::make_shared<BoxCopy>(site, lane, lane.workgroup.shared,
                                         tensorMap, box, column, row, Read);
  BulkGroups::of(lane).reading.push(store);
  BulkGroups::of(lane).writing.push(store);
}

SLUICE_SIM_CALL void sluiceSimCommitStores(Site) {
  auto &[reading, writing] = BulkGroups::of(Lane::current());
  reading.commit();
  writing.commit();
}

SLUICE_SIM_CALL void sluiceSimWaitForStores(Site, uint32_t keep,
                                            uint32_t onlyForReads) {
  Lane &lane = Lane::current();
  auto &[reading, writing] = BulkGroups::of(lane);
  reading.drain(keep,
                [&](auto &store) { store->readSource(lane.clock.now()); });
  if (!onlyForReads)
    writing.drain(keep, [](auto &store) { store->writeDestination(); });
}

SLUICE_SIM_CALL void sluiceSimFenceProxies(Site) {
  Lane::current().clock.fenceProxies();
}
