//===- Ceilings.h - How fast a machine can move bytes and multiply --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_CEILINGS_H
#define SLUICE_LIB_RUNNER_CEILINGS_H

#include "Machine.h"

namespace mlir::sluice {

/// A rate for each second, and where it is from. Zero if it is not known.
struct Ceiling {
  double rate = 0;
  std::string origin = "";
};

struct Ceilings {
  /// Measures what the machine does not tell, in a fraction of a second.
  static llvm::Expected<Ceilings> find(const Machine &machine);

  /// For products of elements of this width.
  double getFlopRate(int64_t bits) const;

  Ceiling bytes;
  /// On a GPU for 16 bits, and on the CPU for `f32`, in which it multiplies.
  Ceiling flops;
  bool isGpu = false;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_CEILINGS_H
