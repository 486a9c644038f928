//===- Profile.h - The time of each kernel of a call ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// In a graph, two events around a kernel are further apart than the kernel
// takes, by about as long as a small kernel runs. That overhead is the same for
// each, so it is found by comparing their sum with the time of a call that has
// no events, and taken off.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_PROFILE_H
#define SLUICE_LIB_RUNNER_PROFILE_H

#include "Runtime/Observer.h"
#include "mlir/Support/LLVM.h"

#include <chrono>

namespace mlir::sluice {

/// One launch on a GPU, or one task on the CPU.
struct Span {
  std::string name;
  /// Of the launches of one task, all but the longest have no bytes or FLOPs.
  ::sluice::runtime::Task task;
  /// 0 for the caller's stream, and the others in the order of their first use.
  size_t stream = 0;
  double start = 0, seconds = 0;
};

struct Profile {
  std::vector<Span> spans;
  /// The time of a whole call.
  double seconds = 0;
  /// What was taken off each span.
  double overhead = 0;
};

/// Times the kernels of calls, and takes the median of each.
class Profiler final : public ::sluice::runtime::Observer {
public:
  using Device = ::sluice::runtime::Device;
  using Work = ::sluice::runtime::Work;

  /// Beyond this, a call's later kernels are not timed.
  static constexpr size_t kMostSpans = 20000;

  /// `gpu` is null for the CPU.
  Profiler(const Device *gpu, void *stream, bool isInGraph)
      : gpu(gpu), streams{stream}, isInGraph(isInGraph) {}

  /// Makes one call, or captures it, and forgets the kernels of the last.
  SluiceStatus watch(const Work &call);
  /// Takes the times of that call or of its replay, which must have ended.
  SluiceStatus sample();
  /// `seconds` is what a call takes unwatched.
  Profile finish(double seconds) const;

  void beginTask(const ::sluice::runtime::Task &begun) override;
  void endTask() override;
  SluiceStatus launch(const char *kernel, void *stream,
                      const Work &enqueue) override;

private:
  struct Watched {
    Span span;
    /// Equal for the launches of one task.
    size_t taskNumber;
    ::sluice::runtime::Event before = {}, after = {};
  };
  struct Samples {
    std::string name;
    std::vector<double> starts = {}, seconds = {};
  };

  double getClock() const;

  const Device *gpu;
  SmallVector<void *> streams;
  bool isInGraph;
  std::chrono::steady_clock::time_point callStart;
  ::sluice::runtime::Task task;
  size_t taskNumber = 0;
  double taskStart = 0;
  std::vector<Watched> watched;
  std::vector<Samples> samples;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_PROFILE_H
