//===- Outline.td - Passes that make plain kernels ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_OUTLINE_TD
#define SLUICE_PASSES_OUTLINE_TD

include "mlir/Pass/PassBase.td"

def CheckShapesPass : Pass<"sluice-check-shapes"> {
  let summary = "Assert that dynamic sizes agree";
  let description = [{
    Kernels trust their operands' sizes. This pass puts a `cf.assert` before
    each op for each relation between them that its types leave open, so that a
    mismatch is an error instead of an access out of bounds. It covers sluice
    and linalg ops, and the casts, reshapes, slices and concatenations of
    tensors. It reads no elements, so it does not check the indices of a gather.
  }];
  let options = [
    Option<"checksMovingSlices", "moving-slices", "bool", "true",
           "Check the bounds of slices whose offsets come from a tensor's "
           "elements or a loop's counter, which raising may yet replace">
  ];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "memref::MemRefDialect",
    "tensor::TensorDialect"
  ];
}

def FuseElementwisePass : Pass<"sluice-fuse-elementwise"> {
  let summary = "Fuse elementwise linalg ops into their consumers";
  let description = [{
    Upstream's elementwise fusion, limited to where it repeats no arithmetic. A
    producer that computes is fused only into a sole consumer that reads each of
    its elements once. Broadcasts and transposes are fused into any consumer but
    a contraction. `linalg.softmax` is decomposed first.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "linalg::LinalgDialect",
    "math::MathDialect", "tensor::TensorDialect"
  ];
}

def SinkExtractsPass : Pass<"sluice-sink-extracts"> {
  let summary = "Read tensor elements inside the ops that use them";
  let description = [{
    The host cannot read a tensor that is on a GPU. This pass moves each
    `tensor.extract`, with the scalar arithmetic that follows it, into the
    linalg ops that use the result.
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def OutlinePass : Pass<"sluice-outline", "ModuleOp"> {
  let summary = "Give each op on memrefs a kernel";
  let description = [{
    Replaces each sluice op, linalg op and copy on memrefs by a kernel. Ops that
    differ only in their operands share one.

    For the CPU, a kernel is a private function around an `scf.parallel` whose
    steps are the tasks of the runtime's threads.

    For a GPU, it is a plain `gpu.func`, which is right for every size but not
    tuned. Loads and stores in host code become kernels of one thread. It is an
    error if the host itself needs a value that they load.
  }];
  let options = [
    Option<"target", "target", "std::string", /*default=*/[{"cpu"}],
           "The machine that runs the kernels">
  ];
  let dependentDialects = [
    "arith::ArithDialect", "func::FuncDialect", "gpu::GPUDialect",
    "linalg::LinalgDialect", "math::MathDialect", "memref::MemRefDialect",
    "scf::SCFDialect", "vector::VectorDialect"
  ];
}

#endif // SLUICE_PASSES_OUTLINE_TD
