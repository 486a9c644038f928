//===- AttentionKernels.cpp - How workgroups share a batch out ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The host knows neither a sequence's tokens nor its keys, so each workgroup
// finds its own work. It counts the work of all sequences in units, in order,
// and takes an even share of them.
//
// In the long kernel a unit is an item, a tile of one sequence's rows, and a
// workgroup takes one. In the short kernel it is one step of an item. A share
// may then hold several items, and start or end within one, which is then left
// in parts to be merged:
//
//   item        0 0 1 1 1 1 1 1 1 2 3 3
//   workgroup   0 0 0 0 1 1 1 1 2 2 2 2
//   part        . . 1 1 2 2 2 2 3 . . .     item + workgroup
//
// A record tells the merging kernel of each item, or if there are fewer shares
// than items, of the one that starts in each share and does not end there.
//
//===----------------------------------------------------------------------===//

#include "Tile/Attention/KeyLoop.h"
#include "Tile/PassDetail.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

namespace {
class SharingKernel : public KeyLoop {
public:
  using KeyLoop::KeyLoop;

protected:
  /// A sequence's items, and the steps that each of them may have.
  struct Work {
    Int items, firstStep, steps;
    /// As an `i64`.
    Int units;
  };

  /// The sequences that have any of a share's units, and what comes before.
  struct Share {
    Int begin, end, unitsBefore, itemsBefore;
  };

  /// Each element of a list stands for a run of sequences. This is their work
  /// together, and with that of all earlier runs.
  struct Runs {
    Int units, items, unitEnds, itemEnds;
  };

  Work getWork(const Sequence &sequence);
  /// Folds over the work of the first `count` sequences of each run.
  SmallVector<Value> foldWork(
      Int count, ValueRange initial,
      function_ref<SmallVector<Value>(const Work &, Int, ValueRange)> body);
  Runs sumRuns();
  Share findShare(const Runs &runs, Int begin, Int end);
  Int count(Int flags) {
    return b.wrap(vector::ReductionOp::create(b, vector::CombiningKind::ADD,
                                              flags.to(b.getI32Type())));
  }
  Int pick(Value list, Int run) {
    return b.wrap(
        b.createOrFold<vector::ExtractOp>(list, getAsOpFoldResult(widen(run))));
  }
  Int getLastRun() { return b.i32(attention.target.warpSize - 1); }
  Int getRunLength() { return sequences().ceilDiv(attention.target.warpSize); }
  Int getRunStarts() {
    return iota(attention.target.warpSize) * getRunLength();
  }
  Int zeros(Type type) {
    return b.constant(VectorType::get(attention.target.warpSize, type), 0);
  }
  Int sequences() { return narrow(b.dim(operands.getLengths(), 0)); }
};

class LongKernel : public SharingKernel {
public:
  using SharingKernel::SharingKernel;
  void build();
};

class ShortKernel : public SharingKernel {
public:
  using SharingKernel::SharingKernel;
  void build();

private:
  void attendToShare(const Sequence &sequence, const Work &work, Int unit,
                     Int number);
  void writePart(const Item &item, const Softmax &softmax, Int part);
  void writeRecord(Int number, ArrayRef<Value> fields);

  /// The units in each share, and the first of this one's.
  Value shareSize, shareBegin;
  /// The end of this share's units, and whether each share has a record.
  Value shareEnd, recordsShares;
};
} // namespace

SharingKernel::Work SharingKernel::getWork(const Sequence &sequence) {
  Int rows = sequence.tokens * attention.group;
  Int isLong = b.wrap(extraInputs[0]) < rows;
  Int all = rows.ceilDiv(tile.rows), none = b.i32(0);
  Int items =
      b.wrap(b.select(isLong, isShort ? none : all, isShort ? all : none));
  Item whole = getItem(sequence, none, rows);
  Int first = whole.beginKey / tile.keys;
  // Rows that see nothing still need their zeros.
  Int steps = (whole.endKey.ceilDiv(tile.keys) - first).max(1);
  Int units = items.to(b.getI64Type());
  return {items, first, steps,
          isShort ? units * steps.to(b.getI64Type()) : units};
}

SmallVector<Value> SharingKernel::foldWork(
    Int count, ValueRange initial,
    function_ref<SmallVector<Value>(const Work &, Int, ValueRange)> body) {
  return b.loop(
      b.i32(0), count, b.i32(1), initial, [&](Int offset, ValueRange carried) {
        Int numbers = getRunStarts() + offset;
        Int exists = numbers < sequences();
        return body(getWork(loadSequence(numbers, exists)), exists, carried);
      });
}

SharingKernel::Runs SharingKernel::sumRuns() {
  SmallVector<Value> sums = foldWork(
      getRunLength(), {zeros(b.getI64Type()), zeros(b.getI32Type())},
      [](const Work &work, Int, ValueRange sums) -> SmallVector<Value> {
        return {work.units + sums[0], work.items + sums[1]};
      });
  return {b.wrap(sums[0]), b.wrap(sums[1]),
          b.wrap(PrefixSumOp::create(b, sums[0])),
          b.wrap(PrefixSumOp::create(b, sums[1]))};
}

/// Each run looks for the share among its own sequences, and the runs in which
/// it starts and ends are right. A run's last sequence takes what is left, and
/// is not read. The share must not be empty.
SharingKernel::Share SharingKernel::findShare(const Runs &runs, Int begin,
                                              Int end) {
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  Int unitStarts = runs.unitEnds - runs.units;
  SmallVector<Value> found = foldWork(
      getRunLength() - 1,
      {getRunStarts(), getRunStarts(), unitStarts, runs.itemEnds - runs.items,
       unitStarts},
      [&](const Work &work, Int exists, ValueRange sums) -> SmallVector<Value> {
        Int starts = b.wrap(sums[4]), ends = starts + work.units;
        Int isBefore = (begin >= ends) & exists;
        Int hasStarted = (starts < end) & exists;
        return {isBefore.to(i32) + sums[0], hasStarted.to(i32) + sums[1],
                isBefore.to(i64) * work.units + sums[2],
                isBefore.to(i32) * work.items + sums[3], ends};
      });
  Int first = count(begin >= runs.unitEnds);
  Int last = count(unitStarts < end) - 1;
  Int ends = (b.wrap(found[4]) < end).to(i32) + found[1];
  return {pick(found[0], first), pick(ends, last).min(sequences()),
          pick(found[2], first), pick(found[3], first)};
}

void LongKernel::build() {
  Int unit = workgroup.to(b.getI64Type());
  Runs runs = sumRuns();
  b.when(unit < pick(runs.unitEnds, getLastRun()), [&] {
    Share share = findShare(runs, unit, unit + 1);
    Sequence sequence = loadSequence(share.begin);
    // The last rows see the most keys, so they start first.
    Int number = getWork(sequence).items - 1 - (workgroup - share.itemsBefore);
    Item item = getItem(sequence, number * tile.rows, tile.rows);
    writeResult(item, attend(item, b.i32(0), b.i32(llvm::maxIntN(32))));
  });
}

void ShortKernel::writeRecord(Int number, ArrayRef<Value> fields) {
  Int field = iota(tile.rows);
  Value list = b.constant(field.getType(), 0);
  for (auto [i, value] : llvm::enumerate(fields))
    list = b.select(field.equals(i), value, list);
  ScatterOp::create(b, asColumn(list),
                    RowAccess(AttentionParts(kernel.getOutputs()).records,
                              {widen(number), field}));
}

void ShortKernel::writePart(const Item &item, const Softmax &softmax,
                            Int part) {
  AttentionParts parts(kernel.getOutputs());
  Int row = iota(tile.rows);
  Value rows = b.select(row < item.rows, row, b.i32(-1));
  ScatterOp::create(
      b, softmax.sum,
      RowAccess(parts.sums, {widen(part), widen(head), rows, Value()}));
  for (int64_t which : {0, 1})
    ScatterOp::create(b, which == 0 ? softmax.reference : softmax.total,
                      RowAccess(parts.statistics, {b.index(which), widen(head),
                                                   rows, widen(part)}));
}

/// `unit` and `number` are those of the sequence's first item.
void ShortKernel::attendToShare(const Sequence &sequence, const Work &work,
                                Int unit, Int number) {
  Int steps = work.steps.to(b.getI64Type());
  Int begin = b.wrap(shareBegin).max(unit) - unit;
  Int end = (b.wrap(shareEnd) - unit).min(work.units);
  auto attendToItem = [&](Int i) {
    Item item = getItem(sequence, i * tile.rows, tile.rows);
    Int first = i.to(b.getI64Type()) * steps;
    Softmax softmax =
        attend(item, narrow(begin.max(first) - first) + work.firstStep,
               narrow((end - first).min(steps)) + work.firstStep);

    Int part = number + i + workgroup;
    Int isWhole = (first >= begin) & (end >= first + steps);
    b.when(isWhole, [&] { writeResult(item, softmax); });
    b.when(isWhole.equals(0), [&] { writePart(item, softmax, part); });
    Int startsHere = first >= begin, next = unit + first + steps;
    Int record = b.wrap(b.select(recordsShares, workgroup, number + i));
    // Items beyond the records come only from starts that decrease.
    Int records = b.dim(AttentionParts(kernel.getOutputs()).records, 0);
    b.when(head.equals(0) & (widen(record + 1) < records) &
               b.select(recordsShares, next >= shareEnd, startsHere),
           [&] {
             Int last = narrow((next - 1) / shareSize);
             writeRecord(
                 record,
                 {sequence.start * attention.group + item.firstRow,
                  b.select(startsHere & isWhole.equals(0), item.rows, b.i32(0)),
                  part, last - workgroup + 1});
           });
  };
  // A decoding sequence is one item, and dividing would delay its first copies.
  auto countItems = [&](Int units) {
    return b.wrap(b.choose(
        units < steps * 2, [&] { return (units >= steps).to(b.getI32Type()); },
        [&] { return narrow(units / steps); }));
  };
  b.loop(countItems(begin), countItems(end + steps - 1), b.i32(1),
         attendToItem);
}

void ShortKernel::build() {
  Type i64 = b.getI64Type();
  Runs runs = sumRuns();
  Int units = pick(runs.unitEnds, getLastRun());
  Int items = pick(runs.itemEnds, getLastRun());
  Int shares = narrow(gpu::GridDimOp::create(b, gpu::Dimension::x)) /
               attention.keys.shape.heads;
  shareSize = units.ceilDiv(shares.to(i64));
  shareBegin = workgroup.to(i64) * shareSize;
  shareEnd = (b.wrap(shareBegin) + shareSize).min(units);
  recordsShares = shares < items;
  b.when(b.wrap(shareBegin) < units, [&] {
    Share share = findShare(runs, b.wrap(shareBegin), b.wrap(shareEnd));
    b.loop(share.begin, share.end, b.i32(1),
           {share.unitsBefore, share.itemsBefore},
           [&](Int number, ValueRange before) -> SmallVector<Value> {
             Sequence sequence = loadSequence(number);
             Work work = getWork(sequence);
             attendToShare(sequence, work, b.wrap(before[0]),
                           b.wrap(before[1]));
             return {work.units + before[0], work.items + before[1]};
           });
  });
  b.when((head | workgroup).equals(0), [&] {
    Value records = AttentionParts(kernel.getOutputs()).records;
    Int filled = narrow(units.ceilDiv(b.wrap(shareSize).max(1)));
    writeRecord(b.dim(records, 0) - 1, b.select(recordsShares, filled, items));
  });
}

KernelOp tile::buildLongKernel(KernelBuilder &b, const Attention &attention,
                               const AttentionTile &tile) {
  LongKernel builder(b, attention, tile, /*isShort=*/false,
                     attention.getOutputTypes());
  builder.build();
  return builder.getKernel();
}

KernelOp tile::buildShortKernel(KernelBuilder &b, const Attention &attention,
                                const AttentionTile &tile, TypeRange types) {
  ShortKernel builder(b, attention, tile, /*isShort=*/true, types);
  builder.build();
  return builder.getKernel();
}
