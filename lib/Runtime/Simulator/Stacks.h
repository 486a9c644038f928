//===- Stacks.h - The stacks of a workgroup's lanes -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_STACKS_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_STACKS_H

#include <boost/context/stack_context.hpp>

#include <cstdint>
#include <vector>

namespace sluice::simulator {

/// Mapping a stack costs more than most lanes do, so these come from a pool of
/// the process's, and go back there.
class Stacks {
public:
  Stacks() = default;
  Stacks(const Stacks &) = delete;
  Stacks &operator=(const Stacks &) = delete;
  ~Stacks();

  /// One of Boost's stack allocators, which lends the stack of a lane.
  struct Loan {
    boost::context::stack_context allocate() const { return stack; }
    void deallocate(boost::context::stack_context &) const {}
    boost::context::stack_context stack;
  };

  Loan lend(uint32_t lane);

private:
  std::vector<boost::context::stack_context> taken;
};

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_STACKS_H
