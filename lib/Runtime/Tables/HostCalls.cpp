//===- HostCalls.cpp - What hosts ask of tables ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/OpenTable.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

using namespace sluice::runtime;

static SluiceStatus refuseNull() {
  return fail(SLUICE_INVALID_ARGUMENT, "an argument is a null pointer");
}

/// Runs `step` while no other thread uses the table.
template <typename Step>
static SluiceStatus withTable(SluiceTable *table, Step step) {
  if (!table)
    return refuseNull();
  std::unique_lock<std::mutex> lock;
  SLUICE_TRY(table->lock(lock));
  return catchExhaustion(step);
}

static SluiceStatus flushTogether(std::span<SluiceTable *const> opened) {
  std::vector<Table *> tables;
  for (SluiceTable *each : opened)
    if (!each->options.isCopy)
      tables.push_back(each->table.get());
  return Table::flush(tables);
}

/// A failing process, or one with a call under way, may be amid a step.
static void flushAtExit(int status, void *) {
  if (status != EXIT_SUCCESS)
    return;
  for (const auto &[program, tables] : OpenTables::get().groupByProgram()) {
    std::vector<std::unique_lock<std::mutex>> locks;
    auto isIdle = [&](SluiceTable *table) {
      return table->isOwn() &&
             locks.emplace_back(table->mutex, std::try_to_lock);
    };
    if (std::ranges::all_of(tables, isIdle) &&
        flushTogether(tables) != SLUICE_OK)
      std::fprintf(stderr, "sluice: error: at exit: %s\n", sluiceLastError());
  }
}

[[gnu::visibility("default")]] SluiceStatus
sluiceOpenTable(const SluiceLibrary *library, const char *name,
                const char *folder, const SluiceTableOptions *given,
                SluiceTable **table) {
  if (!library || !name || !folder || !table)
    return refuseNull();
  *table = nullptr;
  SLUICE_TRY(checkAbiVersion(*library));
  if (given && given->size != sizeof(*given))
    return fail(SLUICE_INVALID_ARGUMENT,
                "the options' size must be %zu, but is %zu", sizeof(*given),
                given->size);
  SluiceTableOptions options = given ? *given : SluiceTableOptions{};
  if (options.cacheRows < 0 || options.cacheRows > INT32_MAX)
    return fail(SLUICE_INVALID_ARGUMENT,
                "'cacheRows' must be from 0 to %d, but is %ld", INT32_MAX,
                options.cacheRows);
  std::span tables(library->tables, library->numTables);
  auto info = std::ranges::find_if(tables, [&](const SluiceTableInfo &other) {
    return std::strcmp(other.name, name) == 0;
  });
  if (info == tables.end())
    return fail(SLUICE_INVALID_ARGUMENT, "the program has no table '%s'", name);
  auto refuseSecond = [&] {
    return fail(SLUICE_INVALID_ARGUMENT, "the table '%s' is open already",
                name);
  };
  return catchExhaustion([&]() -> SluiceStatus {
    if (OpenTables::get().find(*info))
      return refuseSecond();
    auto opened = std::make_unique<SluiceTable>(
        *static_cast<Program *>(library->internals), *info, options);
    SLUICE_TRY(opened->open(folder));
    if (!OpenTables::get().replace(*info, nullptr, opened.get()))
      return refuseSecond();
    // This comes after the driver's and RocksDB's handlers, and so runs first.
    [[maybe_unused]] static int isRegistered = on_exit(flushAtExit, nullptr);
    *table = opened.release();
    return SLUICE_OK;
  });
}

[[gnu::visibility("default")]] SluiceStatus
sluicePrefetchRows(SluiceTable *table, void *stream,
                   const SluiceTensor *indices) {
  if (!indices || (!indices->data && indices->shape[0] != 0))
    return refuseNull();
  if (indices->rank != 1 || indices->shape[0] < 0 ||
      (indices->type != SLUICE_I32 && indices->type != SLUICE_I64))
    return fail(SLUICE_INVALID_ARGUMENT,
                "'indices' must be a list of i32 or i64");
  return withTable(table, [&] {
    return table->announce(indices->data, indices->shape[0],
                           describe(indices->type).bytes, stream);
  });
}

/// Gives `step` a range's rows a part at a time, with room for their records
/// and the number of rows before.
template <typename Step>
static SluiceStatus forEachPart(SluiceTable *table, int64_t first,
                                int64_t count, const void *elements,
                                Step step) {
  if (!table || (!elements && count != 0))
    return refuseNull();
  const SluiceTableInfo &info = table->info;
  if (first < 0 || count < 0 || count > info.rows - first)
    return fail(SLUICE_INVALID_ARGUMENT,
                "%ld rows from row %ld on are outside a table of %ld rows",
                count, first, info.rows);
  TableShape shape{info.rows, info.width, info.type};
  int64_t most = (8 << 20) / shape.getRecordBytes();
  return withTable(table, [&]() -> SluiceStatus {
    for (int64_t done = 0; done < count; done += most) {
      std::vector<int64_t> rows(std::min(most, count - done));
      std::iota(rows.begin(), rows.end(), first + done);
      std::vector<char> records(rows.size() * shape.getRecordBytes());
      SLUICE_TRY(step(shape, rows, records.data(), done));
    }
    return SLUICE_OK;
  });
}

[[gnu::visibility("default")]] SluiceStatus
sluiceReadRows(SluiceTable *table, int64_t first, int64_t count, void *elements,
               float *sums) {
  auto step = [&](const TableShape &shape, const auto &rows, char *record,
                  int64_t i) -> SluiceStatus {
    SLUICE_TRY(table->table->read(rows, record));
    for (int64_t end = i + std::ssize(rows); i < end; ++i) {
      std::memcpy(static_cast<char *>(elements) + i * shape.getRowBytes(),
                  record, shape.getRowBytes());
      if (sums)
        std::memcpy(sums + i, record + shape.getSumOffset(), sizeof(float));
      record += shape.getRecordBytes();
    }
    return SLUICE_OK;
  };
  return forEachPart(table, first, count, elements, step);
}

[[gnu::visibility("default")]] SluiceStatus
sluiceWriteRows(SluiceTable *table, int64_t first, int64_t count,
                const void *elements, const float *sums) {
  auto step = [&](const TableShape &shape, const auto &rows, char *records,
                  int64_t i) {
    char *record = records;
    for (int64_t end = i + std::ssize(rows); i < end; ++i) {
      std::memcpy(record,
                  static_cast<const char *>(elements) + i * shape.getRowBytes(),
                  shape.getRowBytes());
      if (sums)
        std::memcpy(record + shape.getSumOffset(), sums + i, sizeof(float));
      record += shape.getRecordBytes();
    }
    return table->table->write(rows, records);
  };
  return forEachPart(table, first, count, elements, step);
}

[[gnu::visibility("default")]] SluiceStatus
sluiceFlushTables(SluiceTable *const *tables, size_t count) {
  if (count != 0 &&
      (!tables || std::count(tables, tables + count, nullptr) != 0))
    return refuseNull();
  return catchExhaustion([&]() -> SluiceStatus {
    // Calls take their locks in this order too.
    std::vector<SluiceTable *> sorted(tables, tables + count);
    std::ranges::sort(sorted, {},
                      [](SluiceTable *each) { return &each->info; });
    sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
    std::vector<std::unique_lock<std::mutex>> locks;
    for (SluiceTable *table : sorted)
      SLUICE_TRY(table->lock(locks.emplace_back()));
    return flushTogether(sorted);
  });
}

[[gnu::visibility("default")]] SluiceStatus
sluiceGetTableCounters(SluiceTable *table, SluiceTableCounters *counters,
                       size_t size) {
  if (!counters)
    return refuseNull();
  return withTable(table, [&] {
    SluiceTableCounters all = table->table->getCounters();
    std::memset(counters, 0, size);
    std::memcpy(counters, &all, std::min(size, sizeof(all)));
    return SLUICE_OK;
  });
}

[[gnu::visibility("default")]] void sluiceDiscardTable(SluiceTable *table) {
  if (!table)
    return;
  OpenTables::get().replace(table->info, table, nullptr);
  // A forked process lacks the threads that would have to end.
  if (table->isOwn())
    delete table;
}

[[gnu::visibility("default")]] SluiceStatus
sluiceCloseTable(SluiceTable *table) {
  SluiceStatus status = sluiceFlushTables(&table, table ? 1 : 0);
  sluiceDiscardTable(table);
  return status;
}
