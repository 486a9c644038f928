//===- Observer.h - Listens to what a compiled function does --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_OBSERVER_H
#define SLUICE_LIB_RUNTIME_OBSERVER_H

#include "Runtime/Device.h"

namespace sluice::runtime {

/// An op that runs as one or more kernels. The strings are its library's.
struct Task {
  const char *name = "";
  /// Empty if the op has no location.
  const char *file = "";
  int64_t line = 0, column = 0;
  /// Zero where they are not known.
  int64_t bytes = 0, flops = 0;
  /// The width of the elements that the products multiply.
  int64_t productBits = 0;
  bool isEstimate = false;
};

/// Hears of the calls that one thread makes.
class [[gnu::visibility("default")]] Observer {
public:
  virtual ~Observer() = default;

  /// Null unless the thread is in `observe`.
  static Observer *current();
  SluiceStatus observe(const Work &calls);

  /// On the CPU, a task runs between these two. On a GPU, it is enqueued.
  virtual void beginTask(const Task &task) = 0;
  virtual void endTask() = 0;
  /// Must call `enqueue`, which puts the kernel on `stream`.
  virtual SluiceStatus launch(const char *kernel, void *stream,
                              const Work &enqueue) = 0;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_OBSERVER_H
