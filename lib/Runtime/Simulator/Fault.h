//===- Fault.h - Reports of what a kernel did wrong -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_FAULT_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_FAULT_H

#include "Runtime/Simulator/Interface.h"

#include <string>

namespace sluice::simulator {

class Workgroup;

/// Thrown to end the launch.
struct Fault {
  std::string message;
};

[[gnu::format(printf, 1, 2)]] std::string print(const char *format, ...);

/// Ends the launch. The message continues a sentence that starts with the op.
[[noreturn, gnu::format(printf, 2, 3)]] void fault(Site site,
                                                   const char *format, ...);

/// `file:line:col: 'name'`, for an op of the running kernel.
const char *describe(Site site);

/// "lane 3" or "lanes 0-7, 16", for the noun "lane" and a bit for each.
std::string describeSet(const char *noun, uint64_t members);

/// Says which lanes wait where.
std::string describeDeadlock(const Workgroup &workgroup);

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_FAULT_H
