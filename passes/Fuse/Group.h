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

/// The ops that run in the kernel of `anchor`, in their block's order. The last
/// gives the results. Empty if the anchor gains nothing. Changes no IR, and
/// emits a remark for each near miss.
SmallVector<Operation *> findGroup(Operation *anchor);

} // namespace mlir::sluice::fusion

#endif // SLUICE_PASSES_FUSE_GROUP_H
