//===- CpuCommunicator.cpp - Collectives of the CPU target ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Create.h"
#include "Runtime/Collectives/Messenger.h"

#include <algorithm>
#include <map>

using namespace sluice::runtime;

/// The pieces of all parts for the member at `position`, end to end.
static std::vector<char> pack(const Operation &operation, int64_t position) {
  bool scatters = operation.collective.kind == CollectiveKind::ReduceScatter;
  int64_t turns = scatters ? std::ssize(operation.members) : 1;
  std::vector<char> packed;
  for (const Part &part : operation.parts) {
    for (int64_t row = 0; part.rowBytes != 0 && row < part.rows; ++row) {
      const char *first = part.input + (row * turns + position) * part.rowBytes;
      packed.insert(packed.end(), first, first + part.rowBytes);
    }
  }
  return packed;
}

static void interleave(const Part &part, std::span<const char *const> pieces) {
  char *next = part.output;
  for (int64_t row = 0; part.rowBytes != 0 && row < part.rows; ++row)
    for (const char *piece : pieces)
      next = std::copy_n(piece + row * part.rowBytes, part.rowBytes, next);
}

namespace {
/// The input is read at the start, and the result written at the wait.
class CpuCommunicator final : public SluiceCommunicator {
public:
  CpuCommunicator(World world, std::shared_ptr<Messenger> messenger)
      : SluiceCommunicator(std::move(world), "cpu"),
        messenger(std::move(messenger)) {}

  SluiceStatus beginStart(Call &, const Operation &operation,
                          KernelArguments &) override {
    auto transfer = std::make_shared<Transfer>();
    transfer->description = operation.describe();
    transfer->signature = operation.signature;
    const Collective &collective = operation.collective;
    bool scatters = collective.kind == CollectiveKind::ReduceScatter;
    try {
      for (int64_t i = 0; i < (scatters ? std::ssize(operation.members) : 1);
           ++i)
        transfer->sent.push_back(pack(operation, i));
      pending[++lastTicket] = {collective.kind, collective.reduction,
                               operation.position, operation.parts, transfer};
      return messenger ? messenger->start(transfer, operation.members)
                       : SLUICE_OK;
    } catch (const std::bad_alloc &) {
      return fail(SLUICE_COMMUNICATION_ERROR, "out of memory for %s",
                  transfer->description.c_str());
    }
  }

  SluiceStatus endStart(Call &, int64_t &ticket) override {
    ticket = lastTicket;
    return SLUICE_OK;
  }

  SluiceStatus wait(Call &, int64_t ticket) override {
    auto [kind, reduction, position, parts, transfer] =
        std::move(pending.extract(ticket).mapped());
    if (messenger)
      SLUICE_TRY(messenger->finish(transfer));
    std::vector<const char *> pieces;
    for (const Transfer::Peer &peer : transfer->peers)
      pieces.push_back(peer.received.data());
    pieces.insert(pieces.begin() + position,
                  transfer->sent[position % transfer->sent.size()].data());
    for (const Part &part : parts) {
      if (kind == CollectiveKind::AllGather)
        interleave(part, pieces);
      else
        reduce(reduction, part.type, pieces, part.output, part.getPieceBytes());
      for (const char *&piece : pieces)
        piece += part.getPieceBytes();
    }
    return SLUICE_OK;
  }

private:
  struct Pending {
    CollectiveKind kind;
    Reduction reduction;
    int position;
    std::vector<Part> parts;
    std::shared_ptr<Transfer> transfer;
  };

  std::shared_ptr<Messenger> messenger;
  std::map<int64_t, Pending> pending;
  int64_t lastTicket = 0;
};
} // namespace

SluiceStatus
sluice::runtime::createCpuCommunicator(World world,
                                       std::shared_ptr<Messenger> messenger,
                                       OwnedCommunicator &created) {
  if (world.ranks > 1 && !messenger)
    return fail(SLUICE_INVALID_ARGUMENT,
                "on the CPU, %d ranks need an MPI communicator", world.ranks);
  created =
      std::make_unique<CpuCommunicator>(std::move(world), std::move(messenger));
  return SLUICE_OK;
}
