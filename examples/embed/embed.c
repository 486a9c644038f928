//===- embed.c - A host compiler that embeds Sluice, in C -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// usage: embed-c FILE [TARGET]
//
// Prints FILE optimised or, given a target, lowered for it.
//
//===----------------------------------------------------------------------===//

#include "sluice-c/Sluice.h"

#include <stdio.h>

static void print(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

static MlirLogicalResult compile(MlirContext context, MlirOperation module,
                                 const char *target) {
  MlirPassManager owner = mlirPassManagerCreateOnOperation(
      context, mlirStringRefCreateFromCString("builtin.module"));
  MlirOpPassManager pm = mlirPassManagerGetAsOpPassManager(owner);
  MlirLogicalResult result = mlirLogicalResultSuccess();
  if (target)
    result = sluiceBuildLowerPipeline(
        pm, mlirStringRefCreateFromCString(target), 0, NULL, print, stderr);
  else
    sluiceBuildOptimizePipeline(pm);
  if (mlirLogicalResultIsSuccess(result))
    result = mlirPassManagerRunOnOp(owner, module);
  mlirPassManagerDestroy(owner);
  return result;
}

int main(int argc, char **argv) {
  if (argc != 2 && argc != 3) {
    fputs("usage: embed-c FILE [TARGET]\n", stderr);
    return 1;
  }
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  sluiceRegisterEverything(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, true);
  mlirDialectRegistryDestroy(registry);

  int status = 1;
  MlirModule module = mlirModuleCreateParseFromFile(
      context, mlirStringRefCreateFromCString(argv[1]));
  if (!mlirModuleIsNull(module)) {
    MlirOperation op = mlirModuleGetOperation(module);
    if (mlirLogicalResultIsSuccess(compile(context, op, argv[2]))) {
      mlirOperationPrint(op, print, stdout);
      status = 0;
    }
    mlirModuleDestroy(module);
  }
  mlirContextDestroy(context);
  return status;
}
