//===- Protocol.h - What generated collectives rely on --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// passes/Collectives generates these structures and calls, and the kernels that
// use the mailboxes. Libraries on disk depend on them, so a change here needs a
// new SLUICE_ABI_VERSION.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_PROTOCOL_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_PROTOCOL_H

#include "sluice/Runtime/Abi.h"

#include <array>

namespace sluice::runtime {

//===----------------------------------------------------------------------===//
// Mailboxes
//===----------------------------------------------------------------------===//

/// A larger group has no kernel.
inline constexpr int64_t kMostKernelRanks = 16;
/// A kernel has at most this many workgroups, so that all fit on a GPU at once.
inline constexpr int64_t kChannels = 32;
inline constexpr int64_t kSlotBytes = 32768;

/// What one workgroup of a rank sends to its namesake on another.
///
/// The two take turns with the slots. A rank ends round n only once it has
/// heard from the other in round n, which the other begins only once it has
/// read all of round n - 1. So round n + 1 may overwrite that, and a rank needs
/// no second signal to know it.
struct Channel {
  /// The rounds so far. Only the receiver uses it, and it is in device memory
  /// because a graph replays a launch with the same arguments.
  alignas(128) uint32_t rounds;
  /// For the generic kernel: the round in a slot, and above it the signature.
  alignas(128) std::array<uint64_t, 2> signals;
  alignas(128) std::array<std::array<char, kSlotBytes>, 2> slots;
};

/// All that one rank receives from one other. The minimal kernel's slots hold
/// tags, for which the generic kernel's payload could be mistaken.
struct Inbox {
  std::array<Channel, kChannels> generic, minimal;
};

enum class Problem : uint8_t { Late = 1, Mismatch };

/// Why a kernel gave up. It is written as one word.
struct alignas(8) Report {
  Problem problem;
  /// The culprit's number among the peers.
  uint8_t peer;
  uint16_t unused;
  uint32_t signature;
};

/// The arguments that a kernel takes from the runtime.
struct KernelArguments {
  /// 1 if the kernel is to run, and 0 if another engine has the collective.
  int64_t runs;
  /// This rank's place in its group.
  int64_t position;
  /// A hash of the collective and its shapes.
  int64_t signature;
  /// How long to wait, in the ticks of LLVM's `readsteadycounter`.
  int64_t patience;
  /// In device memory. It is not zero once a kernel has given up, and later
  /// ones then neither send nor wait.
  uint32_t *hasFailed;
  /// In host memory.
  Report *report;
  /// For each peer, which are the other members in order: its inbox for this
  /// rank, and this rank's for it.
  std::array<Inbox *, kMostKernelRanks> outboxes, inboxes;
};

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

enum class CollectiveKind : int32_t { AllGather, AllReduce, ReduceScatter };

/// Those of upstream's `shard` dialect, with their numbers.
enum class Reduction : int32_t {
  Sum = 1,
  Max,
  Min,
  Product,
  Average,
  And,
  Or,
  Xor
};

/// A rank's index along this axis of the grid is `rank / stride % size`.
struct GridAxis {
  int64_t size, stride;
};

struct Message {
  SluiceTensor input;
  void *output;
};

struct Collective {
  /// The op's name and location.
  const char *name;
  CollectiveKind kind;
  Reduction reduction;
  /// The dimension that is gathered or scattered, or else 0.
  int64_t dimension;
  /// The group's axes, the slowest first.
  const GridAxis *axes;
  int64_t numAxes;
  const Message *messages;
  int64_t numMessages;
  /// Tells apart the ways in which kernels fill the slots. 0 if there is none.
  int64_t encoding;
  /// Whether other work comes before the wait.
  int64_t isOverlapped;
};

#pragma GCC visibility push(default)
extern "C" {

int64_t sluiceRank();

/// Has an engine start on `collective`, or fills in `arguments` and sends the
/// next launch to the stream for collectives.
SluiceStatus sluiceBeginStart(const Collective *collective,
                              KernelArguments *arguments);

/// Follows that launch, and gives a ticket for the wait.
SluiceStatus sluiceEndStart(int64_t *ticket);

SluiceStatus sluiceWait(int64_t ticket);

} // extern "C"
#pragma GCC visibility pop

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_PROTOCOL_H
