//===- Operation.h - One call of a collective -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_OPERATION_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_OPERATION_H

#include "Runtime/Collectives/Protocol.h"

#include <span>
#include <string>
#include <vector>

namespace sluice::runtime {

/// The ranks that differ from `rank` only along `axes`, in their group's order.
std::vector<int> findGroup(std::span<const GridAxis> axes, int rank);

/// One tensor of a collective. Each member gives each other one *piece*.
struct Part {
  int64_t getPieceBytes() const { return rows * rowBytes; }

  const char *input;
  char *output;
  SluiceType type;
  /// A piece has rows. In the tensor that is gathered or scattered, the
  /// members' rows take turns.
  int64_t rows, rowBytes;
};

/// A collective as one rank sees it.
struct Operation {
  Operation(const Collective &collective, int rank);

  /// For messages: "sluice.all_gather_start (a.mlir:3:8) on f32 [2, 3]".
  std::string describe() const { return collective.name + describeInputs(); }
  std::string describeInputs() const;

  const Collective &collective;
  std::span<const GridAxis> axes;
  std::vector<int> members;
  int position = 0;
  std::vector<Part> parts;
  /// Equal on ranks that agree on all that matters.
  uint32_t signature = 0;
};

/// `output[i]` is the reduction of each piece's element `i`, in their order.
/// Floats of 16 bits are reduced in 32.
void reduce(Reduction reduction, SluiceType type,
            std::span<const char *const> pieces, char *output, int64_t bytes);

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_OPERATION_H
