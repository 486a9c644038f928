//===- Stacks.cpp - The stacks of a workgroup's lanes ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Stacks.h"

#include "Runtime/Simulator/Interface.h"

#include <mutex>
#include <new>
#include <sys/mman.h>
#include <unistd.h>

using namespace sluice::simulator;
using boost::context::stack_context;

namespace {
struct StackPool {
  std::mutex mutex;
  /// Has room for all stacks, so that giving them back cannot fail.
  std::vector<stack_context> spare;
  size_t mapped = 0;
};
} // namespace

/// Never destroyed, as a library may be called while the process exits.
static StackPool &getStackPool() {
  static auto *pool = new StackPool;
  return *pool;
}

/// With a guard page below it. The allocator in Boost's static library needs
/// static thread-local storage, which a host that loads this late may not have.
static stack_context mapStack() {
  size_t page = sysconf(_SC_PAGESIZE), size = 2 * kPrivateBytes + page;
  void *base = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (base == MAP_FAILED)
    throw std::bad_alloc();
  if (mprotect(base, page, PROT_NONE) != 0) {
    munmap(base, size);
    throw std::bad_alloc();
  }
  stack_context stack;
  stack.size = size;
  stack.sp = static_cast<char *>(base) + size;
  return stack;
}

static stack_context takeStack() {
  StackPool &pool = getStackPool();
  std::scoped_lock lock(pool.mutex);
  if (pool.spare.empty()) {
    pool.spare.reserve(++pool.mapped);
    return mapStack();
  }
  stack_context stack = pool.spare.back();
  pool.spare.pop_back();
  return stack;
}

Stacks::~Stacks() {
  StackPool &pool = getStackPool();
  std::scoped_lock lock(pool.mutex);
  pool.spare.insert(pool.spare.end(), taken.rbegin(), taken.rend());
}

Stacks::Loan Stacks::lend(uint32_t lane) {
  while (taken.size() <= lane)
    taken.push_back(takeStack());
  // Tops at one offset in their pages would compete for a few cache sets.
  stack_context stack = taken[lane];
  size_t shift = lane % 16 * 256;
  stack.sp = static_cast<char *>(stack.sp) - shift;
  stack.size -= shift;
  return {stack};
}
