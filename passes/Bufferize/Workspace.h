//===- Workspace.h - Share memory between temporaries ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_WORKSPACE_H
#define SLUICE_PASSES_BUFFERIZE_WORKSPACE_H

#include "Bufferize/ShapeSlice.h"

namespace mlir::sluice {

/// Where a function's temporaries go. The values belong to a shape slice.
struct WorkspaceLayout {
  /// Each allocation, with its offset in bytes.
  SmallVector<std::pair<Operation *, Value>> offsets;
  Value bytes;
};

/// Lays out the allocations of `function`, except for `results`.
FailureOr<WorkspaceLayout> layOutWorkspace(func::FuncOp function,
                                           ArrayRef<Operation *> results,
                                           ShapeSlice &slice);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_WORKSPACE_H
