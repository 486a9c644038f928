//===- Decompose.td - Passes from sluice ops to upstream ops --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_TD
#define SLUICE_PASSES_DECOMPOSE_TD

include "mlir/Pass/PassBase.td"

def DecomposePass : Pass<"sluice-decompose"> {
  let summary = "Rewrite sluice ops as upstream ops";
  let description = [{
    Replaces each op, on tensors or on memrefs, by the `linalg`, `scf`, `arith`
    and `math` ops that define its meaning. Any back end that takes those can
    run the result. It is written to be plain, not fast.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "linalg::LinalgDialect", "math::MathDialect",
    "memref::MemRefDialect", "scf::SCFDialect", "tensor::TensorDialect"
  ];
}

def ExpandFp8Pass : Pass<"sluice-expand-fp8"> {
  let summary = "Remove conversions of, and arithmetic on, narrow floats";
  let description = [{
    LLVM has no FP8 or E8M0 types. After this pass, scalars and vectors of them
    are only loaded, stored, selected and bitcast, which works on their bytes.
    Conversions become integer arithmetic without branches. Other `arith` and
    `math` ops are done in `f32` and rounded.

    Outside `gpu.module`s the same goes for `bf16` and `f16`, for which LLVM
    would call helpers that not every system has. Inside them, E4M3 and E5M2 use
    the conversion instructions of an NVIDIA `target`.

    `arith.truncf` takes every rounding mode and does not saturate: a result too
    large for its type is infinite, or NaN if the type has no infinity.
  }];
  let options = [
    Option<"target", "target", "std::string", /*default=*/[{"cpu"}],
           "The chip that gpu.modules are for">
  ];
  let dependentDialects = [
    "arith::ArithDialect", "NVVM::NVVMDialect", "vector::VectorDialect"
  ];
}

#endif // SLUICE_PASSES_DECOMPOSE_TD
