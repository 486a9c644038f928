//===- Table.cpp - A table on disk, behind a cache ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/Table.h"

#include <algorithm>
#include <dlfcn.h>
#include <numeric>

using namespace sluice::runtime;

/// The host's memory for rows on their way, whatever the batch or the cache.
static constexpr size_t kStagedBytes = 16 << 20;

//===----------------------------------------------------------------------===//
// The thread
//===----------------------------------------------------------------------===//

Table::Table(const TableShape &shape, std::unique_ptr<Directory> directory,
             std::unique_ptr<RowMemory> memory)
    : shape(shape), directory(std::move(directory)), memory(std::move(memory)) {
}

Table::~Table() {
  {
    std::scoped_lock lock(mutex);
    jobs.emplace_back();
  }
  hasJob.notify_one();
  thread.join();
}

void Table::serve() {
  while (true) {
    std::unique_lock lock(mutex);
    hasJob.wait(lock, [&] { return !jobs.empty(); });
    std::packaged_task<Outcome()> job = std::move(jobs.front());
    jobs.pop_front();
    lock.unlock();
    if (!job.valid())
      return;
    job();
  }
}

static Table::Outcome attempt(const Work &work) {
  try {
    SluiceStatus status = work();
    return {status, status == SLUICE_OK ? "" : sluiceLastError()};
  } catch (const std::bad_alloc &) {
    return {SLUICE_STORAGE_ERROR, "out of memory for a table's rows"};
  }
}

static SluiceStatus repeat(const Table::Outcome &outcome) {
  return outcome.status == SLUICE_OK
             ? SLUICE_OK
             : fail(outcome.status, "%s", outcome.message.c_str());
}

std::shared_future<Table::Outcome> Table::submit(Work job) {
  std::scoped_lock lock(mutex);
  hasJob.notify_one();
  return jobs.emplace_back([job = std::move(job)] { return attempt(job); })
      .get_future();
}

SluiceStatus Table::guard(const Work &step) {
  if (failure.status == SLUICE_OK)
    failure = attempt(step);
  return repeat(failure);
}

//===----------------------------------------------------------------------===//
// Moving rows
//===----------------------------------------------------------------------===//

template <typename Step>
static SluiceStatus stage(const Moves &moves, size_t recordBytes, Step step) {
  size_t most = std::max<size_t>(kStagedBytes / recordBytes, 1);
  std::vector<char> records(std::min(most, moves.rows.size()) * recordBytes);
  for (size_t at = 0; at < moves.rows.size(); at += most) {
    size_t count = std::min(most, moves.rows.size() - at);
    SLUICE_TRY(step(std::span(moves.rows).subspan(at, count),
                    std::span(moves.places).subspan(at, count),
                    records.data()));
  }
  return SLUICE_OK;
}

SluiceStatus Table::writeBack(const Moves &moves) {
  return stage(moves, shape.getRecordBytes(),
               [&](auto rows, auto places, char *records) -> SluiceStatus {
                 SLUICE_TRY(memory->save(places, records));
                 return store->write(rows, records);
               });
}

SluiceStatus Table::load(const Moves &moves) {
  return stage(moves, shape.getRecordBytes(),
               [&](auto rows, auto places, char *records) -> SluiceStatus {
                 SLUICE_TRY(store->read(rows, records));
                 return memory->load(rows, places, records);
               });
}

/// Sorts by radix, which keeps the positions of one row in order.
static void groupByRow(std::span<const int64_t> indices, int64_t tableRows,
                       Batch &batch) {
  constexpr unsigned kBits = 11, kMask = (1 << kBits) - 1;
  std::vector<int64_t> &sorted = batch.positions, other(indices.size());
  sorted.resize(indices.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  for (int shift = 0; shift < 63 && tableRows >> shift != 0; shift += kBits) {
    std::array<size_t, kMask + 1> next{};
    for (int64_t row : indices)
      ++next[row >> shift & kMask];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t(0));
    for (int64_t position : sorted)
      other[next[indices[position] >> shift & kMask]++] = position;
    sorted.swap(other);
  }
  for (int64_t i = 0; i < std::ssize(sorted); ++i) {
    if (int64_t row = indices[sorted[i]]; i == 0 || batch.rows.back() != row) {
      batch.rows.push_back(row);
      batch.starts.push_back(i);
    }
  }
  batch.starts.push_back(std::ssize(indices));
}

SluiceStatus Table::fetch(std::span<const int64_t> indices,
                          const Finisher &finish, Batch &batch) {
  for (size_t i = 0; i < indices.size(); ++i)
    if (indices[i] < 0 || indices[i] >= shape.rows)
      return fail(SLUICE_INVALID_ARGUMENT,
                  "index %ld, at position %zu, is outside a table of %ld rows",
                  indices[i], i, shape.rows);
  groupByRow(indices, shape.rows, batch);
  SLUICE_TRY(guard([&]() -> SluiceStatus {
    Directory::Admission admission = directory->admit(batch.rows);
    batch.places = std::move(admission.places);
    SLUICE_TRY(writeBack(admission.evictions));
    return load(admission.loads);
  }));
  return finish(batch);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

SluiceStatus Store::create(std::unique_ptr<Store> &store) {
  void *create =
      findInCompanion("libSluiceStore.so", "sluiceCreateStore", RTLD_LOCAL);
  if (!create)
    return fail(
        SLUICE_STORAGE_ERROR,
        "cannot load RocksDB (%s); Sluice must be built where it is installed",
        dlerror());
  store.reset(reinterpret_cast<Store *(*)()>(create)());
  return SLUICE_OK;
}

SluiceStatus Table::run(const Work &step) {
  return tryToRun([&] { return guard(step); });
}

SluiceStatus Table::tryToRun(const Work &step) {
  return repeat(submit(step).get());
}

SluiceStatus Table::open(const std::string &folder, bool isCopy) {
  return run([&]() -> SluiceStatus {
    SLUICE_TRY(Store::create(store));
    SLUICE_TRY(store->open(folder, shape, isCopy));
    return memory->open();
  });
}

Table::Prefetch Table::prefetch(std::span<const int64_t> indices,
                                Finisher finish) {
  auto batch = std::make_shared<Batch>();
  return {batch, submit([this, batch, indices, finish = std::move(finish)] {
            return fetch(indices, finish, *batch);
          })};
}

SluiceStatus Table::await(const Prefetch &prefetch) {
  return repeat(prefetch.outcome.get());
}

void Table::release(const Prefetch &prefetch, bool isChanged,
                    Work finishKernels) {
  submit([this, batch = prefetch.batch, isChanged,
          finishKernels = std::move(finishKernels)] {
    return guard([&]() -> SluiceStatus {
      SLUICE_TRY(finishKernels());
      if (isChanged)
        directory->markChanged(batch->places);
      return writeBack(directory->release(batch->places));
    });
  });
}

SluiceStatus Table::flush(std::span<Table *const> tables) {
  std::vector<Store *> stores;
  for (Table *table : tables) {
    SLUICE_TRY(table->run(
        [&] { return table->writeBack(table->directory->takeChanges()); }));
    stores.push_back(table->store.get());
  }
  // Their threads are idle now.
  Outcome outcome = attempt([&] {
    return stores.empty() ? SLUICE_OK : stores.front()->checkpoint(stores);
  });
  for (Table *table : tables)
    table->run([&] { return repeat(outcome); });
  return repeat(outcome);
}

SluiceStatus Table::read(std::span<const int64_t> rows, char *records) {
  return run([&]() -> SluiceStatus {
    SLUICE_TRY(store->read(rows, records));
    Moves resident = directory->findResident(rows);
    size_t bytes = shape.getRecordBytes();
    return stage(resident, bytes,
                 [&](auto some, auto places, char *newer) -> SluiceStatus {
                   SLUICE_TRY(memory->save(places, newer));
                   for (size_t i = 0; i < some.size(); ++i)
                     std::copy_n(newer + i * bytes, bytes,
                                 records +
                                     (std::ranges::lower_bound(rows, some[i]) -
                                      rows.begin()) *
                                         bytes);
                   return SLUICE_OK;
                 });
  });
}

SluiceStatus Table::write(std::span<const int64_t> rows, const char *records) {
  return run([&]() -> SluiceStatus {
    SLUICE_TRY(store->write(rows, records));
    return load(directory->findResident(rows));
  });
}

SluiceTableCounters Table::getCounters() {
  SluiceTableCounters counters{};
  submit([&] {
    counters = directory->getCounters();
    return SLUICE_OK;
  }).wait();
  return counters;
}
