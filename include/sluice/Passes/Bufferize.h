//===- Bufferize.h - Passes that assign buffers ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_H
#define SLUICE_PASSES_BUFFERIZE_H

#include "mlir/Pass/Pass.h"

namespace mlir::sluice {

/// Lets One-Shot Bufferize handle the ops of Sluice's dialects.
void registerBufferizationModels(DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "sluice/Passes/Bufferize.h.inc"

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_H
