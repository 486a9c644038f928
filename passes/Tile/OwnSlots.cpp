//===- OwnSlots.cpp - The slots that one warp of an update writes ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/OwnSlots.h"

#include "Tile/PassDetail.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using formulas::Span;

/// The slots that each lane has under way at once in the first stage.
static constexpr int64_t kSlotsPerLane = 16;
static constexpr int64_t kLookUpsPerLane = 8;

static Int extract(KernelBuilder &b, Value list, int64_t position) {
  return b.wrap(vector::ExtractOp::create(b, list, position));
}

static Int reduceOr(KernelBuilder &b, Value list) {
  return b.wrap(
      vector::ReductionOp::create(b, vector::CombiningKind::OR, list));
}

OwnSlots::OwnSlots(KernelBuilder &b, CacheUpdateOp op,
                   formulas::IndexReader &reader, int64_t pageSize, Int first,
                   int64_t count, const Target &target)
    : b(b), op(op), reader(reader), pageSize(pageSize), count(count),
      warpSize(target.warpSize), first(first), far(first + (1 + warpSize)),
      tokens(reader.getSize(b, op.getPlaces(), 0)) {
  own = load(first, count);
  if (!op.getUnique())
    near = load(first + 1, warpSize);
}

Int OwnSlots::getSteps(int64_t length, Type type) {
  auto list = VectorType::get(length, b.getIndexType());
  return b.wrap(vector::StepOp::create(b, list)).to(type);
}

Int OwnSlots::load(Int token, int64_t length, int64_t skip) {
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  Int left = (tokens - token).min(INT32_MAX).to(i32);
  return formulas::findSlots(b, op, reader, pageSize,
                             getSteps(length, i64) + token.to(i64) + skip,
                             getSteps(length, i32) + skip < left);
}

SmallVector<Int> OwnSlots::getKeys() {
  // Tokens that only pad a batch often have a slot of -1, and are no suspects.
  Int wide = b.wrap(own);
  Value halves = b.select(wide.isSignedBelow(0), b.i32(INT32_MIN),
                          wide.to(b.getI32Type()));
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t i) { return extract(b, halves, i); });
}

Int OwnSlots::hasNearSuspects(ArrayRef<Int> keys) {
  Int later = b.wrap(near).to(b.getI32Type());
  Int steps = getSteps(warpSize, b.getI32Type());
  Int found = b.constant(b.getI1Type(), 0);
  for (auto [i, key] : llvm::enumerate(keys))
    found = (later.equals(key) & (steps >= i)) | found;
  return reduceOr(b, found);
}

/// The later tokens that may have one of this warp's slots are in this span.
Span OwnSlots::findSuspects(ArrayRef<Int> keys, Int isNear) {
  // Slots are loaded as short lists, whose addresses LLVM sees to be constants
  // apart. Look-ups share one list, so that their steps overlap.
  int64_t total = warpSize * (op.getTable() ? kLookUpsPerLane : kSlotsPerLane);
  int64_t length = op.getTable() ? total : warpSize;
  auto search = [&](Int token, ValueRange span) -> SmallVector<Value> {
    SmallVector<Int> lists;
    for (int64_t skip = 0; skip < total; skip += length)
      lists.push_back(load(token, length, skip).to(b.getI32Type()));
    Int found = b.constant(b.getI1Type(), 0);
    for (Int later : lists)
      for (Int key : keys)
        found = later.equals(key) | found;
    found = reduceOr(b, found);
    return {b.select(found, token.min(span[0]), span[0]),
            b.select(found, token + total, span[1])};
  };
  SmallVector<Value> span = b.loop(
      far, tokens, b.index(total),
      {b.select(isNear, first + 1, tokens), b.select(isNear, far, b.index(0))},
      search);
  return {b.wrap(span[0]), b.wrap(span[1]).min(tokens)};
}

/// A bit for each of this warp's tokens whose slot a later one has.
Int OwnSlots::findOverwritten(Span suspects) {
  Type i32 = b.getI32Type();
  auto search = [&](Int token, ValueRange bits) -> SmallVector<Value> {
    Int later = load(token, warpSize);
    Int distances =
        getSteps(warpSize, i32) + (token - first).min(count).to(i32);
    Int found = b.i32(0);
    for (int64_t i : llvm::seq(count)) {
      Int isLater = later.equals(extract(b, own, i)) & (distances >= i + 1);
      found = b.wrap(b.select(isLater, b.i32(1 << i), b.i32(0))) | found;
    }
    return {reduceOr(b, found) | bits[0]};
  };
  return b.wrap(b.loop(suspects.begin, suspects.end, b.index(warpSize),
                       Value(b.i32(0)), search)[0]);
}

Value OwnSlots::dropOverwritten() {
  if (op.getUnique())
    return own;
  SmallVector<Int> keys = getKeys();
  Int isNear = hasNearSuspects(keys);
  auto search = [&] {
    Int bits = findOverwritten(findSuspects(keys, isNear));
    SmallVector<Value> sides =
        b.broadcastTogether({bits, getSteps(count, b.getI32Type())});
    Int bit = b.wrap(arith::ShRUIOp::create(b, sides[0], sides[1])) & 1;
    return b.select(bit.equals(0), own, b.constant(b.getI64Type(), -1));
  };
  return b.choose(isNear | (far < tokens), search, [&] { return own; });
}
