//===- HostAccess.h - Host code that touches device memory ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_OUTLINE_HOSTACCESS_H
#define SLUICE_PASSES_OUTLINE_HOSTACCESS_H

#include "mlir/IR/Operation.h"

namespace mlir::sluice::outline {

/// Consecutive ops whose results are used only among themselves.
using OpRun = SmallVector<Operation *>;

/// Gathers the loads and stores of a GPU target's host code, with all that
/// depends on them, into runs that can become kernels. Ops that stay on the
/// host move out of the way. Emits an error where the host needs a loaded
/// value.
LogicalResult gatherDeviceAccesses(Region &region, SmallVector<OpRun> &runs);

} // namespace mlir::sluice::outline

#endif // SLUICE_PASSES_OUTLINE_HOSTACCESS_H
