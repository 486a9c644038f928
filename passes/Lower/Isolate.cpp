//===- Isolate.cpp - Survive code that ends its process -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Isolate.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

using llvm::Expected, llvm::StringRef;
namespace sys = llvm::sys;

/// The last byte of the child's report.
static constexpr char kSucceeded = '\1';
static constexpr char kFailed = '\2';

[[noreturn]] static void endChild(int report, StringRef text, char outcome) {
  llvm::raw_fd_ostream(report, /*shouldClose=*/false) << text << outcome;
  _exit(EXIT_SUCCESS);
}

[[noreturn]] static void
runChild(llvm::function_ref<Expected<std::string>()> work, int report) {
  // The host's handlers would speak, and clean up, for the whole program.
  for (int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    std::signal(signal, SIG_DFL);
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler(
      [](void *file, const char *reason, bool) {
        endChild(*static_cast<int *>(file), reason, kFailed);
      },
      &report);

  Expected<std::string> text = work();
  if (!text)
    endChild(report, toString(text.takeError()), kFailed);
  endChild(report, *text, kSucceeded);
}

static bool isIsolationAllowed = false;

void mlir::sluice::allowIsolation() { isIsolationAllowed = true; }

Expected<std::string>
mlir::sluice::runIsolated(llvm::function_ref<Expected<std::string>()> work) {
  if (!isIsolationAllowed)
    return work();
  std::array<int, 2> ends = {-1, -1};
  pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child == 0) {
    close(ends[0]);
    runChild(work, ends[1]);
  }
  std::string problem = child < 0 ? "cannot start a process: " + sys::StrError()
                                  : "its process crashed or was killed";
  close(ends[1]);
  llvm::SmallString<0> report;
  if (child > 0) {
    consumeError(sys::fs::readNativeFileToEOF(ends[0], report));
    sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  }
  close(ends[0]);

  char outcome = report.empty() ? '\0' : report.pop_back_val();
  if (outcome == kSucceeded)
    return report.str().str();
  return llvm::createStringError(outcome == kFailed ? report.str().str()
                                                    : problem);
}
