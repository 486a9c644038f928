//===- node_name.c - Puts each thread on a node of its own choice ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <stdio.h>

static _Thread_local int node;

void setNode(int number) { node = number; }

int gethostname(char *name, size_t bytes) {
  snprintf(name, bytes, "node%d", node);
  return 0;
}
