//===- Tool.cpp - How the command-line tools fail -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"

#include "Lower/Isolate.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <unistd.h>

using namespace mlir;
using namespace mlir::sluice;

static StringRef toolName = "sluice";
static bool wantsBacktrace = false;
static std::atomic<const char *> currentActivity = nullptr;

/// Runs in signal handlers, so it allocates nothing.
[[noreturn]] static void die(StringRef cause, StringRef advice = "") {
  // Of several threads that fault together, one speaks.
  static std::atomic_flag isDying;
  while (isDying.test_and_set())
    pause();
  // In one write, so that the lines of several ranks do not mix.
  std::array<char, 4096> line;
  const char *activity = currentActivity;
  char *end = line.data();
  for (StringRef part :
       {toolName, StringRef(": error: "), cause,
        StringRef(activity ? " while " : ""), StringRef(activity), advice})
    end = llvm::copy(part.take_front(&line.back() - end), end);
  *end++ = '\n';
  llvm::errs().write(line.data(), end - line.data());
  if (wantsBacktrace) {
    // It allocates, and would wait for ever if the fault was in the allocator.
    constexpr unsigned kSeconds = 30;
    std::signal(SIGALRM, [](int) { _exit(EXIT_FAILURE); });
    alarm(kSeconds);
    llvm::sys::PrintStackTrace(llvm::errs());
  }
  llvm::sys::RunInterruptHandlers();
  _exit(EXIT_FAILURE);
}

static void onFault(int signal) {
  die(signal == SIGFPE
          ? "an integer division by zero, or of the lowest value by -1"
          : strsignal(signal),
      "; if the input is valid, this is a bug in Sluice (SLUICE_BACKTRACE=1 "
      "shows where)");
}

void mlir::sluice::initTool(const char *argv0) {
  toolName = llvm::sys::path::filename(argv0);
  wantsBacktrace = std::getenv("SLUICE_BACKTRACE") != nullptr;

  // LLVM installs its handlers, and a stack for them, once. Have it do so now,
  // so that it does not replace ours later.
  llvm::sys::SetInterruptFunction(nullptr);
  struct sigaction action = {};
  action.sa_handler = onFault;
  action.sa_flags = SA_ONSTACK;
  for (int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    sigaction(signal, &action, nullptr);
  // Without these signals, the write that failed reports the cause.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // An ignored SIGCHLD is inherited, and would hide how ptxas and lld ended.
  std::signal(SIGCHLD, SIG_DFL);
  allowIsolation();

  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { die(reason); });
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { die("out of memory"); });
  llvm::install_out_of_memory_new_handler();
}

LogicalResult mlir::sluice::report(llvm::Error error) {
  if (!error)
    return success();
  // In one write, so that the lines of several ranks do not mix.
  llvm::errs().SetBufferSize(4096);
  llvm::WithColor::error(llvm::errs(), toolName)
      << toString(std::move(error)) << "\n";
  llvm::errs().SetUnbuffered();
  return failure();
}

Activity::Activity(std::string description)
    : description(std::move(description)),
      outer(currentActivity.exchange(this->description.c_str())) {}

Activity::~Activity() { currentActivity = outer; }
