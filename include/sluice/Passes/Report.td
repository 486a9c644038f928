//===- Report.td - Passes that say what a program does and costs ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_TD
#define SLUICE_PASSES_REPORT_TD

include "mlir/Pass/PassBase.td"

def ReportPass : Pass<"sluice-report", "::mlir::ModuleOp"> {
  let summary = "Prints what compiling would make of the module";
  let description = [{
    Compiles a copy of the module as far as its kernels' launches. Prints, on
    standard error, what was raised, fused, overlapped and declined, and the
    launches and bytes before and after. The module stays as it is.

    What is counted is in `docs/reports.md`.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"sm_90a"}],
           "The machine to generate code for">,
    ListOption<"disabled", "disable", "std::string", "Passes to leave out">,
    Option<"tuning", "tuning", "std::string", "", "A file from sluice-tune">,
    Option<"dynamicSize", "dynamic-size", "int64_t", "16",
           "What each dynamic size of an argument counts as">
  ];
}

def MarkTasksPass : Pass<"sluice-mark-tasks", "::mlir::ModuleOp"> {
  let summary = "Tells the runtime where each kernel is from, and its cost";
  let description = [{
    Puts calls of the runtime around each op on buffers that is, or will become,
    kernels, unless it has them already. They give its name, location, bytes and
    FLOPs, and do nothing unless `sluice-run --benchmark` is listening.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::tensor::TensorDialect",
  ];
}

#endif // SLUICE_PASSES_REPORT_TD
