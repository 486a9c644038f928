//===- Create.cpp - The communicator of each kind of target ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Create.h"

#include "Runtime/Collectives/Messenger.h"

using namespace sluice::runtime;

static SluiceStatus checkOptions(const SluiceCommunicatorOptions &options) {
  if (options.size != sizeof(options))
    return fail(SLUICE_INVALID_ARGUMENT,
                "the options' size must be %zu, but is %zu", sizeof(options),
                options.size);
  std::string_view target = options.target ? options.target : "";
  if (isOnGpu(target) && !target.starts_with("sm_") &&
      !target.starts_with("gfx"))
    return fail(SLUICE_INVALID_ARGUMENT, "'%s' is no target",
                std::string(target).c_str());
  if (!(options.timeoutSeconds >= 0 &&
        options.timeoutSeconds <= kLongestTimeout))
    return fail(SLUICE_INVALID_ARGUMENT,
                "the time-out must be from 0 to %.0f s, but is %g",
                kLongestTimeout, options.timeoutSeconds);
  if (options.engine < SLUICE_ENGINE_AUTO ||
      options.engine > SLUICE_ENGINE_NCCL)
    return fail(SLUICE_INVALID_ARGUMENT, "%d is no engine", options.engine);
  if (!isOnGpu(target) &&
      (options.nccl || options.engine == SLUICE_ENGINE_NCCL))
    return fail(SLUICE_INVALID_ARGUMENT,
                "NCCL needs a GPU, but the target is %s", options.target);
  if (target == "cpu" && options.engine == SLUICE_ENGINE_KERNELS)
    return fail(SLUICE_INVALID_ARGUMENT,
                "the CPU target has no kernels for collectives");
  if (options.exchange && !options.mpi &&
      (options.rank < 0 || options.rank >= options.ranks))
    return fail(SLUICE_INVALID_ARGUMENT, "there is no rank %d of %d",
                options.rank, options.ranks);
  if (options.ranks > 1 && !options.mpi && !options.exchange && !options.nccl)
    return fail(SLUICE_INVALID_ARGUMENT,
                "%d ranks need 'mpi', 'exchange' or 'nccl' to find each other",
                options.ranks);
  return SLUICE_OK;
}

static void useHostsExchange(const SluiceCommunicatorOptions &options,
                             World &world) {
  world.rank = options.rank;
  world.ranks = options.ranks;
  world.exchange = [options](const void *own, void *all,
                             size_t bytes) -> SluiceStatus {
    if (int32_t code = options.exchange(options.context, own, all, bytes))
      return fail(SLUICE_COMMUNICATION_ERROR,
                  "the host's exchange failed with %d", code);
    return SLUICE_OK;
  };
}

static SluiceStatus create(const SluiceCommunicatorOptions &options,
                           OwnedCommunicator &created) {
  SLUICE_TRY(checkOptions(options));
  World world;
  if (options.timeoutSeconds != 0)
    world.timeout = Seconds(options.timeoutSeconds);
  std::shared_ptr<Messenger> messenger;
  if (options.mpi)
    SLUICE_TRY(Messenger::open(options.mpi, world, messenger));
  else if (options.exchange)
    useHostsExchange(options, world);
  if (options.mpi && options.ranks != 0 &&
      (options.rank != world.rank || options.ranks != world.ranks))
    return fail(
        SLUICE_INVALID_ARGUMENT,
        "this is rank %d of %d, but in MPI's communicator rank %d of %d",
        options.rank, options.ranks, world.rank, world.ranks);

  std::string_view target = options.target;
  if (target == "cpu")
    return createCpuCommunicator(world, messenger, created);
  if (isOnGpu(target))
    return createGpuCommunicator(world, options, created);
  return createSimulatedCommunicator(world, options, created);
}

[[gnu::visibility("default")]] SluiceStatus
sluiceCreateCommunicator(const SluiceCommunicatorOptions *options,
                         SluiceCommunicator **communicator) {
  if (!options || !communicator)
    return fail(SLUICE_INVALID_ARGUMENT, "'%s' is a null pointer",
                options ? "communicator" : "options");
  OwnedCommunicator created;
  SluiceStatus status = create(*options, created);
  *communicator = created.release();
  return status;
}
