//===- Call.h - The call in progress, and how it fails --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_CALL_H
#define SLUICE_LIB_RUNTIME_CALL_H

#include "Runtime/Program.h"

#include <atomic>
#include <memory>
#include <span>
#include <string>

/// Returns a status that is not SLUICE_OK to the caller.
#define SLUICE_TRY(expression)                                                 \
  do {                                                                         \
    if (SluiceStatus tried = (expression))                                     \
      return tried;                                                            \
  } while (false)

namespace sluice::runtime {

struct Batches;

// The simulator, a library of its own, takes part in calls.
#pragma GCC visibility push(default)

/// Sets what sluiceLastError() gives on this thread, and returns `status`.
[[gnu::format(printf, 2, 3)]] SluiceStatus fail(SluiceStatus status,
                                                const char *format, ...);

/// A range of memory that a call touches.
struct Buffer {
  const char *name;
  uintptr_t begin;
  size_t bytes;
  bool isWritten;
};

/// One call of a compiled function, shared by the threads that work on it.
class Call {
public:
  /// Makes a call the current one of this thread.
  class Scope {
  public:
    explicit Scope(Call &call);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    Call *outer;
  };

  static Call &current();

  /// Keeps the first failure of any thread, with that thread's message.
  SluiceStatus record(SluiceStatus outcome);
  SluiceStatus getStatus() const { return status; }
  /// Hands the outcome to the calling thread, once no other is at work.
  SluiceStatus finish(const char *function) const;

  void *stream = nullptr;
  /// Whether what is launched now runs beside the caller's stream.
  bool isBeside = false;
  /// Whether the call has launched a kernel on the caller's stream.
  bool hasLaunched = false;
  LoadedProgram *device = nullptr;
  /// The tensors, the workspace and the host's copy of the constants.
  std::span<const Buffer> buffers;
  /// What a collective's kernel may touch besides, while that is launched.
  std::span<const Buffer> mailboxes;
  /// Null unless the function needs one.
  SluiceCommunicator *communicator = nullptr;
  const SluiceLibrary *library = nullptr;
  /// Null unless the library has tables. Its kernels may touch `tables`.
  std::shared_ptr<Batches> batches;
  std::span<const Buffer> tables;

private:
  std::atomic<SluiceStatus> status = SLUICE_OK;
  std::string message;
};

#pragma GCC visibility pop

/// Loads the library `file` from the runtime's folder, for good. After null,
/// dlerror() says why.
void *findInCompanion(const char *file, const char *symbol, int scope);

/// Gives the call its library's tables, which must be open, to itself.
SluiceStatus takeTables(Call &call);

SluiceStatus checkAbiVersion(const SluiceLibrary &library);

/// Fails if this CPU lacks one of `features`.
SluiceStatus checkCpuFeatures(const char *features);

/// Finds `program` on the thread's current device, and loads it on first use.
SluiceStatus loadOnDevice(Program &program, LoadedProgram *&loaded);

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_CALL_H
