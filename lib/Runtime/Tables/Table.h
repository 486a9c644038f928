//===- Table.h - A table on disk, behind a cache --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A batch is prefetched, awaited, used by kernels and released. One thread does
// the prefetches, releases and flushes in the order of their calls. So a row
// that leaves memory is in the store before any later batch can miss it, and
// the counters do not depend on timing.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_TABLE_H
#define SLUICE_LIB_RUNTIME_TABLES_TABLE_H

#include "Runtime/Device.h"
#include "Runtime/Tables/Directory.h"
#include "Runtime/Tables/Store.h"

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

namespace sluice::runtime {

/// The target's memory for a table's places. Its calls return when they are
/// done, while kernels may be at work on other places.
class RowMemory {
public:
  virtual ~RowMemory() = default;

  /// Is called first, on the thread that makes the other calls.
  virtual SluiceStatus open() = 0;
  /// The records lie end to end.
  virtual SluiceStatus load(std::span<const int64_t> rows,
                            std::span<const int64_t> places,
                            const char *records) = 0;
  virtual SluiceStatus save(std::span<const int64_t> places, char *records) = 0;
};

/// The rows of one list of indices. Its fields are set once it is awaited.
struct Batch {
  /// Each row once, ascending, and its place.
  std::vector<int64_t> rows, places;
  /// The positions in the list that name row n, ascending, are those from
  /// `positions[starts[n]]` to before `positions[starts[n + 1]]`. An update
  /// sums in that order.
  std::vector<int64_t> starts, positions;
};

class Table {
public:
  struct Outcome {
    SluiceStatus status;
    std::string message;
  };
  struct Prefetch {
    std::shared_ptr<Batch> batch;
    std::shared_future<Outcome> outcome;
  };
  using Finisher = std::function<SluiceStatus(const Batch &)>;

  Table(const TableShape &shape, std::unique_ptr<Directory> directory,
        std::unique_ptr<RowMemory> memory);
  Table(const Table &) = delete;
  Table &operator=(const Table &) = delete;
  /// Forgets what has not been flushed.
  ~Table();

  SluiceStatus open(const std::string &folder, bool isCopy);

  /// Returns at once, and later calls `finish` on the loaded batch. Each
  /// prefetch must be released, even one that has failed, and `indices` must
  /// last until then.
  Prefetch prefetch(std::span<const int64_t> indices, Finisher finish);

  /// An index outside the table fails here, and holds and changes nothing.
  static SluiceStatus await(const Prefetch &prefetch);

  /// Returns at once. The places are let go after `finishKernels` has returned.
  void release(const Prefetch &prefetch, bool isChanged, Work finishKernels);

  /// Makes one checkpoint of all that released batches have changed. No batch
  /// in flight may have changed anything yet.
  static SluiceStatus flush(std::span<Table *const> tables);

  /// Copy the records of `rows`, which ascend, past the cache.
  SluiceStatus read(std::span<const int64_t> rows, char *records);
  SluiceStatus write(std::span<const int64_t> rows, const char *records);

  /// As they are after all earlier calls.
  SluiceTableCounters getCounters();

  /// Runs `step` on the table's thread, after all earlier calls, and waits.
  SluiceStatus tryToRun(const Work &step);

private:
  /// The same, but a failure is final.
  SluiceStatus run(const Work &step);
  std::shared_future<Outcome> submit(Work job);
  void serve();

  SluiceStatus fetch(std::span<const int64_t> indices, const Finisher &finish,
                     Batch &batch);
  SluiceStatus writeBack(const Moves &moves);
  SluiceStatus load(const Moves &moves);
  /// If `step` fails, memory and disk may disagree, so all later ones fail too.
  SluiceStatus guard(const Work &step);

  const TableShape shape;
  /// The thread's own.
  std::unique_ptr<Directory> directory;
  std::unique_ptr<RowMemory> memory;
  std::unique_ptr<Store> store;
  Outcome failure{SLUICE_OK, ""};

  std::mutex mutex;
  std::condition_variable hasJob;
  /// An empty one ends the thread.
  std::deque<std::packaged_task<Outcome()>> jobs;
  std::thread thread{&Table::serve, this};
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_TABLE_H
