//===- Trial.h - A matmul apart from its program --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_TRIAL_H
#define SLUICE_LIB_RUNNER_TRIAL_H

#include "Tensor.h"
#include "Tile/Matmul.h"

namespace mlir::sluice {

/// A function that does nothing but one kernel's matmuls, several times over.
/// Each *copy* has its own operands, so that a cache does not keep the weights.
class Trial {
public:
  /// N and K must be static. Each row goes to a random group.
  Trial(ArrayRef<ScaledMatmulOp> ops, int64_t rows);

  int64_t getCopies() const { return copies; }
  OwningOpRef<ModuleOp> build(const tile::MatmulTile &tile) const;
  /// Random ones, for what `build` gave with any tile.
  llvm::Expected<std::vector<Tensor>>
  makeArguments(const SluiceFunction &function) const;

private:
  /// The arguments of one copy, if M is `height`. All share the groups' sizes.
  SmallVector<RankedTensorType> getArgumentTypes(int64_t height) const;
  SmallVector<Value> buildCopy(OpBuilder &b, Block &body,
                               const tile::MatmulTile &tile) const;

  SmallVector<ScaledMatmulOp> ops;
  tile::Matmul matmul;
  int64_t rows;
  int64_t copies;
};

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_TRIAL_H
