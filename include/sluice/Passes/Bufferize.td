//===- Bufferize.td - Passes that assign buffers --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_TD
#define SLUICE_PASSES_BUFFERIZE_TD

include "mlir/Pass/PassBase.td"

def InlineCallsPass : Pass<"sluice-inline-calls", "::mlir::ModuleOp"> {
  let summary = "Inlines every call in a public function";
  let description = [{
    A public function is compiled as a whole, so that one workspace holds all
    of its temporaries. Recursion, and a call of a function that has no body,
    are errors. Private symbols that are no longer used are erased.
  }];
}

def BufferizePass : Pass<"sluice-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turns public functions on tensors into functions on memrefs";
  let description = [{
    Records each public function's type in its `sluice.signature` attribute and
    runs One-Shot Bufferize on it. Arguments become contiguous memrefs, and a
    scalar result becomes a memref of rank 0. A tensor that a loop carries stays
    in one buffer. A function that already has the attribute is left alone.

    An argument that is returned after a `sluice.cache_update` is donated: it is
    updated in place, and its attribute `sluice.donated_to` gives the result's
    index. No other argument is written. Each copy of a whole cache that remains
    is a warning.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
  ];
}

def PlanBuffersPass : Pass<"sluice-plan-buffers", "::mlir::ModuleOp"> {
  let summary = "Moves results and temporaries into the caller's buffers";
  let description = [{
    Gives each function that `-sluice-bufferize` has processed one more argument
    per result, and then a workspace. A result is computed where the caller
    wants it, unless it is an argument, a constant or another result, which is
    copied. A donated argument is its result's buffer. Temporaries whose lives
    don't overlap share workspace.

    The attribute `sluice.shapes` then names a function that maps the arguments'
    dynamic sizes to the results' dynamic sizes and the workspace's bytes. It
    also takes over each assertion that is always reached and depends on shapes
    alone. A size that depends on data is an error.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::memref::MemRefDialect",
  ];
}

#endif // SLUICE_PASSES_BUFFERIZE_TD
