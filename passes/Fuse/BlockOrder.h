//===- BlockOrder.h - The order of ops in a block that keeps changing -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_BLOCKORDER_H
#define SLUICE_PASSES_FUSE_BLOCKORDER_H

#include "mlir/IR/Operation.h"

namespace mlir::sluice::fusion {

/// `Operation::isBeforeInBlock` numbers the whole block anew after a move, and
/// so would make each fusion cost as much as the model is long. This takes as
/// long as the ops are apart, or as the earlier is from the block's start.
inline bool isBefore(Operation *first, Operation *second) {
  for (Operation *a = first, *b = second;;) {
    if (a == second || !(b = b->getPrevNode()))
      return false;
    if (b == first || !(a = a->getPrevNode()))
      return true;
  }
}

struct InBlockOrder {
  bool operator()(Operation *first, Operation *second) const {
    return isBefore(first, second);
  }
};

} // namespace mlir::sluice::fusion

#endif // SLUICE_PASSES_FUSE_BLOCKORDER_H
