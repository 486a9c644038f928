//===- Check.h - Compare results with the unoptimised program's -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Optimisation may drop a rounding to 16 bits, so two right answers differ by
// the rounding errors of the less exact one, whatever the result's own type.
// The bound therefore follows from the coarsest rounding in the program.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_CHECK_H
#define SLUICE_LIB_RUNNER_CHECK_H

#include "Tensor.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::sluice {

/// The largest relative L2 error that is no mismatch, and its reason.
struct Bound {
  double value = 0;
  std::string reason = "exact";
};

/// The bound that the arithmetic of `module`, before optimisation, allows.
Bound findProgramBound(ModuleOp module, bool isOnGpu);

/// The bound for a result of `type`, from a program that allows `program`.
Bound findResultBound(const ElementType &type, const Bound &program);

struct Comparison {
  bool matches = false;
  /// What was measured, for people.
  std::string detail;
};

/// Where `expected` is NaN, `actual` may be anything. Infinities must be equal,
/// and the rest finite and within `bound`.
Comparison compare(const Tensor &actual, const Tensor &expected,
                   const Bound &bound);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_CHECK_H
