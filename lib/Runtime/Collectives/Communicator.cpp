//===- Communicator.cpp - What all communicators share --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Communicator.h"

#include <cstdio>
#include <utility>

using namespace sluice::runtime;

static thread_local std::weak_ptr<SluiceCommunicator> currentCommunicator;

SluiceStatus World::shareFailure(SluiceStatus outcome,
                                 std::string &message) const {
  std::array<char, 512> own{};
  if (outcome != SLUICE_OK)
    std::snprintf(own.data(), own.size(), "on rank %d, %s", rank,
                  sluiceLastError());
  std::vector<decltype(own)> all;
  SLUICE_TRY(gather(own, all));
  message.clear();
  for (auto &text : all) {
    text.back() = '\0';
    if (message.empty())
      message = text.data();
  }
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::blame(int culprit, Problem problem,
                                    const std::string &what, Seconds timeout) {
  if (problem == Problem::Mismatch)
    return fail(SLUICE_COMMUNICATION_ERROR,
                "rank %d has another collective, or another shape, than %s",
                culprit, what.c_str());
  return fail(SLUICE_COMMUNICATION_ERROR,
              "rank %d did not arrive within %g s at %s", culprit,
              timeout.count(), what.c_str());
}

SluiceStatus SluiceCommunicator::record(SluiceStatus outcome) {
  if (outcome == SLUICE_OK)
    return outcome;
  std::scoped_lock lock(mutex);
  if (status == SLUICE_OK) {
    message = sluiceLastError();
    status = outcome;
  }
  return fail(status, "%s", message.c_str());
}

SluiceStatus SluiceCommunicator::check() {
  return record(hasFailed() ? status.load() : poll());
}

void SluiceCommunicator::endCall(Call &call) {
  if (call.getStatus() == SLUICE_OK)
    return;
  abandon(call);
  call.finish("an earlier call");
  record(fail(SLUICE_COMMUNICATION_ERROR, "this rank is out of step after %s",
              sluiceLastError()));
}

/// Any target of a kind can use a communicator for another.
static std::string_view getKind(std::string_view target) {
  if (!isOnGpu(target))
    return target.substr(0, 3);
  return getVendor(target) == Vendor::Amd ? "gfx" : "sm";
}

SluiceStatus sluice::runtime::findCommunicator(const char *target, int ranks,
                                               SluiceCommunicator *&found) {
  SluiceCommunicator *current = currentCommunicator.lock().get();
  if (!current)
    return fail(SLUICE_INVALID_ARGUMENT,
                "it runs on %d ranks, but this thread has no communicator; see "
                "sluiceSetCommunicator",
                ranks);
  if (current->world.ranks != ranks)
    return fail(SLUICE_INVALID_ARGUMENT,
                "it runs on %d ranks, but the communicator has %d", ranks,
                current->world.ranks);
  if (getKind(current->target) != getKind(target))
    return fail(SLUICE_INVALID_ARGUMENT,
                "it runs on %s, but the communicator is for %s", target,
                current->target.c_str());
  found = current;
  return SLUICE_OK;
}

//===----------------------------------------------------------------------===//
// Called by generated code
//===----------------------------------------------------------------------===//

int64_t sluice::runtime::sluiceRank() {
  return Call::current().communicator->world.rank;
}

/// A failure of `step` is the communicator's and the call's.
template <typename Step>
static SluiceStatus communicate(Step step) {
  Call &call = Call::current();
  return call.record(call.communicator->record(step(*call.communicator, call)));
}

SluiceStatus sluice::runtime::sluiceBeginStart(const Collective *collective,
                                               KernelArguments *arguments) {
  return communicate([&](SluiceCommunicator &communicator, Call &call) {
    *arguments = {};
    return communicator.beginStart(
        call, Operation(*collective, communicator.world.rank), *arguments);
  });
}

SluiceStatus sluice::runtime::sluiceEndStart(int64_t *ticket) {
  return communicate([&](SluiceCommunicator &communicator, Call &call) {
    return communicator.endStart(call, *ticket);
  });
}

SluiceStatus sluice::runtime::sluiceWait(int64_t ticket) {
  return communicate([&](SluiceCommunicator &communicator, Call &call) {
    return communicator.wait(call, ticket);
  });
}

//===----------------------------------------------------------------------===//
// Called by the host
//===----------------------------------------------------------------------===//

[[gnu::visibility("default")]] SluiceCommunicator *
sluiceSetCommunicator(SluiceCommunicator *communicator) {
  return std::exchange(currentCommunicator,
                       communicator ? communicator->lifetime : nullptr)
      .lock()
      .get();
}

[[gnu::visibility("default")]] SluiceStatus
sluiceCheckCommunicator(SluiceCommunicator *communicator) {
  if (!communicator)
    return fail(SLUICE_INVALID_ARGUMENT, "'communicator' is a null pointer");
  return communicator->check();
}

[[gnu::visibility("default")]] void
sluiceDestroyCommunicator(SluiceCommunicator *communicator) {
  // What has failed is torn down differently.
  if (communicator)
    communicator->check();
  delete communicator;
}
