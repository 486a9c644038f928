//===- Race.h - Timing the tiles of one matmul ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_RACE_H
#define SLUICE_LIB_RUNNER_RACE_H

#include "Check.h"
#include "Machine.h"
#include "Trial.h"
#include "sluice/Compiler/Pipelines.h"

namespace mlir::sluice {

/// Tiles of one matmul at one number of rows. The first is the default. Prints
/// a line for each.
class Race {
public:
  struct Candidate {
    tile::MatmulTile tile;
    const SluiceFunction *function = nullptr;
    /// Of one launch.
    double microseconds = 0;
  };
  using Veto = function_ref<llvm::Expected<tile::Obstacle>(tile::MatmulTile)>;

  Race(const Trial &trial, const LowerOptions &options, const Machine &machine)
      : trial(trial), options(options), machine(machine) {}

  /// Compiles, checks and times a tile, or says why it does not take part.
  llvm::Error enter(const tile::MatmulTile &tile);
  const Candidate &getDefault() const { return candidates.front(); }
  /// The default, unless a tile that `veto` allows is clearly faster.
  llvm::Expected<Candidate> findWinner(Veto veto);

private:
  /// `complaint` gets the first error or warning.
  const SluiceFunction *compile(const tile::MatmulTile &tile,
                                std::string &complaint);
  llvm::Error check(const tile::MatmulTile &tile, ArrayRef<Tensor> results);
  llvm::Error measure(Candidate &candidate);

  const Trial &trial;
  const LowerOptions &options;
  const Machine &machine;
  SmallVector<Candidate> candidates;
  bool defaultHasWarning = false;
  std::vector<Tensor> arguments, expected;
  Bound bound;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_RACE_H
