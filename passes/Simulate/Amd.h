//===- Amd.h - What the models of AMD's instructions share ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SIMULATE_AMD_H
#define SLUICE_PASSES_SIMULATE_AMD_H

#include "Simulate/CallBuilder.h"

namespace mlir::sluice {

/// Instruction sets, a bit for each.
enum AmdIsa : uint8_t {
  Cdna3 = 1,
  Cdna4 = 2,
  Rdna4 = 4,
  Gfx1250 = 8,
  Cdna = Cdna3 | Cdna4,
  Gfx12 = Rdna4 | Gfx1250,
};

/// Whether the target has one of the instruction sets `isas`.
bool hasIsa(const Target &target, AmdIsa isas);

/// Replaces an MFMA or a WMMA, and refuses any other op.
LogicalResult modelAmdProduct(Operation *op, CallBuilder &b);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SIMULATE_AMD_H
