//===- Fuse.td - Passes that group ops into kernels -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_FUSE_TD
#define SLUICE_PASSES_FUSE_TD

include "mlir/Pass/PassBase.td"

def FusePass : Pass<"sluice-fuse"> {
  let summary = "Groups ops that can run as one kernel";
  let description = [{
    Merges independent cache updates that have the same slots, and then forms a
    `sluice.fusion` of each of these:

    - the products of one left operand;
    - any other product, with the elementwise ops that follow it;
    - an update, with what computes its rows, its slots and the query of the
      attention after it;
    - an attention, with the quantisation of its heads;
    - what is left of elementwise ops, reductions of rows and quantisations.

    A near miss stays outside, and gets a remark that names the rule it breaks.
    The rules are in `docs/fusion.md`.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "sluice::SluiceDialect",
    "tensor::TensorDialect"
  ];
}

#endif // SLUICE_PASSES_FUSE_TD
