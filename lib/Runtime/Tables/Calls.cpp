//===- Calls.cpp - What generated code asks of tables ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/OpenTable.h"

#include <map>

using namespace sluice::runtime;

/// Those that a call has started. One that fails leaves some unreleased.
struct sluice::runtime::Batches {
  struct Held {
    SluiceTable *table;
    SluiceTable::Flight *flight;
    bool isAwaited = false;
  };

  explicit Batches(void *stream) : stream(stream) {}
  Batches(const Batches &) = delete;
  Batches &operator=(const Batches &) = delete;
  ~Batches() {
    for (auto &[ticket, batch] : held)
      batch.table->release(*batch.flight, stream);
  }

  void *stream;
  /// The library's.
  std::vector<SluiceTable *> tables;
  std::vector<std::unique_lock<std::mutex>> locks;
  std::map<int64_t, Held> held;
  int64_t lastTicket = 0;
  std::vector<Buffer> buffers;
};

SluiceStatus sluice::runtime::takeTables(Call &call) {
  if (call.library->numTables == 0)
    return SLUICE_OK;
  call.batches = std::make_shared<Batches>(call.stream);
  for (const SluiceTableInfo &info :
       std::span(call.library->tables, call.library->numTables)) {
    SluiceTable *table = OpenTables::get().find(info);
    if (!table)
      return fail(SLUICE_INVALID_ARGUMENT,
                  "the table '%s' is not open; see sluiceOpenTable", info.name);
    SLUICE_TRY(table->lock(call.batches->locks.emplace_back()));
    SLUICE_TRY(table->space.check(call));
    call.batches->tables.push_back(table);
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
    Batches &batches = *call.batches;
    Batches::Held batch{batches.tables[table], nullptr};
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
  Batches &batches = *call.batches;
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
  auto batch = call.batches->held.extract(ticket);
  if (!batch)
    return call.record(fail(SLUICE_INVALID_ARGUMENT,
                            "a batch that is not in flight was released"));
  batch.mapped().table->release(*batch.mapped().flight, call.stream);
  return SLUICE_OK;
}
