//===- KernelPlan.h - Which kernel a collective gets ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each member gives each other one a *piece* of every input: all of it, or in a
// reduce-scatter that member's part. A piece has rows, one for each index
// before the collective's axis. In the *wide* tensor, which is a gather's
// result or a scatter's input, the members' rows take turns:
//
//   piece of member m     a0 a1 | b0 b1
//   wide, 3 members       .. .. a0 a1 .. .. | .. .. b0 b1 .. ..     (m = 1)
//
// A lane moves a *unit* at a time: up to 16 bytes, within one row.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_COLLECTIVES_KERNELPLAN_H
#define SLUICE_PASSES_COLLECTIVES_KERNELPLAN_H

#include "Runtime/Collectives/Protocol.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice::collectives {

namespace runtime = ::sluice::runtime;

/// The lanes of a workgroup.
inline constexpr int64_t kLanes = 256;
/// The minimal kernel's slot holds this many units for each lane.
inline constexpr int64_t kMostSteps = 8;

struct Piece {
  int64_t getUnitBytes() const {
    return unit.getNumElements() * unit.getElementTypeBitWidth() / 8;
  }

  /// What is reduced. Null in a gather.
  Type element;
  /// Integers, which in a reduction are as wide as the elements.
  VectorType unit;
  bool hasOneRow;
  /// For the minimal kernel. The generic one takes them as arguments.
  int64_t units = 0, rowUnits = 0;
};

struct KernelPlan {
  /// For an op on memrefs.
  KernelPlan(StartOpInterface start, bool mayBeMinimal);

  /// Equal for plans that can share a kernel.
  std::string getKey() const;
  /// Equal for kernels that can talk to each other, given equal shapes.
  int64_t getEncoding() const;

  /// For the minimal kernel.
  int64_t getWorkgroups() const;
  int64_t getSteps(const Piece &piece) const;

  runtime::CollectiveKind kind;
  shard::ReductionKind reduction;
  int64_t members;
  bool isMinimal = false;
  SmallVector<Piece> pieces;

private:
  bool tryMinimal(StartOpInterface start);
};

} // namespace mlir::sluice::collectives

#endif // SLUICE_PASSES_COLLECTIVES_KERNELPLAN_H
