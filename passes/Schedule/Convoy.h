//===- Convoy.h - An op on its way through a block ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A wait moves down, and takes along the ops that need its results. A start
// moves up, and takes along the ops that it needs, and assertions. Each passes
// the other ops, but stops at:
//
//   S1. the block's end, and an op with effects, but for a collective that it
//       passes and an assertion that it need not take down;
//   S2. for a start, any other start;
//   S3. an op such that a cache would be read after its update, and so need a
//       copy.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SCHEDULE_CONVOY_H
#define SLUICE_PASSES_SCHEDULE_CONVOY_H

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::sluice::schedule {

/// Whether the only effect of `root` is to assert. Exporters put assertions
/// into the bodies of linalg ops.
bool onlyAsserts(Operation *root);

class Convoy {
public:
  /// `leader` is a start or a wait.
  explicit Convoy(Operation *leader);

  /// Gives the next op that it passes, or null if it stops before one.
  Operation *advance();

  /// The ops that change places if it moves past that op.
  ArrayRef<Operation *> getMoved() const { return moved; }

  /// Moves past `passed`, which `advance` has given.
  void moveBeyond(RewriterBase &rewriter, Operation *passed);

private:
  bool mustCarry(Operation *op) const;
  bool mayPass(Operation *op) const;
  void carry(Operation *op);

  bool movesUp;
  /// All that it has met, and of those the ones that it carries.
  SmallVector<Operation *> moved;
  DenseSet<Operation *> carried;
  /// Going up, the ops that those need.
  DenseSet<Operation *> needed;
  /// The origins of the caches that they update, going up, or read, going down.
  DenseSet<Value> caches;
};

} // namespace mlir::sluice::schedule

#endif // SLUICE_PASSES_SCHEDULE_CONVOY_H
