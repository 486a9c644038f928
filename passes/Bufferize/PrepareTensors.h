//===- PrepareTensors.h - Rewrites that come before bufferization ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_PREPARETENSORS_H
#define SLUICE_PASSES_BUFFERIZE_PREPARETENSORS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::sluice {

/// Replaces the ops of `function` that have no bufferization, or none that
/// suits a planned workspace and a device.
LogicalResult prepareTensors(func::FuncOp function);

/// Copies back each tensor that a loop carries, and that bufferization would
/// leave in another buffer than the iteration started with. This comes last.
LogicalResult bringBackCarriedTensors(func::FuncOp function);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_PREPARETENSORS_H
