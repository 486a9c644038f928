//===- Stacks.cpp - The stacks of a workgroup's lanes ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/Stacks.h"

#include "Runtime/Simulator/Interface.h"

#include <boost/context/protected_fixedsize_stack.hpp>

#include <mutex>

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

static stack_context takeStack() {
  StackPool &pool = getStackPool();
  std::scoped_lock lock(pool.mutex);
  if (pool.spare.empty()) {
    pool.spare.reserve(++pool.mapped);
    return boost::context::protected_fixedsize_stack(2 * kPrivateBytes)
        .allocate();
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
