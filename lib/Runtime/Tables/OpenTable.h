//===- OpenTable.h - A library's table, while a host has it open ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_OPENTABLE_H
#define SLUICE_LIB_RUNTIME_TABLES_OPENTABLE_H

#include "Runtime/Tables/Cache.h"

#include <list>
#include <map>
#include <unistd.h>

/// Its user holds its lock.
struct SluiceTable {
  /// A batch in flight. Its memory is used again for later ones.
  struct Flight {
    std::vector<int64_t> indices;
    sluice::runtime::Table::Prefetch prefetch;
    bool isChanged = false;
    sluice::runtime::Block lists, gradients;
    sluice::runtime::Handle lastKernel;
    std::atomic<bool> isFree = true;
  };

  SluiceTable(sluice::runtime::Program &program, const SluiceTableInfo &info,
              const SluiceTableOptions &options);

  SluiceStatus open(const char *folder);

  /// Whether this process has opened it, and not one that it was forked from.
  bool isOwn() const { return getpid() == process; }
  SluiceStatus lock(std::unique_lock<std::mutex> &held);

  /// Waits for the work on `stream`, and reads the indices. A batch that the
  /// host has announced is taken over.
  SluiceStatus start(const void *indices, int64_t count, int64_t indexBytes,
                     void *stream, Flight *&flight);
  SluiceStatus announce(const void *indices, int64_t count, int64_t indexBytes,
                        void *stream);
  SluiceStatus use(Flight &flight, sluice::runtime::BatchUse use,
                   sluice::runtime::BatchView &view);
  /// Follows the work on `stream`.
  void release(Flight &flight, void *stream);

  /// Adds what kernels may touch.
  void listBuffers(const Flight &flight,
                   std::vector<sluice::runtime::Buffer> &buffers) const;

  sluice::runtime::Program &program;
  const SluiceTableInfo &info;
  const SluiceTableOptions options;
  sluice::runtime::Space space;
  std::mutex mutex;

private:
  SluiceStatus readIndices(const void *indices, int64_t count,
                           int64_t indexBytes, void *stream,
                           std::vector<int64_t> &wide) const;
  SluiceStatus launch(std::vector<int64_t> indices, Flight *&flight);

  const pid_t process = getpid();
  const int64_t cacheRows;
  std::list<Flight> flights;
  /// The host's, oldest first.
  std::deque<Flight *> announced;
  /// Those of the batches that have not been released.
  int64_t heldIndices = 0;
  sluice::runtime::Cache *cache = nullptr;

public:
  /// Its thread uses all of the above, and so ends first.
  std::unique_ptr<sluice::runtime::Table> table;
};

namespace sluice::runtime {

/// Is never destroyed, as a host may close a table while the process exits.
class OpenTables {
public:
  static OpenTables &get();

  SluiceTable *find(const SluiceTableInfo &info);

  /// Fails unless the entry is `expected`.
  bool replace(const SluiceTableInfo &info, SluiceTable *expected,
               SluiceTable *table);

  std::map<const Program *, std::vector<SluiceTable *>> groupByProgram();

private:
  std::mutex mutex;
  std::map<const SluiceTableInfo *, SluiceTable *> byInfo;
};

template <typename Step>
SluiceStatus catchExhaustion(Step step) {
  try {
    return step();
  } catch (const std::exception &error) {
    return fail(SLUICE_STORAGE_ERROR,
                "a table has run out of memory or threads: %s", error.what());
  }
}

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_OPENTABLE_H
