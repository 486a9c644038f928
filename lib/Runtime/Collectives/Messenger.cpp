//===- Messenger.cpp - Messages between ranks, over MPI -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Messenger.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <numeric>
#include <thread>

using namespace sluice::runtime;
using std::chrono::steady_clock;

/// MPI counts in `int`.
static constexpr size_t kMostBytes = 1 << 30;
/// After this long, a rank that waits leaves its core to others.
static constexpr std::chrono::microseconds kBusyTime(200);

SluiceStatus Mpi::load(const Mpi *&mpi) {
  // Open MPI's components look for its symbols in the global scope.
  void *get = findInCompanion("libSluiceMpi.so", "sluiceMpi", RTLD_GLOBAL);
  if (!get)
    return fail(
        SLUICE_COMMUNICATION_ERROR,
        "cannot load MPI (%s); Sluice must be built where it is installed",
        dlerror());
  mpi = reinterpret_cast<const Mpi *(*)()>(get)();
  return SLUICE_OK;
}

SluiceStatus Messenger::open(const void *mpiCommunicator, World &world,
                             std::shared_ptr<Messenger> &messenger) {
  const Mpi *mpi = nullptr;
  SLUICE_TRY(Mpi::load(mpi));
  messenger = std::make_shared<Messenger>();
  messenger->timeout = world.timeout;
  State &state = *messenger->state;
  MpiLink::Request request = 0;
  SLUICE_TRY(mpi->open(mpiCommunicator, state.link, request));
  SLUICE_TRY(messenger->await(request, steady_clock::now() + world.timeout,
                              state.isOpen));
  if (!state.isOpen)
    return fail(SLUICE_COMMUNICATION_ERROR,
                "not all ranks arrived within %g s to create the communicator",
                world.timeout.count());
  world.rank = state.link->rank;
  world.ranks = state.link->ranks;
  world.exchange = std::bind_front(&Messenger::exchange, messenger);
  return SLUICE_OK;
}

Messenger::~Messenger() {
  if (state->isOpen && state->unfinished.empty())
    state->link->close();
  else if (state->link)
    std::ignore = state.release();
}

SluiceStatus Messenger::await(MpiLink::Request &request, Deadline deadline,
                              bool &isDone) {
  auto begin = steady_clock::now();
  while (true) {
    auto now = steady_clock::now();
    SLUICE_TRY(state->link->test(request, isDone));
    if (isDone || now > deadline)
      return SLUICE_OK;
    // A large message moves only while it is tested, so the naps are short.
    if (now - begin > kBusyTime)
      std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

SluiceStatus Messenger::start(const std::shared_ptr<Transfer> &transfer,
                              std::span<const int> members) {
  state->unfinished.push_back(transfer);
  MpiLink &link = *state->link;
  for (size_t position = 0; position < members.size(); ++position) {
    if (members[position] == link.rank)
      continue;
    Transfer::Peer &peer =
        transfer->peers.emplace_back(Transfer::Peer{members[position]});
    auto swap = [&](const void *ours, void *theirs, size_t bytes) {
      auto count = static_cast<int>(std::min(bytes, kMostBytes));
      SLUICE_TRY(
          link.receive(peer.rank, theirs, count, peer.requests.emplace_back()));
      return link.send(peer.rank, ours, count, peer.requests.emplace_back());
    };
    SLUICE_TRY(
        swap(&transfer->signature, &peer.signature, sizeof(peer.signature)));
    const std::vector<char> &piece =
        transfer->sent[position % transfer->sent.size()];
    peer.received.resize(piece.size());
    for (size_t at = 0; at < piece.size(); at += kMostBytes)
      SLUICE_TRY(swap(&piece[at], &peer.received[at], piece.size() - at));
  }
  return SLUICE_OK;
}

SluiceStatus Messenger::finish(const std::shared_ptr<Transfer> &transfer) {
  Deadline deadline = steady_clock::now() + timeout;
  auto awaitNext = [&](Transfer::Peer &peer) -> SluiceStatus {
    bool isDone = false;
    SLUICE_TRY(await(peer.requests.front(), deadline, isDone));
    if (!isDone || peer.signature != transfer->signature)
      return blame(peer.rank, isDone ? Problem::Mismatch : Problem::Late,
                   transfer->description, timeout);
    peer.requests.pop_front();
    return SLUICE_OK;
  };
  // All signatures come first, as a rank that has seen a wrong one sends no
  // more.
  for (Transfer::Peer &peer : transfer->peers)
    SLUICE_TRY(awaitNext(peer));
  for (Transfer::Peer &peer : transfer->peers)
    while (!peer.requests.empty())
      SLUICE_TRY(awaitNext(peer));
  state->unfinished.remove(transfer);
  return SLUICE_OK;
}

SluiceStatus Messenger::exchange(const void *own, void *all, size_t bytes) {
  auto transfer = std::make_shared<Transfer>();
  transfer->description = "an exchange between all ranks";
  transfer->signature = bytes;
  transfer->sent.emplace_back(static_cast<const char *>(own),
                              static_cast<const char *>(own) + bytes);
  std::vector<int> members(state->link->ranks);
  std::iota(members.begin(), members.end(), 0);
  SLUICE_TRY(start(transfer, members));
  SLUICE_TRY(finish(transfer));
  // `World::gather` has put this rank's bytes in place.
  for (const Transfer::Peer &peer : transfer->peers)
    std::memcpy(static_cast<char *>(all) + peer.rank * bytes,
                peer.received.data(), bytes);
  return SLUICE_OK;
}
