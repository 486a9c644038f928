//===- Lower.td - Passes down to the LLVM dialect -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_LOWER_TD
#define SLUICE_PASSES_LOWER_TD

include "mlir/Pass/PassBase.td"

defvar LowerTargetOption =
    Option<"target", "target", "std::string", [{"cpu"}],
           "The machine to generate code for">;

def CheckTargetPass : Pass<"sluice-check-target", "::mlir::ModuleOp"> {
  let summary = "Refuses IR that is committed to another target";
  let options = [LowerTargetOption];
}

def LowerCollectivesPass : Pass<"sluice-lower-collectives", "::mlir::ModuleOp"> {
  let summary = "Turns collectives into calls of the runtime, and kernels";
  let description = [{
    Takes starts and waits on memrefs, and `shard.process_linear_index`. For a
    GPU, a start also launches a kernel over peer memory, unless the runtime
    gives the collective to NCCL. Each function records how many ranks run it in
    the attribute `sluice.ranks`.
  }];
  let options = [
    LowerTargetOption,
    Option<"minimal", "minimal", "bool", "true",
           "Give small static shapes the minimal kernel">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::ROCDL::ROCDLDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def LowerTablesPass : Pass<"sluice-lower-tables", "::mlir::ModuleOp"> {
  let summary = "Turns the ops on tables into calls of the runtime, and kernels";
  let description = [{
    Takes ops on memrefs, before their buffers are planned. Independent lookups
    that follow each other share a launch. The module's attribute
    `sluice.tables` then lists the tables.
  }];
  let options = [LowerTargetOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect",
  ];
}

def ExpandOpsPass : Pass<"sluice-expand-ops", "::mlir::ModuleOp"> {
  let summary = "Expands ops that have no counterpart in LLVM";
  let description = [{
    Views become address arithmetic, and vector ops one-dimensional. For a GPU,
    transcendental functions of `f32` become polynomials, so that kernels need
    no device library. For the CPU only `exp`, `tanh` and `erf` do, so that
    their loops vectorise.
  }];
  let options = [LowerTargetOption];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def LowerParallelPass : Pass<"sluice-lower-parallel", "::mlir::ModuleOp"> {
  let summary = "Runs `scf.parallel` on the runtime's threads";
  let description = [{
    Outlines each outermost parallel loop that has no reduction.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect",
  ];
}

def LowerKernelsPass : Pass<"sluice-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Merges all `gpu.module`s and converts them to NVVM or ROCDL";
  let description = [{
    The result needs no device library, and names its chip in the attribute
    `sluice.chip`. An op of the other vendor's is an error. A kernel that
    `--sluice-distribute` made keeps only the parameters that it uses.

    For NVIDIA, a kernel's `llvm.byval` arguments become grid constants, which
    it must not write. Each launch lists them in the attribute
    `sluice.by_value`. For AMD they are an error, and a failed `cf.assert` traps
    without its message.
  }];
  let options = [LowerTargetOption];
}

def CompileKernelsPass : Pass<"sluice-compile-kernels", "::mlir::ModuleOp"> {
  let summary = "Compiles a `gpu.module` in NVVM or ROCDL to a `gpu.binary`";
  let description = [{
    For NVIDIA, the binary holds PTX and, if there is a `ptxas` in
    `$CUDA_HOME/bin` or on the `PATH`, a cubin. For AMD, it holds assembly and a
    code object of version 5, which `ld.lld` links.

    A register spill, AMD's scratch memory or a serialised `wgmma` is a warning.
    An instruction that the chip lacks is an error, and so is a launch with more
    shared memory than the chip has.
  }];
  let options = [LowerTargetOption];
}

def SimulateKernelsPass : Pass<"sluice-simulate-kernels", "::mlir::ModuleOp"> {
  let summary = "Turns lowered kernels into host code that calls the simulator";
  let description = [{
    Takes the place of `--sluice-compile-kernels` for a target `sim:CHIP`. Each
    instruction of the chip becomes a call of its model, each memory access is
    checked, and each launch runs the kernel's lanes on the calling thread. An
    op that the chip lacks, or that has no model, is an error.
  }];
  let options = [LowerTargetOption];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
  ];
}

def LowerHostPass : Pass<"sluice-lower-host", "::mlir::ModuleOp"> {
  let summary = "Converts host code to the LLVM dialect, with C entry points";
  let description = [{
    Adds what `sluice/Runtime/Abi.h` describes, embeds the kernels and the
    constants, and turns launches and assertions into calls of the runtime. The
    module's attributes `sluice.target` and `sluice.exports` record the outcome.
    Any op that is left outside the LLVM dialect is an error.
  }];
  let options = [LowerTargetOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::vector::VectorDialect",
  ];
}

#endif // SLUICE_PASSES_LOWER_TD
