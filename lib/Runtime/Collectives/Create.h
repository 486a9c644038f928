//===- Create.h - The communicator of each kind of target -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_CREATE_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_CREATE_H

#include "Runtime/Collectives/Communicator.h"

namespace sluice::runtime {

class Messenger;
using OwnedCommunicator = std::unique_ptr<SluiceCommunicator>;

/// `messenger` is null unless the host gave an MPI communicator.
SluiceStatus createCpuCommunicator(World world,
                                   std::shared_ptr<Messenger> messenger,
                                   OwnedCommunicator &created);

SluiceStatus
createSimulatedCommunicator(World world,
                            const SluiceCommunicatorOptions &options,
                            OwnedCommunicator &created);

SluiceStatus createGpuCommunicator(World world,
                                   const SluiceCommunicatorOptions &options,
                                   OwnedCommunicator &created);

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_CREATE_H
