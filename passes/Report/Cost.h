//===- Cost.h - The bytes and FLOPs of an op ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// Bytes are the least that must cross between a kernel and memory: each array
// once if it is read, and once if it is written. FLOPs are those of matrix
// products alone. docs/reports.md has the rules.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_COST_H
#define SLUICE_PASSES_REPORT_COST_H

#include "Support/KernelBuilder.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::sluice::reporting {

struct Cost {
  /// Of type `index`.
  Int bytes, flops;
  /// The width of the wider factor's elements. Zero without a product.
  int64_t productBits = 0;
  /// Whether the true figures depend on the arrays' contents.
  bool isEstimate = false;
};

/// The last of the launches that share the work of `op`, which is the first of
/// them. That is `op` itself, unless it launches attention.
Operation *findLastLaunch(Operation *op, SymbolTableCollection &symbols);

/// Builds the arithmetic for the cost of `op`, which may be on tensors or on
/// buffers. `b` must come after the results of an op on tensors.
Cost buildCost(KernelBuilder &b, Operation *op, SymbolTableCollection &symbols);

} // namespace mlir::sluice::reporting

#endif // SLUICE_PASSES_REPORT_COST_H
