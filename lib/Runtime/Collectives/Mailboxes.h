//===- Mailboxes.h - The memory that collectives' kernels talk through ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each rank has a mailbox, with an inbox for each other rank of its node.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_MAILBOXES_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_MAILBOXES_H

#include "Runtime/Collectives/Communicator.h"
#include "Runtime/Collectives/PeerMemory.h"

#include <map>
#include <unordered_map>

namespace sluice::runtime {

/// The same for all ranks of a node.
uint64_t identifyNode();

class Mailboxes {
public:
  Mailboxes(const World &world, std::unique_ptr<PeerMemory> memory)
      : world(world), memory(std::move(memory)) {}

  /// All ranks call this together. If one cannot reach a mailbox of its node,
  /// that is an obstacle on all, and no failure.
  SluiceStatus connect();

  /// Why kernels cannot run `operation`, or nothing. It is the same on all
  /// ranks, even those of other groups.
  std::string findObstacle(const Operation &operation) const;

  void prepare(const Operation &operation, KernelArguments &arguments);

  /// KernelArguments::hasFailed, or null if no kernel can run.
  uint32_t *getFailureFlag() const;

  /// Fails if a kernel has given up.
  SluiceStatus poll();

  /// All that kernels may touch.
  std::vector<Buffer> getBuffers() const;

private:
  struct Identity {
    uint64_t node, process;
    Context context;
  };

  /// What the report of a kernel with some signature means.
  struct Sent {
    std::string inputs;
    std::vector<int> peers;
  };

  SluiceStatus create(uint64_t &key, MemoryName &name);
  SluiceStatus open(int peer, uint64_t key, const MemoryName &name);
  Report *findReport(std::string_view site);
  size_t getBytes() const;
  Inbox *findInbox(int receiver, int sender) const;

  const World &world;
  std::unique_ptr<PeerMemory> memory;
  std::vector<Identity> identities;
  /// The ranks of this node, and for each rank its mailbox, or null.
  std::vector<int> neighbours;
  std::vector<Memory> mailboxes;
  /// One for each op, so that a report says which gave up.
  Memory reports;
  std::string obstacle;
  std::mutex mutex;
  std::unordered_map<uint32_t, Sent> sent;
  /// The number of each op's report, by its name and location.
  std::map<std::string, size_t, std::less<>> sites;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_MAILBOXES_H
