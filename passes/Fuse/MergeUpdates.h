//===- MergeUpdates.h - Merges independent updates of caches --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_MERGEUPDATES_H
#define SLUICE_PASSES_FUSE_MERGEUPDATES_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::sluice {

/// Makes one op of the updates in `block` that may be merged. The earlier of
/// two moves down to the later, with all that depends on it, if:
///
///   M1. Both are on tensors, and have the same slots, or the same table,
///       positions and starts. Together they write at most 64 caches.
///   M2. The later does not depend on the earlier.
///   M3. What depends on the earlier, between the two, has no effects.
///   M4. Nothing that moves reads a cache that it passes an update of. It would
///       need the old version, and so a copy.
void mergeCacheUpdates(RewriterBase &rewriter, Block &block);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_FUSE_MERGEUPDATES_H
