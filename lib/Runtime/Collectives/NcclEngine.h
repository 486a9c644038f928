//===- NcclEngine.h - Collectives through NCCL or RCCL --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// NCCL waits for ever for a missing rank, and does not compare the ranks'
// sizes. So each collective is watched, and runs together with the all-reduce
// of one word, which is 0 if all signatures are equal. After a failure NCCL's
// communicators are aborted, which ends their kernels.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_NCCLENGINE_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_NCCLENGINE_H

#include "Runtime/Collectives/Nccl.h"
#include "Runtime/Collectives/Watchdog.h"

#include <map>

namespace sluice::runtime {

class NcclEngine {
public:
  NcclEngine(const Driver &driver, const Nccl &nccl, Seconds timeout)
      : driver(driver), nccl(nccl), timeout(timeout), watchdog(timeout) {}
  NcclEngine(const NcclEngine &) = delete;
  NcclEngine &operator=(const NcclEngine &) = delete;
  ~NcclEngine();

  /// Uses the host's communicator, and gives this rank's place in it.
  SluiceStatus adopt(void *communicator, int &ownRank, int &allRanks);
  /// All ranks call this together, to make a communicator.
  SluiceStatus join(const World &world);

  /// Keeps the results of a failure from passing for good ones in the other
  /// engine. The kernels' `flag`, if any, then spreads with each collective of
  /// NCCL's, and is set before an abort. All ranks must do this alike.
  void shareFailures(uint32_t *flag) { hasFailed = flag; }

  /// Whether NCCL has the reduction, for these elements.
  static bool canRun(const Operation &operation);
  SluiceStatus start(const Operation &operation, void *stream);

  /// Like a SluiceExchange.
  SluiceStatus exchange(const void *own, void *gathered, size_t bytes);

  SluiceStatus poll() { return watchdog.poll(); }

private:
  SluiceStatus setUp();
  /// Makes a communicator by a `call` that blocks until all ranks make it.
  SluiceStatus meet(std::function<SluiceStatus(void **)> call, void *&made);
  SluiceStatus findGroup(const Operation &operation, void *&group);
  SluiceStatus reserveStaging(size_t bytes);
  SluiceStatus startPart(const Operation &operation, const Part &part,
                         char *staged, void *group, void *stream);
  /// Has `work` call NCCL, under the watchdog's eye. The members' `share`s
  /// sum to 0.
  SluiceStatus supervise(std::string description, uint32_t share, void *group,
                         void *stream, const Work &work);
  SluiceStatus probe();
  SluiceStatus stopKernels();
  void abort();

  const Driver &driver;
  const Nccl nccl;
  const Seconds timeout;
  Context context{};
  int rank = 0, ranks = 0;

  /// Held while NCCL's communicators are used.
  std::timed_mutex use;
  /// Guards changes to `groups`.
  std::mutex listing;
  /// By the sizes and strides of their axes. That of all ranks has none.
  std::map<std::vector<int64_t>, void *> groups;
  void *hosts = nullptr;
  std::atomic<bool> isAborted = false;

  std::atomic<uint32_t *> hasFailed = nullptr;
  Memory checksum;
  /// For pieces of several rows, which NCCL needs end to end. A graph may hold
  /// any of these, so all are kept. The last is the largest.
  std::vector<Memory> staging;
  size_t stagingBytes = 0;

  Watchdog watchdog;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_NCCLENGINE_H
