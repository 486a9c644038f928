//===- MinimalKernel.cpp - The kernel of small, static pieces -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A fence between the data and its signal takes longer than all else here. So
// the signal rides with the data. Each word of 64 bits, which arrives whole,
// has 32 of payload under a tag:
//
//   63   62 ... 55   54 ........ 32   31 ..... 0
//   1    the round   the signature    any payload
//
// A lane sends its words once, and looks at the same places in its inboxes
// until all have this round's tag. It clears those places in two of every 256
// rounds, one for each slot, so that an old tag never passes for a new one.
//
//===----------------------------------------------------------------------===//

#include "Collectives/ExchangeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::collectives;

static constexpr auto kUnordered = LLVM::AtomicOrdering::monotonic;
static constexpr int64_t kRounds = 256;
static constexpr int64_t kSignatures = 1 << 23;
static constexpr int64_t kTag = int64_t{1} << 32;
/// A *plane* of a slot has one word for each lane.
static constexpr int64_t kPlaneBytes = kLanes * sizeof(uint64_t);
static_assert(2 * kMostSteps * kPlaneBytes <= runtime::kSlotBytes);

namespace {
/// This lane's line to one peer.
struct Line {
  Value counter;
  Int round, tag;
  /// The lane's word in the first plane.
  Value outgoing, incoming;
};

/// One unit of each lane's.
struct Step {
  size_t piece;
  Int unit, exists;
  SmallVector<Value> parts;
  int64_t firstPlane, planes;
};

class MinimalKernel {
public:
  explicit MinimalKernel(ExchangeBuilder &x) : x(x), b(x.b) {}

  void build();

private:
  Line connect(int64_t peer);
  SmallVector<Step> readSteps();
  void send(const Step &step);
  void receive(const Step &step);
  /// The tags' bits that differ from the line's, in any of `words`.
  Int compareTags(const Line &line, ValueRange words);
  void clear(const Line &line);

  Value getWord(Value first, int64_t plane) {
    return x.offset(first, b.i32(plane * kPlaneBytes));
  }

  ExchangeBuilder &x;
  KernelBuilder &b;
  SmallVector<Line> lines;
};
} // namespace

Line MinimalKernel::connect(int64_t peer) {
  ExchangeBuilder::Channel in = x.getChannel(x.in.inboxes[peer]);
  Int round = b.wrap(x.load(b.getI32Type(), in.rounds));
  Int place = round % 2 * runtime::kSlotBytes + x.lane * sizeof(uint64_t);
  Int tag = (round % kRounds + kRounds) * kSignatures |
            b.wrap(x.in.signature) % kSignatures;
  return {in.rounds, round, tag,
          x.offset(x.getChannel(x.in.outboxes[peer]).slots, place),
          x.offset(in.slots, place)};
}

SmallVector<Step> MinimalKernel::readSteps() {
  SmallVector<Step> steps;
  int64_t stride = x.plan.getWorkgroups() * kLanes, plane = 0;
  for (auto [index, piece] : llvm::enumerate(x.plan.pieces)) {
    for (int64_t first = 0; first < piece.units; first += stride) {
      Int unit = x.workgroup * kLanes + x.lane + first;
      bool isWhole = first + stride <= piece.units;
      // Without a branch, the load is under way together with the rounds'.
      steps.push_back(
          {index, unit,
           isWhole ? b.constant(b.getI1Type(), 1) : unit < piece.units,
           x.read(index, isWhole ? unit : unit.min(piece.units - 1)), plane,
           piece.getUnitBytes() / 4});
      plane += steps.back().planes;
    }
  }
  return steps;
}

void MinimalKernel::send(const Step &step) {
  auto type = VectorType::get(step.planes, b.getI32Type());
  for (auto [line, part] : llvm::zip(lines, step.parts)) {
    Value payloads = b.createOrFold<LLVM::BitcastOp>(type, part);
    for (int64_t i : llvm::seq(step.planes)) {
      Int payload = b.wrap(vector::ExtractOp::create(b, payloads, i));
      x.store(line.tag.to(b.getI64Type()) * kTag | payload.to(b.getI64Type()),
              getWord(line.outgoing, step.firstPlane + i), kUnordered);
    }
  }
}

Int MinimalKernel::compareTags(const Line &line, ValueRange words) {
  Int difference = b.i32(0);
  for (Value word : words)
    difference =
        ((b.wrap(word) / kTag).to(b.getI32Type()) ^ line.tag) | difference;
  return difference;
}

void MinimalKernel::receive(const Step &step) {
  auto ofPeer = [&](ValueRange words, int64_t peer) {
    return words.slice(peer * step.planes, step.planes);
  };
  auto look = [&] {
    SmallVector<Value> words;
    for (const Line &line : lines)
      for (int64_t i : llvm::seq(step.planes))
        words.push_back(x.load(b.getI64Type(),
                               getWord(line.incoming, step.firstPlane + i),
                               kUnordered));
    Int difference = b.i32(0);
    for (int64_t peer : llvm::seq(x.peers))
      difference = compareTags(lines[peer], ofPeer(words, peer)) | difference;
    return ExchangeBuilder::Look{words, difference.equals(0)};
  };
  auto judge = [&](ValueRange words) {
    // A word of this round with another signature has the least difference.
    Value culprit = b.i32(0);
    Int least = b.i32(-1);
    for (int64_t peer : llvm::seq(x.peers)) {
      for (Value word : ofPeer(words, peer)) {
        Int belowDifference = compareTags(lines[peer], word) - 1;
        culprit = b.select(belowDifference < least, b.i32(peer), culprit);
        least = belowDifference.min(least);
      }
    }
    return ExchangeBuilder::Verdict{culprit, least < kSignatures - 1};
  };

  ValueRange words = x.await(look, judge);
  SmallVector<Value> parts;
  for (int64_t peer : llvm::seq(x.peers)) {
    auto payloads =
        llvm::map_to_vector(ofPeer(words, peer), [&](Value word) -> Value {
          return b.wrap(word).to(b.getI32Type());
        });
    parts.push_back(b.createOrFold<LLVM::BitcastOp>(
        x.plan.pieces[step.piece].unit,
        vector::FromElementsOp::create(
            b, VectorType::get(step.planes, b.getI32Type()), payloads)));
  }
  parts.push_back(step.parts.back());
  x.deliver(step.piece, step.unit, parts);
}

void MinimalKernel::clear(const Line &line) {
  b.loop(b.i32(0), b.i32(runtime::kSlotBytes), b.i32(kPlaneBytes),
         [&](Int plane) {
           x.store(b.constant(b.getI64Type(), 0),
                   x.offset(line.incoming, plane), kUnordered);
         });
}

void MinimalKernel::build() {
  for (int64_t peer : llvm::seq(x.peers))
    lines.push_back(connect(peer));
  SmallVector<Step> steps = readSteps();
  // A rank that has given up no longer knows which slots its peers have read.
  Int maySend = x.hasFailed() ^ 1;
  for (const Step &step : steps)
    b.when(step.exists & maySend, [&] { send(step); });
  for (const Step &step : steps)
    b.when(step.exists, [&] { receive(step); });

  for (const Line &line : lines)
    b.when(line.round % kRounds < 2, [&] { clear(line); });
  x.synchronize();
  b.when(x.lane.equals(0), [&] {
    for (const Line &line : lines)
      x.store(line.round + 1, line.counter);
  });
}

void collectives::buildMinimalKernel(ExchangeBuilder &x) {
  MinimalKernel(x).build();
}
