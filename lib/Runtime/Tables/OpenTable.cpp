//===- OpenTable.cpp - A library's table, while a host has it open --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/OpenTable.h"

#include <algorithm>

using namespace sluice::runtime;

/// An older batch that no call has taken over is let go.
static constexpr size_t kMostAnnounced = 4;

OpenTables &OpenTables::get() {
  static auto *all = new OpenTables;
  return *all;
}

SluiceTable *OpenTables::find(const SluiceTableInfo &info) {
  std::scoped_lock lock(mutex);
  return byInfo[&info];
}

bool OpenTables::replace(const SluiceTableInfo &info, SluiceTable *expected,
                         SluiceTable *table) {
  std::scoped_lock lock(mutex);
  SluiceTable *&entry = byInfo[&info];
  return entry == expected && (entry = table, true);
}

std::map<const Program *, std::vector<SluiceTable *>>
OpenTables::groupByProgram() {
  std::scoped_lock lock(mutex);
  std::map<const Program *, std::vector<SluiceTable *>> groups;
  for (auto [info, table] : byInfo)
    if (table)
      groups[&table->program].push_back(table);
  return groups;
}

SluiceTable::SluiceTable(Program &program, const SluiceTableInfo &info,
                         const SluiceTableOptions &options)
    : program(program), info(info), options(options),
      cacheRows(std::min(options.cacheRows ? options.cacheRows : info.cacheRows,
                         info.rows)) {}

SluiceStatus SluiceTable::lock(std::unique_lock<std::mutex> &held) {
  if (!isOwn())
    return fail(
        SLUICE_INVALID_ARGUMENT,
        "a table cannot be used after a fork; close it, and open a copy");
  held = std::unique_lock(mutex);
  return SLUICE_OK;
}

SluiceStatus SluiceTable::open(const char *folder) {
  SLUICE_TRY(space.open(program));
  TableShape shape{info.rows, info.width, info.type};
  auto directory = std::make_unique<Directory>(cacheRows);
  auto memory =
      std::make_unique<Cache>(space, *program.tableCode, shape, *directory);
  cache = memory.get();
  table =
      std::make_unique<Table>(shape, std::move(directory), std::move(memory));
  return table->open(folder, options.isCopy);
}

SluiceStatus SluiceTable::readIndices(const void *indices, int64_t count,
                                      int64_t indexBytes, void *stream,
                                      std::vector<int64_t> &wide) const {
  if (indexBytes == sizeof(int64_t)) {
    wide.resize(count);
    return space.read(wide.data(), indices, count * indexBytes, stream);
  }
  std::vector<int32_t> narrow(count);
  SLUICE_TRY(space.read(narrow.data(), indices, count * indexBytes, stream));
  wide.assign(narrow.begin(), narrow.end());
  return SLUICE_OK;
}

SluiceStatus SluiceTable::launch(std::vector<int64_t> indices,
                                 Flight *&flight) {
  // Each index may miss. A cache of the whole table has no conflicts.
  int64_t most = cacheRows == info.rows
                     ? 0
                     : std::min(heldIndices + std::ssize(indices), info.rows);
  if (!cache->hasScratch(most))
    SLUICE_TRY(table->tryToRun([&] { return cache->reserveScratch(most); }));

  auto spare = std::ranges::find_if(
      flights, [](const Flight &other) { return other.isFree.load(); });
  flight = spare == flights.end() ? &flights.emplace_back() : &*spare;
  flight->isFree = flight->isChanged = false;
  flight->indices = std::move(indices);
  heldIndices += std::ssize(flight->indices);
  flight->prefetch = table->prefetch(
      flight->indices, [this, own = flight](const Batch &batch) {
        return cache->lookUp(own->indices, batch, own->lists);
      });
  return SLUICE_OK;
}

SluiceStatus SluiceTable::start(const void *indices, int64_t count,
                                int64_t indexBytes, void *stream,
                                Flight *&flight) {
  std::vector<int64_t> wide;
  SLUICE_TRY(readIndices(indices, count, indexBytes, stream, wide));
  auto same = std::ranges::find(announced, wide, &Flight::indices);
  if (same == announced.end())
    return launch(std::move(wide), flight);
  flight = *same;
  announced.erase(same);
  return SLUICE_OK;
}

SluiceStatus SluiceTable::announce(const void *indices, int64_t count,
                                   int64_t indexBytes, void *stream) {
  std::vector<int64_t> wide;
  SLUICE_TRY(readIndices(indices, count, indexBytes, stream, wide));
  if (announced.size() == kMostAnnounced) {
    release(*announced.front(), stream);
    announced.pop_front();
  }
  Flight *flight = nullptr;
  SLUICE_TRY(launch(std::move(wide), flight));
  announced.push_back(flight);
  return SLUICE_OK;
}

SluiceStatus SluiceTable::use(Flight &flight, BatchUse use, BatchView &view) {
  SLUICE_TRY(Table::await(flight.prefetch));
  int64_t count = std::ssize(flight.indices),
          rows = std::ssize(flight.prefetch.batch->rows);
  if (use == BatchUse::ChangeWithGradients)
    SLUICE_TRY(space.reserve(flight.gradients,
                             (rows * info.width + 1) * sizeof(float)));
  flight.isChanged |= use != BatchUse::Read;
  view = {cache->getPlaces(),
          flight.lists.at<int64_t>(),
          count,
          flight.lists.at<int64_t>(count),
          flight.lists.at<int64_t>(count + rows + 1),
          rows,
          flight.lists.at<int64_t>(2 * count + rows + 1),
          flight.gradients.at<float>()};
  return SLUICE_OK;
}

void SluiceTable::release(Flight &flight, void *stream) {
  heldIndices -= std::ssize(flight.indices);
  bool isMarked = space.mark(flight.lastKernel, stream) == SLUICE_OK;
  table->release(flight.prefetch, flight.isChanged, [this, &flight, isMarked] {
    SluiceStatus status =
        isMarked ? space.waitFor(flight.lastKernel)
                 : fail(SLUICE_DEVICE_ERROR, "a table's kernels have failed");
    flight.isFree = true;
    return status;
  });
}

void SluiceTable::listBuffers(const Flight &flight,
                              std::vector<Buffer> &buffers) const {
  for (const Buffer &buffer : cache->getBuffers())
    buffers.push_back(buffer);
  buffers.push_back(flight.lists.describe());
  buffers.push_back(flight.gradients.describe());
}
