//===- Watchdog.cpp - A time-out for work that has none -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Watchdog.h"

using namespace sluice::runtime;

static constexpr std::chrono::milliseconds kPeriod(10);
/// Replaces `kBusy` once that has been seen. Other work with the same receipt
/// will write `kBusy` again.
static constexpr uint32_t kSeen = Watchdog::kBusy - 1;

SluiceStatus Watchdog::start(const Driver &driver, Work probe,
                             std::function<void()> abort) {
  SLUICE_TRY(
      allocateMapped(driver, (kReceipts + 1) * sizeof(uint32_t), receipts));
  thread =
      std::thread([this, probe = std::move(probe), abort = std::move(abort)] {
        while (probe() == SLUICE_OK && poll() == SLUICE_OK) {
          std::unique_lock lock(mutex);
          if (stopping.wait_for(lock, kPeriod, [&] { return isStopped; }))
            return;
        }
        if (std::scoped_lock lock(mutex); failure.empty())
          failure = sluiceLastError();
        abort();
      });
  return SLUICE_OK;
}

void Watchdog::stop() {
  if (!thread.joinable())
    return;
  {
    std::scoped_lock lock(mutex);
    isStopped = true;
  }
  stopping.notify_one();
  thread.join();
}

uint32_t *Watchdog::issueReceipt(std::string description) {
  std::scoped_lock lock(mutex);
  size_t receipt = issued++ % kReceipts;
  descriptions[receipt] = std::move(description);
  return static_cast<uint32_t *>(receipts.get()) + receipt;
}

SluiceStatus Watchdog::inspect(size_t receipt) {
  std::atomic_ref word(static_cast<uint32_t *>(receipts.get())[receipt]);
  uint32_t state = word.load();
  if (state == 0)
    return SLUICE_OK;
  const char *what = descriptions[receipt].c_str();
  auto now = std::chrono::steady_clock::now();
  if (state == kBusy) {
    if (word.compare_exchange_strong(state, kSeen))
      seenAt = now;
    return SLUICE_OK;
  }
  if (state != kSeen)
    return fail(SLUICE_COMMUNICATION_ERROR,
                "a rank has another collective, or another shape, than %s",
                what);
  if (now - seenAt > timeout)
    return fail(SLUICE_COMMUNICATION_ERROR,
                "not all ranks arrived within %g s at %s", timeout.count(),
                what);
  return SLUICE_OK;
}

SluiceStatus Watchdog::poll() {
  std::scoped_lock lock(mutex);
  for (size_t receipt = 0;
       failure.empty() && receipt < std::min(issued, kReceipts); ++receipt)
    if (inspect(receipt) != SLUICE_OK)
      failure = sluiceLastError();
  if (failure.empty() && std::atomic_ref(*getAlarm()).load() != 0)
    failure = "an earlier collective has failed on another rank";
  return failure.empty()
             ? SLUICE_OK
             : fail(SLUICE_COMMUNICATION_ERROR, "%s", failure.c_str());
}
