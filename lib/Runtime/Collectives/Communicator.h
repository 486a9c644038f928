//===- Communicator.h - What all communicators share ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_COMMUNICATOR_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_COMMUNICATOR_H

#include "Runtime/Call.h"
#include "Runtime/Collectives/Operation.h"
#include "Runtime/Device.h"

#include <chrono>
#include <mutex>

namespace sluice::runtime {

using Seconds = std::chrono::duration<double>;

/// About eleven days. In a GPU's ticks, that is far from overflow.
inline constexpr double kLongestTimeout = 1e6;

/// The ranks, and how they talk while they set things up.
struct World {
  /// Gives every rank's `own`, in their order.
  template <typename T>
  SluiceStatus gather(const T &own, std::vector<T> &all) const {
    static_assert(std::is_trivially_copyable_v<T>);
    all.assign(ranks, own);
    return ranks == 1 ? SLUICE_OK : exchange(&own, all.data(), sizeof(T));
  }

  /// Gives every rank the message of the first on which `outcome` is a
  /// failure, or else an empty one.
  SluiceStatus shareFailure(SluiceStatus outcome, std::string &message) const;

  int rank = 0;
  int ranks = 1;
  Seconds timeout{60};
  std::function<SluiceStatus(const void *own, void *all, size_t bytes)>
      exchange;
};

/// Fails with what `culprit`, a rank, did wrong in the collective `what`.
SluiceStatus blame(int culprit, Problem problem, const std::string &what,
                   Seconds timeout);

/// Finds the thread's communicator, if it suits a function.
SluiceStatus findCommunicator(const char *target, int ranks,
                              SluiceCommunicator *&found);

} // namespace sluice::runtime

/// Collectives start in the same order on all ranks, and each engine runs them
/// in that order. The first failure is final.
struct [[gnu::visibility("default")]] SluiceCommunicator {
  using Call = ::sluice::runtime::Call;

  SluiceCommunicator(::sluice::runtime::World world, std::string target)
      : world(std::move(world)), target(std::move(target)) {}
  SluiceCommunicator(const SluiceCommunicator &) = delete;
  SluiceCommunicator &operator=(const SluiceCommunicator &) = delete;
  virtual ~SluiceCommunicator() = default;

  /// Like their namesakes in Protocol.h.
  virtual SluiceStatus
  beginStart(Call &call, const ::sluice::runtime::Operation &operation,
             ::sluice::runtime::KernelArguments &arguments) = 0;
  virtual SluiceStatus endStart(Call &call, int64_t &ticket) = 0;
  virtual SluiceStatus wait(Call &call, int64_t ticket) = 0;

  /// Fails unless this thread is on the communicator's device.
  virtual SluiceStatus checkDevice() const { return SLUICE_OK; }

  SluiceStatus check();

  /// Keeps `outcome` if it is the first failure. Any thread may call this.
  SluiceStatus record(SluiceStatus outcome);

  /// A call that fails, even before its first collective, is out of step with
  /// the other ranks, so the communicator fails with it.
  void endCall(Call &call);

  bool hasFailed() const { return status != SLUICE_OK; }

  const ::sluice::runtime::World world;
  const std::string target;
  /// Threads that have chosen the communicator watch this, as another may
  /// destroy it.
  const std::shared_ptr<SluiceCommunicator> lifetime{this, [](void *) {}};

protected:
  /// Looks for a failure that has not been recorded.
  virtual SluiceStatus poll() { return SLUICE_OK; }

  /// Lets go of the collectives that a failed call did not wait for.
  virtual void abandon(Call &call) {}

private:
  std::mutex mutex;
  std::atomic<SluiceStatus> status = SLUICE_OK;
  std::string message;
};

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_COMMUNICATOR_H
