//===- Mailboxes.cpp - The memory that collectives' kernels talk through --===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Mailboxes.h"

#include <algorithm>
#include <bit>
#include <fstream>
#include <map>
#include <random>
#include <unistd.h>

using namespace sluice::runtime;

/// The first is shared by the ops that find no other free.
static constexpr size_t kReports = 1024;

namespace {
/// The start of a mailbox. Its inboxes follow.
struct alignas(Inbox) Header {
  uint32_t hasFailed;
};

/// The mailboxes of this process's ranks. These share ownership of them, so a
/// rank that is late writes to no memory that has been freed.
class Registry {
public:
  static Registry &get() {
    static auto *registry = new Registry;
    return *registry;
  }

  uint64_t add(const Memory &mailbox) {
    std::scoped_lock lock(mutex);
    std::erase_if(all,
                  [](const auto &entry) { return entry.second.expired(); });
    all[++lastKey] = mailbox;
    return lastKey;
  }

  Memory find(uint64_t key) {
    std::scoped_lock lock(mutex);
    return all[key].lock();
  }

private:
  std::mutex mutex;
  std::map<uint64_t, std::weak_ptr<void>> all;
  uint64_t lastKey = 0;
};
} // namespace

// Containers share their host's kernel, but not its name or its memory.
uint64_t sluice::runtime::identifyNode() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return std::hash<std::string>()(boot + name.data());
}

/// A process's number alone may be repeated in another container.
static uint64_t identifyProcess() {
  static const uint64_t salt = std::random_device()();
  return salt << 32 | getpid();
}

size_t Mailboxes::getBytes() const {
  return sizeof(Header) + (neighbours.size() - 1) * sizeof(Inbox);
}

Inbox *Mailboxes::findInbox(int receiver, int sender) const {
  auto *inboxes = reinterpret_cast<Inbox *>(
      static_cast<Header *>(mailboxes[receiver].get()) + 1);
  return inboxes +
         (std::ranges::find(neighbours, sender) - neighbours.begin()) -
         (sender > receiver);
}

SluiceStatus Mailboxes::create(uint64_t &key, MemoryName &name) {
  Memory &own = mailboxes[world.rank];
  SLUICE_TRY(memory->allocateOnHost(kReports * sizeof(Report), reports));
  SLUICE_TRY(memory->allocate(getBytes(), own));
  key = Registry::get().add(own);
  bool isOneProcess = std::ranges::all_of(neighbours, [&](int peer) {
    return identities[peer].process == identifyProcess();
  });
  return isOneProcess ? SLUICE_OK : memory->publish(own, name);
}

SluiceStatus Mailboxes::open(int peer, uint64_t key, const MemoryName &name) {
  if (identities[peer].process != identifyProcess())
    return memory->open(name, getBytes(), mailboxes[peer]);
  mailboxes[peer] = Registry::get().find(key);
  if (!mailboxes[peer])
    return fail(SLUICE_COMMUNICATION_ERROR, "rank %d has left", peer);
  return memory->reach(identities[peer].context);
}

SluiceStatus Mailboxes::connect() {
  Identity own{identifyNode(), identifyProcess(), memory->context};
  SLUICE_TRY(world.gather(own, identities));
  for (int rank = 0; rank < world.ranks; ++rank)
    if (identities[rank].node == own.node)
      neighbours.push_back(rank);
  mailboxes.resize(world.ranks);

  struct Address {
    uint64_t key;
    MemoryName name;
  } address{};
  SLUICE_TRY(world.shareFailure(create(address.key, address.name), obstacle));
  if (!obstacle.empty())
    return SLUICE_OK;
  std::vector<Address> addresses;
  SLUICE_TRY(world.gather(address, addresses));
  SluiceStatus outcome = SLUICE_OK;
  for (int peer : neighbours)
    if (outcome == SLUICE_OK)
      outcome = open(peer, addresses[peer].key, addresses[peer].name);
  return world.shareFailure(outcome, obstacle);
}

std::string Mailboxes::findObstacle(const Operation &operation) const {
  if (!obstacle.empty())
    return "the ranks cannot share memory: " + obstacle;
  if (operation.collective.encoding == 0)
    return "a kernel serves at most " + std::to_string(kMostKernelRanks) +
           " ranks";
  if (std::ssize(neighbours) == world.ranks)
    return "";
  for (int rank = 0; rank < world.ranks; ++rank)
    for (auto [size, stride] : operation.axes)
      if (rank / stride % size != 0 &&
          identities[rank].node != identities[rank - stride].node)
        return "its ranks are on several nodes";
  return "";
}

uint32_t *Mailboxes::getFailureFlag() const {
  auto *header = static_cast<Header *>(mailboxes[world.rank].get());
  return obstacle.empty() ? &header->hasFailed : nullptr;
}

Report *Mailboxes::findReport(std::string_view site) {
  auto known = sites.find(site);
  if (known == sites.end() && sites.size() + 1 < kReports)
    known = sites.emplace(site, sites.size() + 1).first;
  return static_cast<Report *>(reports.get()) +
         (known == sites.end() ? 0 : known->second);
}

void Mailboxes::prepare(const Operation &operation,
                        KernelArguments &arguments) {
  arguments.runs = 1;
  arguments.position = operation.position;
  arguments.signature = operation.signature;
  arguments.patience =
      static_cast<int64_t>(world.timeout.count() * memory->hertz);
  arguments.hasFailed = getFailureFlag();
  std::vector<int> peers = operation.members;
  std::erase(peers, world.rank);
  for (size_t i = 0; i < peers.size(); ++i) {
    arguments.outboxes[i] = findInbox(peers[i], world.rank);
    arguments.inboxes[i] = findInbox(world.rank, peers[i]);
  }
  std::scoped_lock lock(mutex);
  arguments.report = findReport(operation.collective.name);
  if (!sent.contains(operation.signature))
    sent[operation.signature] = {operation.describeInputs(), std::move(peers)};
}

SluiceStatus Mailboxes::poll() {
  std::scoped_lock lock(mutex);
  auto *words = static_cast<uint64_t *>(reports.get());
  for (size_t i = 0; words && i <= sites.size(); ++i) {
    uint64_t word = std::atomic_ref(words[i]).load();
    if (word == 0)
      continue;
    auto found = std::bit_cast<Report>(word);
    auto site = std::ranges::find_if(
        sites, [&](const auto &entry) { return entry.second == i; });
    const auto &[inputs, peers] = sent[found.signature];
    return blame(found.peer < peers.size() ? peers[found.peer] : -1,
                 found.problem,
                 (site == sites.end() ? "a collective" : site->first) + inputs,
                 world.timeout);
  }
  return SLUICE_OK;
}

std::vector<Buffer> Mailboxes::getBuffers() const {
  auto describe = [](const char *name, const Memory &memory, size_t bytes) {
    return Buffer{name, reinterpret_cast<uintptr_t>(memory.get()), bytes,
                  /*isWritten=*/true};
  };
  std::vector<Buffer> buffers = {
      describe("reports", reports, kReports * sizeof(Report))};
  for (int rank : neighbours)
    buffers.push_back(describe("mailbox", mailboxes[rank], getBytes()));
  return buffers;
}
