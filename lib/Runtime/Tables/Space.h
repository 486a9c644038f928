//===- Space.h - A target's memory, as a table's thread uses it -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_TABLES_SPACE_H
#define SLUICE_LIB_RUNTIME_TABLES_SPACE_H

#include "Runtime/Driver.h"

#include <vector>

namespace sluice::runtime {

/// Memory that grows.
struct Block {
  template <typename T = char>
  T *at(size_t index = 0) const {
    return static_cast<T *>(handle.get()) + index;
  }
  Buffer describe() const {
    return {"table", reinterpret_cast<uintptr_t>(handle.get()), bytes,
            /*isWritten=*/true};
  }

  Handle handle;
  size_t bytes = 0;
};

/// A GPU with a stream of its own, or the host. Its calls return when they are
/// done.
class Space {
public:
  /// Takes the thread's GPU.
  SluiceStatus open(Program &program);
  /// Gives another thread that GPU.
  SluiceStatus enter() const;
  /// Fails unless `call` is on that GPU.
  SluiceStatus check(const Call &call) const;

  /// Nothing may be using `block`. It keeps its contents if `keeps` is set.
  SluiceStatus reserve(Block &block, size_t bytes, bool keeps = false) const;
  SluiceStatus write(void *to, const void *from, size_t bytes) const;
  /// Follows the work on `after`, which may be the default stream.
  SluiceStatus read(void *to, const void *from, size_t bytes,
                    void *after) const;

  /// Notes how far the work on `other` has been enqueued, and waits for that.
  SluiceStatus mark(Handle &event, void *other) const;
  SluiceStatus waitFor(const Handle &event) const;

  /// Runs generated code, whose kernels may touch `buffers`.
  SluiceStatus run(std::span<const Buffer> buffers,
                   const std::function<void()> &code) const;

  void *getStream() const { return stream.get(); }

private:
  /// Null on the host.
  const Driver *driver = nullptr;
  LoadedProgram *device = nullptr;
  Context context{};
  Stream stream;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_TABLES_SPACE_H
