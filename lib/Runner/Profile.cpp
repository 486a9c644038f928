//===- Profile.cpp - The time of each kernel of a call --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Profile.h"

#include "Runtime/Call.h"

using namespace mlir;
using namespace mlir::sluice;
using ::sluice::runtime::Task;

/// Even an empty kernel keeps a GPU's stream busy for this long.
static constexpr double kShortestLaunch = 1e-6;

double Profiler::getClock() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                       callStart)
      .count();
}

SluiceStatus Profiler::watch(const Work &call) {
  watched.clear();
  callStart = std::chrono::steady_clock::now();
  return observe(call);
}

void Profiler::beginTask(const Task &begun) {
  task = begun;
  ++taskNumber;
  taskStart = getClock();
}

void Profiler::endTask() {
  double seconds = getClock() - taskStart;
  if (!gpu && watched.size() < kMostSpans)
    watched.push_back({{task.name, task, 0, taskStart, seconds}, taskNumber});
  task = {};
  ++taskNumber;
}

SluiceStatus Profiler::launch(const char *kernel, void *stream,
                              const Work &enqueue) {
  if (watched.size() == kMostSpans)
    return enqueue();
  if (!llvm::is_contained(streams, stream))
    streams.push_back(stream);
  size_t number = llvm::find(streams, stream) - streams.begin();
  Watched &next = watched.emplace_back(Span{kernel, task, number}, taskNumber);
  SLUICE_TRY(gpu->recordTime(stream, isInGraph, next.before));
  SLUICE_TRY(enqueue());
  return gpu->recordTime(stream, isInGraph, next.after);
}

SluiceStatus Profiler::sample() {
  // Which kernels run can depend on what earlier calls left in the tables.
  if (!llvm::equal(samples, watched, [](const Samples &a, const Watched &b) {
        return a.name == b.span.name;
      })) {
    samples.clear();
    for (const Watched &one : watched)
      samples.push_back({one.span.name});
  }
  for (auto [one, times] : llvm::zip_equal(watched, samples)) {
    if (gpu) {
      SLUICE_TRY(
          gpu->getSeconds(watched[0].before, one.before, one.span.start));
      SLUICE_TRY(gpu->getSeconds(one.before, one.after, one.span.seconds));
    }
    times.starts.push_back(one.span.start);
    times.seconds.push_back(one.span.seconds);
  }
  return SLUICE_OK;
}

static double findMedian(std::vector<double> values) {
  llvm::sort(values);
  return values[values.size() / 2];
}

/// Takes off the events' overhead, and closes the gaps that they made.
static void removeOverhead(Profile &profile) {
  double sum = 0, count = 0, shortest = profile.spans.front().seconds;
  for (const Span &span : profile.spans) {
    shortest = std::min(shortest, span.seconds);
    sum += span.stream == 0 ? span.seconds : 0;
    count += span.stream == 0;
  }
  // Long kernels vary by more than short ones take, hence the limit.
  double excess = (sum - profile.seconds) / std::max(count, 1.0);
  profile.overhead =
      std::max(std::min(excess, shortest - kShortestLaunch), 0.0);

  double clock = 0;
  for (Span &span : profile.spans) {
    span.seconds -= profile.overhead;
    span.start = clock;
    clock += span.stream == 0 ? span.seconds : 0;
  }
}

/// Medians come from different calls, so those of a stream may overlap.
static void separateSpans(MutableArrayRef<Span> spans, size_t numStreams) {
  SmallVector<double> ends(numStreams);
  for (Span &span : spans) {
    span.start = std::max(span.start, ends[span.stream]);
    ends[span.stream] = span.start + span.seconds;
  }
}

Profile Profiler::finish(double seconds) const {
  Profile profile = {.spans = {}, .seconds = seconds};
  profile.spans.reserve(watched.size());
  DenseMap<size_t, Span *> longestOfTask;
  for (auto [one, times] : llvm::zip_equal(watched, samples)) {
    Span *span = &profile.spans.emplace_back(one.span);
    span->start = findMedian(times.starts);
    span->seconds = findMedian(times.seconds);
    auto [longest, isFirst] = longestOfTask.try_emplace(one.taskNumber, span);
    if (isFirst)
      continue;
    if (span->seconds > longest->second->seconds)
      std::swap(span, longest->second);
    span->task.bytes = span->task.flops = 0;
  }
  if (isInGraph && !profile.spans.empty())
    removeOverhead(profile);
  separateSpans(profile.spans, streams.size());
  return profile;
}
