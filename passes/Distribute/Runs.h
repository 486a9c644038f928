//===- Runs.h - How the integers of a tile change along its rows ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Cut each row of a tile into runs of n columns. Often the elements of every
// run are some multiple of a power of two, plus offsets that are the same for
// all runs. With c the column and n = 4:
//
//   tile                 multiple of   offsets
//   c                    4             0 1 2 3
//   row * 128 + c        4             0 1 2 3
//   c / 2                2             0 0 1 1
//   c / 2 * 2 + 1        4             1 1 3 3
//   c / 64               1             0 0 0 0
//
// A gather at such indices can load each run's elements together.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_RUNS_H
#define SLUICE_PASSES_DISTRIBUTE_RUNS_H

#include "mlir/IR/Value.h"

namespace mlir::sluice::tile {

/// If `op` turns a `vector.step` into a tile, the dimension along which it
/// counts.
std::optional<unsigned> getCountedDim(Operation *op);

struct RunPattern {
  int64_t factor;
  /// The least is below `factor`, and none is negative.
  SmallVector<int64_t> offsets;

  bool isUniform() const { return llvm::all_equal(offsets); }
};

class RunAnalysis {
public:
  explicit RunAnalysis(int64_t length) : length(length) {}

  /// The pattern of an integer scalar or tile, if it has one.
  std::optional<RunPattern> get(Value value);

private:
  std::optional<RunPattern> compute(Operation *op);
  std::optional<RunPattern> computeArithmetic(Operation *op);
  RunPattern getUniform(int64_t factor, int64_t offset = 0) const;

  int64_t length;
  DenseMap<Value, std::optional<RunPattern>> patterns;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_RUNS_H
