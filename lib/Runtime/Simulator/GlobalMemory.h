//===- GlobalMemory.h - The buffers that a kernel may touch ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_GLOBALMEMORY_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_GLOBALMEMORY_H

#include "Runtime/Call.h"
#include "Runtime/Simulator/Interface.h"

#include <unordered_map>
#include <vector>

namespace sluice::simulator {

inline Address operator+(Address address, int64_t bytes) {
  return Address{static_cast<uint64_t>(address) + bytes};
}

/// "reads", "writes" or "updates".
const char *describe(Use use);

class GlobalMemory {
public:
  explicit GlobalMemory(const runtime::Call &call)
      : buffers(call.buffers.begin(), call.buffers.end()) {
    buffers.insert(buffers.end(), call.mailboxes.begin(), call.mailboxes.end());
    buffers.insert(buffers.end(), call.tables.begin(), call.tables.end());
  }

  /// Ties `pointer` to the buffer that it points into, if there is one.
  Address import(const void *pointer);

  /// Adds a buffer, unless that has been done.
  Address declare(const void *pointer, size_t bytes, Use allowed);

  /// Checks an access, and gives the host's pointer for it.
  std::byte *access(Site site, Address address, size_t bytes, size_t alignment,
                    Use use) const;

private:
  const runtime::Buffer *find(uintptr_t pointer) const;
  Address tag(uintptr_t pointer, const runtime::Buffer *buffer) const;

  std::vector<runtime::Buffer> buffers;
  std::unordered_map<const void *, Address> imported, declared;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_GLOBALMEMORY_H
