//===- Messenger.h - Messages between ranks, over MPI ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MPI's own collectives cannot say which rank is missing or has another size,
// and a group for them cannot be made without blocking. So ranks send each
// other their pieces, each after a signature.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_MESSENGER_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_MESSENGER_H

#include "Runtime/Collectives/Communicator.h"
#include "Runtime/Collectives/Mpi/Mpi.h"

#include <list>

namespace sluice::runtime {

/// What a rank has under way with its peers. MPI cannot be made to let go of
/// the buffers, so they are copies.
struct Transfer {
  struct Peer {
    int rank;
    uint32_t signature = 0;
    std::vector<char> received = {};
    /// That of the signature is first.
    std::list<MpiLink::Request> requests = {};
  };

  std::string description;
  uint32_t signature = 0;
  /// One piece for all members, or one for each.
  std::vector<std::vector<char>> sent;
  std::list<Peer> peers;
};

class Messenger {
public:
  /// Also gives `world` its ranks and its exchange.
  static SluiceStatus open(const void *mpiCommunicator, World &world,
                           std::shared_ptr<Messenger> &messenger);
  Messenger() = default;
  Messenger(const Messenger &) = delete;
  Messenger &operator=(const Messenger &) = delete;
  ~Messenger();

  /// Sends the other `members` their pieces. Until `finish` has succeeded,
  /// the messenger keeps `transfer` alive.
  SluiceStatus start(const std::shared_ptr<Transfer> &transfer,
                     std::span<const int> members);
  SluiceStatus finish(const std::shared_ptr<Transfer> &transfer);

private:
  using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

  SluiceStatus await(MpiLink::Request &request, Deadline deadline,
                     bool &isDone);
  SluiceStatus exchange(const void *own, void *all, size_t bytes);

  struct State {
    std::unique_ptr<MpiLink> link;
    bool isOpen = false;
    std::list<std::shared_ptr<Transfer>> unfinished;
  };
  /// Is never freed if MPI may still write to it.
  std::unique_ptr<State> state = std::make_unique<State>();
  Seconds timeout{};
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_MESSENGER_H
