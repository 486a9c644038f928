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

/// The slots that each lane has under way at once in the first stage. A table
/// costs several times the registers and the code for each.
static constexpr int64_t kSlotsPerLane = 16;
static constexpr int64_t kLookUpsPerLane = 4;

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
      warpSize(target.warpSize), first(first),
      tokens(reader.getSize(b, op.getPlaces(), 0)) {
  own = load(first, count);
  if (!op.getUnique())
    near = load(first + 1, warpSize);
}

Int OwnSlots::getSteps(int64_t length, Type type) {
  auto list = VectorType::get(length, b.getIndexType());
  return b.wrap(vector::StepOp::create(b, list)).to(type);
}

Int OwnSlots::load(Int token, int64_t length) {
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  Int left = (tokens - token).min(length).to(i32);
  return formulas::findSlots(b, op, reader, pageSize,
                             getSteps(length, i64) + token.to(i64),
                             getSteps(length, i32) < left);
}

/// The later tokens that may have one of this warp's slots are in this span.
Span OwnSlots::findSuspects() {
  Type i32 = b.getI32Type();
  // Tokens that only pad a batch often have a slot of -1, and are no suspects.
  Int wide = b.wrap(own);
  Value halves =
      b.select(wide.isSignedBelow(0), b.i32(INT32_MIN), wide.to(i32));
  SmallVector<Int> keys;
  for (int64_t i : llvm::seq(count))
    keys.push_back(extract(b, halves, i));

  Int nearHalves = b.wrap(near).to(i32), steps = getSteps(warpSize, i32);
  Int isNear = b.constant(b.getI1Type(), 0);
  for (auto [i, key] : llvm::enumerate(keys))
    isNear = (nearHalves.equals(key) & (steps >= i)) | isNear;
  isNear = reduceOr(b, isNear);
  Int far = first + 1 + warpSize;

  int64_t length = warpSize * (op.getTable() ? kLookUpsPerLane : kSlotsPerLane);
  auto search = [&](Int token, ValueRange span) -> SmallVector<Value> {
    Int later = load(token, length).to(i32);
    Int found = b.constant(b.getI1Type(), 0);
    for (Int key : keys)
      found = later.equals(key) | found;
    found = reduceOr(b, found);
    return {b.select(found, token.min(span[0]), span[0]),
            b.select(found, token + length, span[1])};
  };
  SmallVector<Value> span = b.loop(
      far, tokens, b.index(length),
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

Int OwnSlots::dropOverwritten() {
  if (op.getUnique())
    return b.wrap(own);
  Int bits = findOverwritten(findSuspects());
  SmallVector<Value> sides =
      b.broadcastTogether({bits, getSteps(count, b.getI32Type())});
  Int bit = b.wrap(arith::ShRUIOp::create(b, sides[0], sides[1])) & 1;
  return b.wrap(b.select(bit.equals(0), own, b.constant(b.getI64Type(), -1)));
}
