//===- Calls.cpp - What hosts and generated code call for tables ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/OpenTable.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

using namespace sluice::runtime;

namespace {
/// Is never destroyed, as a host may close a table while the process exits.
struct OpenTables {
  static OpenTables &get() {
    static auto *all = new OpenTables;
    return *all;
  }

  SluiceTable *find(const SluiceTableInfo &info) {
    std::scoped_lock lock(mutex);
    return byInfo[&info];
  }

  /// Fails unless the entry is `expected`.
  bool replace(const SluiceTableInfo &info, SluiceTable *expected,
               SluiceTable *table) {
    std::scoped_lock lock(mutex);
    SluiceTable *&entry = byInfo[&info];
    return entry == expected && (entry = table, true);
  }

  std::mutex mutex;
  std::map<const SluiceTableInfo *, SluiceTable *> byInfo;
};
} // namespace

template <typename Step>
static SluiceStatus catchExhaustion(Step step) {
  try {
    return step();
  } catch (const std::exception &error) {
    return fail(SLUICE_STORAGE_ERROR,
                "a table has run out of memory or threads: %s", error.what());
  }
}

//===----------------------------------------------------------------------===//
// Called by generated code
//===----------------------------------------------------------------------===//

/// Those that a call has started. One that fails leaves some unreleased.
struct sluice::runtime::Batches {
  struct Held {
    SluiceTable *table;
    SluiceTable::Flight *flight;
    bool isAwaited = false;
  };

  static Batches &of(Call &call) {
    if (!call.batches)
      call.batches = std::make_shared<Batches>(call.stream);
    return *call.batches;
  }

  explicit Batches(void *stream) : stream(stream) {}
  Batches(const Batches &) = delete;
  Batches &operator=(const Batches &) = delete;
  ~Batches() {
    for (auto &[ticket, batch] : held)
      batch.table->release(*batch.flight, stream);
  }

  void *stream;
  std::map<int64_t, Held> held;
  int64_t lastTicket = 0;
  std::vector<Buffer> buffers;
};

SluiceStatus sluice::runtime::checkTablesAreOpen(const Program &program,
                                                 const Call &call) {
  for (const SluiceTableInfo &info :
       std::span(program.library->tables, program.library->numTables)) {
    SluiceTable *table = OpenTables::get().find(info);
    if (!table)
      return fail(SLUICE_INVALID_ARGUMENT,
                  "the table '%s' is not open; see sluiceOpenTable", info.name);
    SLUICE_TRY(table->space.check(call));
  }
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::sluiceStartBatch(int64_t table,
                                               const void *indices,
                                               int64_t count,
                                               int64_t indexBytes,
                                               int64_t *ticket) {
  Call &call = Call::current();
  return call.record(catchExhaustion([&]() -> SluiceStatus {
    Batches &batches = Batches::of(call);
    Batches::Held batch{OpenTables::get().find(call.library->tables[table]),
                        nullptr};
    SLUICE_TRY(batch.table->start(indices, count, indexBytes, call.stream,
                                  batch.flight));
    batches.held.emplace(*ticket = ++batches.lastTicket, batch);
    return SLUICE_OK;
  }));
}

SluiceStatus sluice::runtime::sluiceUseBatch(const char *op, int64_t table,
                                             int64_t ticket, BatchUse use,
                                             BatchView *view) {
  Call &call = Call::current();
  Batches &batches = Batches::of(call);
  const SluiceTableInfo &info = call.library->tables[table];
  auto found = batches.held.find(ticket);
  if (found == batches.held.end() || &found->second.table->info != &info)
    return call.record(fail(SLUICE_INVALID_ARGUMENT,
                            "%s: its batch is not in flight for the table '%s'",
                            op, info.name));
  Batches::Held &batch = found->second;
  if (SluiceStatus status = batch.table->use(*batch.flight, use, *view))
    return call.record(fail(status, "%s on '%s': %s", op, info.name,
                            std::string(sluiceLastError()).c_str()));
  batch.isAwaited = true;
  batches.buffers.clear();
  for (const auto &[number, other] : batches.held)
    if (other.isAwaited)
      other.table->listBuffers(*other.flight, batches.buffers);
  call.tables = batches.buffers;
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::sluiceReleaseBatch(int64_t ticket) {
  Call &call = Call::current();
  auto batch = Batches::of(call).held.extract(ticket);
  if (!batch)
    return call.record(fail(SLUICE_INVALID_ARGUMENT,
                            "a batch that is not in flight was released"));
  batch.mapped().table->release(*batch.mapped().flight, call.stream);
  return SLUICE_OK;
}

//===----------------------------------------------------------------------===//
// Called by the host
//===----------------------------------------------------------------------===//

static SluiceStatus refuseNull() {
  return fail(SLUICE_INVALID_ARGUMENT, "an argument is a null pointer");
}

[[gnu::visibility("default")]] SluiceStatus
sluiceOpenTable(const SluiceLibrary *library, const char *name,
                const char *folder, SluiceTable **table) {
  if (!library || !name || !folder || !table)
    return refuseNull();
  *table = nullptr;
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
        *static_cast<Program *>(library->internals), *info);
    SLUICE_TRY(opened->open(folder));
    if (!OpenTables::get().replace(*info, nullptr, opened.get()))
      return refuseSecond();
    *table = opened.release();
    return SLUICE_OK;
  });
}

[[gnu::visibility("default")]] SluiceStatus
sluicePrefetchRows(SluiceTable *table, void *stream,
                   const SluiceTensor *indices) {
  if (!table || !indices || (!indices->data && indices->shape[0] != 0))
    return refuseNull();
  if (indices->rank != 1 || indices->shape[0] < 0 ||
      (indices->type != SLUICE_I32 && indices->type != SLUICE_I64))
    return fail(SLUICE_INVALID_ARGUMENT,
                "'indices' must be a list of i32 or i64");
  return catchExhaustion([&] {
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
  return catchExhaustion([&]() -> SluiceStatus {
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
sluiceFlushTable(SluiceTable *table) {
  return table ? table->table->flush() : refuseNull();
}

[[gnu::visibility("default")]] SluiceStatus
sluiceGetTableCounters(SluiceTable *table, SluiceTableCounters *counters,
                       size_t size) {
  if (!table || !counters)
    return refuseNull();
  SluiceTableCounters all = table->table->getCounters();
  std::memset(counters, 0, size);
  std::memcpy(counters, &all, std::min(size, sizeof(all)));
  return SLUICE_OK;
}

[[gnu::visibility("default")]] SluiceStatus
sluiceCloseTable(SluiceTable *table) {
  if (!table)
    return SLUICE_OK;
  OpenTables::get().replace(table->info, table, nullptr);
  return std::unique_ptr<SluiceTable>(table)->table->flush();
}
