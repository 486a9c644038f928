//===- ProfileFormats.h - A profile as a table, and as a trace ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_PROFILEFORMATS_H
#define SLUICE_LIB_RUNNER_PROFILEFORMATS_H

#include "Ceilings.h"
#include "Profile.h"

namespace mlir::sluice {

/// A row for each kernel and cost, the slowest first, and then the ceilings.
SmallVector<std::string> formatProfile(const Profile &profile,
                                       const Ceilings &ceilings);

/// In the JSON of the Trace Event Format, with `rank` as the process.
void writeTrace(const Profile &profile, const Machine &machine, int rank,
                raw_ostream &os);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_PROFILEFORMATS_H
