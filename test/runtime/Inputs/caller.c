//===- caller.c - Calls a compiled function from C ------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "layer.h"

#include <stdio.h>
#include <stdlib.h>

int main(void) {
  _Alignas(16) float x[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
  _Alignas(16) float w[4][4] = {
      {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}, {2, 0, 0, 0}};
  _Alignas(16) float y[2][4];
  float bias = 0.5f;
  SluiceTensor arguments[] = {{x, SLUICE_F32, 2, {2, 4}},
                              {w, SLUICE_F32, 2, {4, 4}},
                              {&bias, SLUICE_F32, 0, {0}}};

  const SluiceFunction *function = &sluice_library.functions[0];
  printf("ABI %d for %s: %s(%s, ...)\n", sluice_library.abiVersion,
         sluice_library.target, function->name, function->arguments[0].name);

  SluiceTensor result = {y, 0, 0, {0}};
  size_t bytes = 0;
  SluiceStatus status = layer_shapes(arguments, &result, &bytes);
  void *workspace = aligned_alloc(16, bytes);
  if (status == SLUICE_OK)
    status = layer(NULL, arguments, &result, workspace, bytes);
  free(workspace);
  if (status != SLUICE_OK) {
    printf("status %d: %s\n", status, sluiceLastError());
    return 1;
  }
  for (int64_t row = 0; row < result.shape[0]; ++row)
    printf("%g %g %g %g\n", y[row][0], y[row][1], y[row][2], y[row][3]);
  return 0;
}
