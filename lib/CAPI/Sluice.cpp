//===- Sluice.cpp - Sluice's C API ----------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice-c/Sluice.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Support.h"
#include "sluice/Compiler/Pipelines.h"
#include "sluice/Compiler/Registration.h"

using namespace mlir;
using namespace mlir::sluice;

void sluiceRegisterEverything(MlirDialectRegistry registry) {
  DialectRegistry unused;
  registerSluice(registry.ptr ? *unwrap(registry) : unused);
}

void sluiceBuildOptimizePipeline(MlirOpPassManager pm) {
  buildOptimizePipeline(*unwrap(pm));
}

MlirLogicalResult
sluiceBuildLowerPipeline(MlirOpPassManager pm, MlirStringRef target,
                         intptr_t numDisabled, const MlirStringRef *disabled,
                         MlirStringCallback onError, void *userData) {
  LowerOptions options;
  options.target = unwrap(target);
  for (MlirStringRef name : ArrayRef(disabled, numDisabled))
    options.disabled.emplace_back(unwrap(name));

  // A pass manager's handle leads to no context, and a diagnostic needs one.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (onError)
      onError(wrap(diagnostic.str()), userData);
  });
  return wrap(buildLowerPipeline(*unwrap(pm), options, [&] {
    return emitError(UnknownLoc::get(&context));
  }));
}
