//===- Group.h - Choosing the ops that join an anchor ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_GROUP_H
#define SLUICE_PASSES_FUSE_GROUP_H

#include "Fuse/Fusable.h"

namespace mlir::sluice::fusion {

/// The ops of one kernel. Without any, there is nothing to gain.
struct Group {
  /// In their block's order.
  SmallVector<Operation *> ops;
  /// Those whose results the kernel gives.
  SmallVector<Operation *> ends;
};

/// The group of a product, an update or an attention, or of an op that
/// `endsRowKernel`. Changes no IR, and emits a remark for each near miss.
Group findGroup(Operation *anchor);

} // namespace mlir::sluice::fusion

#endif // SLUICE_PASSES_FUSE_GROUP_H
