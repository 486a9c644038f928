//===- Watchdog.h - A time-out for work that has none ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Such work is bracketed, on its stream, by writes to a *receipt* in host
// memory. A graph replays those too. A thread watches the receipts.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_WATCHDOG_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_WATCHDOG_H

#include "Runtime/Collectives/Communicator.h"
#include "Runtime/Collectives/PeerMemory.h"

#include <condition_variable>
#include <thread>

namespace sluice::runtime {

class Watchdog {
public:
  /// What a receipt holds while its work runs. At the end it holds 0, or
  /// anything else if the ranks disagreed.
  static constexpr uint32_t kBusy = UINT32_MAX;

  explicit Watchdog(Seconds timeout) : timeout(timeout) {}
  Watchdog(const Watchdog &) = delete;
  Watchdog &operator=(const Watchdog &) = delete;
  ~Watchdog() { stop(); }

  /// The thread also calls `probe`, and after the first failure `abort`.
  SluiceStatus start(const Driver &driver, Work probe,
                     std::function<void()> abort);
  void stop();

  uint32_t *issueReceipt(std::string description);

  /// A word in host memory, which is not 0 if a rank has failed elsewhere.
  uint32_t *getAlarm() const {
    return static_cast<uint32_t *>(receipts.get()) + kReceipts;
  }

  /// Fails from the first failure on.
  SluiceStatus poll();

private:
  static constexpr size_t kReceipts = 1024;

  SluiceStatus inspect(size_t receipt);

  const Seconds timeout;
  Memory receipts;
  std::thread thread;
  /// Guards the rest.
  std::mutex mutex;
  std::condition_variable stopping;
  bool isStopped = false;
  size_t issued = 0;
  std::array<std::string, kReceipts> descriptions;
  /// When the work that is running was first seen.
  std::chrono::steady_clock::time_point seenAt;
  std::string failure;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_WATCHDOG_H
