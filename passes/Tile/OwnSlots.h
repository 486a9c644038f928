//===- OwnSlots.h - The slots that one warp of an update writes -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Of two tokens with one slot the later wins. Workgroups run in any order, so
// each looks through all the tokens after its own, and leaves out what they
// would overwrite. No two then write one slot.
//
// Repeats are rare, so the search has two stages. The first compares only the
// low halves of the slots, many tokens at a time, and asks only whether any are
// equal. The second looks closely at the tokens that the first suspects.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_OWNSLOTS_H
#define SLUICE_PASSES_TILE_OWNSLOTS_H

#include "Decompose/CacheUpdate.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

class OwnSlots {
public:
  /// Loads the slots of the `count` tokens from `first` on, and of a few more.
  OwnSlots(KernelBuilder &b, CacheUpdateOp op, formulas::IndexReader &reader,
           int64_t pageSize, Int first, int64_t count, const Target &target);

  /// The list of the tokens' slots.
  Value getAll() const { return own; }
  /// The same, with -1 for those that a later token has too.
  Value dropOverwritten();

private:
  /// The list 0, 1, ..., `length - 1`.
  Int getSteps(int64_t length, Type type);
  /// The slots of the `length` tokens from `token + skip` on.
  Int load(Int token, int64_t length, int64_t skip = 0);
  /// The low half of each of this warp's slots.
  SmallVector<Int> getKeys();
  Int hasNearSuspects(ArrayRef<Int> keys);
  formulas::Span findSuspects(ArrayRef<Int> keys, Int isNear);
  Int findOverwritten(formulas::Span suspects);

  KernelBuilder &b;
  CacheUpdateOp op;
  formulas::IndexReader &reader;
  int64_t pageSize, count, warpSize;
  /// `far` is the first token after those of `near`.
  Int first, far, tokens;
  /// The slots of this warp's tokens, and of a warp's worth after its first.
  Value own, near;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_OWNSLOTS_H
