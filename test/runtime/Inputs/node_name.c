//===- node_name.c - Puts each thread on a node, or in a process ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local int node, process;

void setNode(int number) { node = number; }

void setProcess(int number) { process = number; }

pid_t getpid(void) { return process ? process : (pid_t)syscall(SYS_getpid); }

int gethostname(char *name, size_t bytes) {
  snprintf(name, bytes, "node%d", node);
  return 0;
}
