//===- SimulatedCommunicator.cpp - Collectives of simulated GPUs ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Create.h"
#include "Runtime/Collectives/Mailboxes.h"

using namespace sluice::runtime;

namespace {
/// A simulated launch returns when its kernel has ended, so a collective is
/// over before its wait.
class SimulatedCommunicator final : public SluiceCommunicator {
public:
  using SluiceCommunicator::SluiceCommunicator;

  SluiceStatus connect() {
    SLUICE_TRY(mailboxes.connect());
    buffers = mailboxes.getBuffers();
    return SLUICE_OK;
  }

  SluiceStatus beginStart(Call &call, const Operation &operation,
                          KernelArguments &arguments) override {
    if (std::string obstacle = mailboxes.findObstacle(operation);
        !obstacle.empty())
      return fail(SLUICE_COMMUNICATION_ERROR, "cannot simulate %s: %s",
                  operation.describe().c_str(), obstacle.c_str());
    mailboxes.prepare(operation, arguments);
    call.mailboxes = buffers;
    return SLUICE_OK;
  }

  SluiceStatus endStart(Call &call, int64_t &ticket) override {
    call.mailboxes = {};
    ticket = 0;
    return mailboxes.poll();
  }

  SluiceStatus wait(Call &, int64_t) override { return SLUICE_OK; }

private:
  Mailboxes mailboxes{world, createSimulatedMemory()};
  std::vector<Buffer> buffers;
};
} // namespace

SluiceStatus sluice::runtime::createSimulatedCommunicator(
    World world, const SluiceCommunicatorOptions &options,
    OwnedCommunicator &created) {
  auto communicator =
      std::make_unique<SimulatedCommunicator>(std::move(world), options.target);
  SLUICE_TRY(communicator->connect());
  created = std::move(communicator);
  return SLUICE_OK;
}
