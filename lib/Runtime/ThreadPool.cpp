//===- ThreadPool.cpp - Parallel loops on the CPU -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The calling thread always works on its own loop, and waits only for workers
// that have joined in. So a short loop does not pay for a thread that is slow
// to wake, and a caller that finds the pool busy runs its loop alone.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Call.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sched.h>
#include <thread>

using namespace sluice::runtime;

static constexpr int kMaxThreads = 1024;
/// Several chunks per thread even out threads that run at different speeds.
static constexpr int64_t kChunksPerThread = 8;
/// How long a worker stays awake for the next loop of the same function.
static constexpr std::chrono::microseconds kSpinTime(100);

namespace {
struct Loop {
  Call &call;
  LoopBody body;
  void *captures;
  int64_t count;
  int64_t chunk;
  std::atomic<int64_t> next = 0;

  void work() {
    Call::Scope scope(call);
    while (call.getStatus() == SLUICE_OK) {
      int64_t begin = next.fetch_add(chunk);
      if (begin >= count)
        return;
      body(captures, begin, std::min(begin + chunk, count));
    }
  }
};

class ThreadPool {
public:
  void run(Loop &loop, int numThreads) {
    if (busy.exchange(true))
      return loop.work();
    startWorkers(numThreads - 1);
    posted = &loop;
    ++generation;
    generation.notify_all();
    loop.work();
    posted = nullptr;
    while (numJoined != 0)
      std::this_thread::yield();
    busy = false;
  }

private:
  void startWorkers(int count) {
    static const int registered = pthread_atfork(nullptr, nullptr, forget);
    (void)registered;
    // If a thread cannot be started, the others take its share.
    for (; numWorkers < count; ++numWorkers) {
      pthread_t thread;
      if (pthread_create(&thread, nullptr, serve, this) == 0)
        pthread_detach(thread);
    }
  }

  static void *serve(void *self) {
    auto &pool = *static_cast<ThreadPool *>(self);
    while (true) {
      uint32_t seen = pool.generation;
      ++pool.numJoined;
      if (Loop *loop = pool.posted)
        loop->work();
      --pool.numJoined;

      auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      while (pool.generation == seen &&
             std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      pool.generation.wait(seen);
    }
  }

  /// The child of a fork has none of the workers.
  static void forget();

  std::atomic<bool> busy = false;
  std::atomic<Loop *> posted = nullptr;
  std::atomic<uint32_t> generation = 0;
  std::atomic<int> numJoined = 0;
  int numWorkers = 0;
};
} // namespace

static constinit ThreadPool threadPool;

void ThreadPool::forget() { std::construct_at(&threadPool); }

/// Gives 0 if SLUICE_NUM_THREADS is set to nonsense.
static int chooseNumThreads() {
  const char *text = std::getenv("SLUICE_NUM_THREADS");
  if (!text || !*text) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
      return CPU_COUNT(&allowed);
    return std::clamp<int>(std::thread::hardware_concurrency(), 1, kMaxThreads);
  }
  int count = 0;
  const char *end = text + std::strlen(text);
  bool isNumber = std::from_chars(text, end, count).ptr == end;
  return isNumber && count >= 1 && count <= kMaxThreads ? count : 0;
}

SluiceStatus sluice::runtime::sluiceParallelFor(LoopBody body, void *captures,
                                                int64_t count) {
  static const int numThreads = chooseNumThreads();
  Call &call = Call::current();
  if (numThreads == 0)
    return call.record(fail(SLUICE_INVALID_ARGUMENT,
                            "SLUICE_NUM_THREADS must be a number from 1 to %d",
                            kMaxThreads));
  if (numThreads == 1 || count <= 1) {
    body(captures, 0, count);
  } else {
    int64_t chunk =
        std::max<int64_t>(count / (numThreads * kChunksPerThread), 1);
    Loop loop{call, body, captures, count, chunk};
    threadPool.run(loop, numThreads);
  }
  return call.getStatus();
}
