//===- Collectives.h - Raising collectives --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A collective of upstream's or of PyTorch's becomes a start and a wait if:
//
//  C1. Its grid is static.
//  C2. It works on a dense tensor, of a rank and a type that the op takes, and
//      has a reduction that suits that type.
//  C3. PyTorch's takes a builtin tensor and constants, and its process group is
//      known.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_COLLECTIVES_H
#define SLUICE_PASSES_RAISE_COLLECTIVES_H

#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::raising {

/// A collective, whatever its spelling.
struct Collective {
  enum class Kind : uint8_t { AllGather, AllReduce, ReduceScatter };

  Kind kind;
  Value input;
  shard::GridOp grid;
  SmallVector<shard::GridAxis> axes;
  shard::ReductionKind reduction = shard::ReductionKind::Sum;
  int64_t dimension = 0;
  /// What the input is converted to first, if anything.
  Type elements = nullptr;
};

/// Builds a start and its wait before `source`, and gives the result. Null,
/// after a remark, if it breaks C1 or C2.
Value buildCollective(Operation *source, const Collective &collective);

/// Raises the collectives of the `shard` dialect in `root`.
void raiseShardCollectives(Operation *root);

/// Raises PyTorch's functional collectives, as torch-mlir leaves them.
void raiseTorchCollectives(Operation *root);

/// For a start with one input and axis 0. If slices and a concatenation beside
/// it only give it another axis, has it take that axis, and erases them.
void recoverAxis(StartOpInterface start);

/// Writes what else `shard` ops ask of a grid in terms of the rank's number.
void expandGridQueries(Operation *root);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_COLLECTIVES_H
