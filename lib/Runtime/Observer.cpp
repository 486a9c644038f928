//===- Observer.cpp - Listens to what a compiled function does ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Observer.h"

#include "Runtime/Program.h"

#include <utility>

using namespace sluice::runtime;

static thread_local Observer *currentObserver;

Observer *Observer::current() { return currentObserver; }

SluiceStatus Observer::observe(const Work &calls) {
  Observer *outer = std::exchange(currentObserver, this);
  SluiceStatus status = calls();
  currentObserver = outer;
  return status;
}

void sluice::runtime::sluiceBeginTask(const char *name, const char *file,
                                      int64_t line, int64_t column,
                                      int64_t bytes, int64_t flops,
                                      int64_t productBits, int64_t isEstimate) {
  if (currentObserver)
    currentObserver->beginTask(
        {name, file, line, column, bytes, flops, productBits, isEstimate != 0});
}

void sluice::runtime::sluiceEndTask() {
  if (currentObserver)
    currentObserver->endTask();
}
