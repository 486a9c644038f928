//===- Donation.h - Caches that are updated in their callers' buffers -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_DONATION_H
#define SLUICE_PASSES_BUFFERIZE_DONATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::sluice {

/// Marks each argument that `function` returns after an update of it, or of a
/// slice of it. If it is returned twice, the first result gets the buffer.
void markDonatedArguments(func::FuncOp function);

/// Whether an op in `function` writes or reads a cache.
bool usesCaches(func::FuncOp function);

/// In a function that is bufferized and canonical, erases the copies between
/// two shapes of one buffer.
void eraseSelfCopies(func::FuncOp function);

/// Warns of each copy of a cache that is left after that.
void warnOfCacheCopies(func::FuncOp function);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_DONATION_H
