//===- Decompose.h - Passes from sluice ops to upstream ops ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_H
#define SLUICE_PASSES_DECOMPOSE_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace mlir::sluice {

/// Adds the patterns of `--sluice-decompose`.
void populateDecomposePatterns(RewritePatternSet &patterns);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "sluice/Passes/Decompose.h.inc"

} // namespace mlir::sluice

#endif // SLUICE_PASSES_DECOMPOSE_H
