//===- GenericKernel.cpp - The kernel of pieces of any size ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A workgroup repeats rounds until its share of every piece has gone:
//
//   fill a slot of each peer's
//   one lane for each peer: signal it, and wait for its signal
//   place or reduce what this rank's slots hold
//
// The pieces have equal shares of a slot. Successive workgroups take successive
// runs of units, so that even a small piece is spread over several.
//
//===----------------------------------------------------------------------===//

#include "Collectives/ExchangeBuilder.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::collectives;
using LLVM::AtomicOrdering;

static_assert(StartOpInterface::kMostInputs * kLanes * 16 <=
              runtime::kSlotBytes);

namespace {
class GenericKernel {
public:
  explicit GenericKernel(ExchangeBuilder &x)
      : x(x), b(x.b),
        stride(b.wrap(gpu::GridDimOp::create(b, gpu::Dimension::x))
                   .to(b.getI64Type()) *
               kLanes),
        shareBytes(
            runtime::kSlotBytes /
            static_cast<int64_t>(llvm::PowerOf2Ceil(x.plan.pieces.size()))) {}

  void build();

private:
  /// The units of a piece that all workgroups move in one round.
  Int getRoundUnits(size_t piece) const {
    return stride * (shareBytes / kLanes / x.plan.pieces[piece].getUnitBytes());
  }

  /// Visits this lane's units of a round, each with its offset in a slot.
  void forEachUnit(Int round,
                   function_ref<void(size_t piece, Int unit, Int place)> visit);
  void signalAndWait(ArrayRef<Int> counts);
  void buildRound(Int round);

  ExchangeBuilder &x;
  KernelBuilder &b;
  Int stride;
  int64_t shareBytes;
};
} // namespace

void GenericKernel::forEachUnit(Int round,
                                function_ref<void(size_t, Int, Int)> visit) {
  for (auto [index, piece] : llvm::enumerate(x.plan.pieces)) {
    Int first = round * getRoundUnits(index);
    Int end = (first + getRoundUnits(index)).min(x.in.tensors[index].units);
    Int place = x.lane * piece.getUnitBytes() + index * shareBytes;
    b.loop(first + (x.workgroup * kLanes + x.lane).to(b.getI64Type()), end,
           stride, Value(place),
           [&](Int unit, ValueRange places) -> SmallVector<Value> {
             visit(index, unit, b.wrap(places[0]));
             return {b.wrap(places[0]) + kLanes * piece.getUnitBytes()};
           });
  }
}

/// For the peer whose number is the lane's. `counts` are of the rounds so far.
void GenericKernel::signalAndWait(ArrayRef<Int> counts) {
  auto pick = [&](auto values) {
    Value own = values[0];
    for (int64_t peer : llvm::seq<int64_t>(1, x.peers))
      own = b.select(x.lane.equals(peer), values[peer], own);
    return own;
  };
  Type i64 = b.getI64Type();
  ExchangeBuilder::Channel in = x.getChannel(pick(x.in.inboxes)),
                           out = x.getChannel(pick(x.in.outboxes));
  Int count = b.wrap(pick(counts)), slot = count % 2 * sizeof(uint64_t);
  Int signal =
      b.wrap(x.in.signature).to(i64) * (int64_t{1} << 32) | (count + 1).to(i64);
  // If any lane has seen a failure and sent nothing, this sees it too.
  b.when(x.hasFailed() ^ 1, [&] {
    x.store(signal, x.offset(out.signals, slot), AtomicOrdering::release);
  });
  x.store(count + 1, in.rounds);
  x.await(
      [&] {
        Int word =
            x.load(i64, x.offset(in.signals, slot), AtomicOrdering::acquire);
        return ExchangeBuilder::Look{{word}, word.equals(signal)};
      },
      [&](ValueRange words) {
        return ExchangeBuilder::Verdict{
            x.lane, b.wrap(words[0]).to(b.getI32Type()).equals(count + 1)};
      });
}

void GenericKernel::buildRound(Int round) {
  SmallVector<Int> counts;
  SmallVector<Value> outgoing, incoming;
  for (auto [inbox, outbox] : llvm::zip_equal(x.in.inboxes, x.in.outboxes)) {
    ExchangeBuilder::Channel in = x.getChannel(inbox);
    counts.push_back(b.wrap(x.load(b.getI32Type(), in.rounds)));
    Int slot = counts.back() % 2 * runtime::kSlotBytes;
    outgoing.push_back(x.offset(x.getChannel(outbox).slots, slot));
    incoming.push_back(x.offset(in.slots, slot));
  }

  if (x.peers != 0) {
    // A rank that has given up no longer knows which slots its peers have read.
    Int maySend = x.hasFailed() ^ 1;
    forEachUnit(round, [&](size_t piece, Int unit, Int place) {
      SmallVector<Value> parts = x.read(piece, unit);
      b.when(maySend, [&] {
        for (auto [slot, part] : llvm::zip(outgoing, parts))
          x.store(part, x.offset(slot, place));
      });
    });
    x.prepareRelease();
    x.synchronize();
    b.when(x.lane < x.peers, [&] { signalAndWait(counts); });
    x.synchronize();
  }

  forEachUnit(round, [&](size_t piece, Int unit, Int place) {
    auto parts = llvm::map_to_vector(incoming, [&](Value slot) {
      return x.load(x.plan.pieces[piece].unit, x.offset(slot, place));
    });
    parts.push_back(x.read(piece, unit).back());
    x.deliver(piece, unit, parts);
  });
}

void GenericKernel::build() {
  // Even empty pieces take a round, in which the signatures are compared.
  Int zero = b.constant(b.getI64Type(), 0), one = zero + 1, rounds = one;
  for (auto [index, tensors] : llvm::enumerate(x.in.tensors))
    rounds = rounds.max(b.wrap(tensors.units).ceilDiv(getRoundUnits(index)));
  b.loop(zero, rounds, one, [&](Int round) { buildRound(round); });
}

void collectives::buildGenericKernel(ExchangeBuilder &x) {
  GenericKernel(x).build();
}
