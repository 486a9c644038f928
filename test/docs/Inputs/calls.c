//===- calls.c - Surrounds the manual's fragments of C --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Runtime/Abi.h"

#include <stdio.h>

extern const SluiceLibrary sluice_library; // NOLINT: the ABI names it.
SluiceStatus f(void *stream, const SluiceTensor *arguments,
               const SluiceTensor *results, void *workspace,
               size_t workspaceBytes);
int cudaStreamSynchronize(void *stream);

#ifdef BY_STEP
extern SluiceTensor *arguments[];
#else
extern SluiceTensor arguments[];
#endif

void example(void *stream, SluiceTensor *results, void *workspace,
             size_t workspaceBytes, int mine, int steps,
             SluiceTensor *indices) {
#ifdef FRAGMENT
#include FRAGMENT
#endif
}
