//===- Sluice.h - Sluice's C API ------------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It takes the handles of MLIR's own C API, which the CMake target Sluice::CAPI
// also links.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_C_SLUICE_H
#define SLUICE_C_SLUICE_H

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Registers Sluice's passes and pipelines with the process. Unless `registry`
/// is null, adds Sluice's dialects to it, and the upstream ones that they use.
MLIR_CAPI_EXPORTED void sluiceRegisterEverything(MlirDialectRegistry registry);

/// Adds `sluice-optimize` to a pass manager that runs on a module.
MLIR_CAPI_EXPORTED void sluiceBuildOptimizePipeline(MlirOpPassManager pm);

/// Adds `sluice-lower` for `target`, without the passes that `disabled` names.
/// On an unknown target or pass it fails, and gives the message to `onError`
/// unless that is null.
MLIR_CAPI_EXPORTED MlirLogicalResult sluiceBuildLowerPipeline(
    MlirOpPassManager pm, MlirStringRef target, intptr_t numDisabled,
    const MlirStringRef *disabled, MlirStringCallback onError, void *userData);

#ifdef __cplusplus
}
#endif

#endif // SLUICE_C_SLUICE_H
