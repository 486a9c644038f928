//===- Raise.td - Passes that find sluice ops -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_TD
#define SLUICE_PASSES_RAISE_TD

include "mlir/Pass/PassBase.td"

def RaisePass : Pass<"sluice-raise"> {
  let summary = "Raises upstream patterns to sluice ops";
  let description = [{
    Finds block quantisation and products of dequantised matrices in the
    `linalg`, `tensor` and `arith` ops of each function, and replaces them by
    `sluice.quantize` and `sluice.scaled_matmul`. It traces single elements
    through indexing maps and dataflow, so the spelling does not matter.

    A near miss stays as it is, and gets a remark that names the rule it breaks.
    The rules are in `docs/raising.md`. Unregistered ops are left alone.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "linalg::LinalgDialect",
    "sluice::SluiceDialect", "tensor::TensorDialect"
  ];
}

#endif // SLUICE_PASSES_RAISE_TD
