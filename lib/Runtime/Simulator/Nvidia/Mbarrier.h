//===- Mbarrier.h - Barriers in shared memory -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_NVIDIA_MBARRIER_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_NVIDIA_MBARRIER_H

#include "Runtime/Simulator/Cluster.h"

#include <functional>

namespace sluice::simulator::nvidia {

/// A phase ends when all arrivals, and all bytes that they announced, are in.
class Mbarrier : public Event {
public:
  /// A copy that counts towards the barrier.
  struct Transaction {
    Site site;
    uint32_t bytes;
    /// Does the copy, for whoever comes after the stamp.
    std::function<void(Stamp)> land;
  };

  Mbarrier(Workgroup &workgroup, uint32_t offset, uint32_t count)
      : offset(offset), agent(workgroup.cluster.createAgent()), expected(count),
        pending(count) {}

  /// The barrier at `address` in `owner`. Its initialisation must be ordered
  /// before this.
  static Mbarrier &find(Site site, Lane &lane, Workgroup &owner,
                        Address address);

  void arrive(Site site, Lane &lane, uint32_t count, uint32_t bytes);

  /// The copy lands once a lane waits for the phase and no arrival is missing.
  void track(Transaction transaction);

  /// Returns once the current phase has another parity than `parity`.
  void wait(Site site, Lane &lane, uint32_t parity);

  /// Faults if a copy has not landed.
  void checkIdle() const;

  std::string describe() const override;

private:
  void update();

  uint32_t offset;
  /// Stamps the copies with the number of their phase, from 1.
  Agent agent;
  uint32_t phase = 0;
  uint32_t expected, pending;
  int64_t pendingBytes = 0;
  std::vector<Transaction> transactions;
  SyncPoint order;
};

} // namespace sluice::simulator::nvidia

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_NVIDIA_MBARRIER_H
