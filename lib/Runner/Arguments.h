//===- Arguments.h - Give a function's arguments their values -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_ARGUMENTS_H
#define SLUICE_LIB_RUNNER_ARGUMENTS_H

#include "Tensor.h"

namespace mlir::sluice {

struct InputFile {
  std::string path;
  /// An npy file: one tensor, for the next argument that has none.
  bool isPositional = false;
  std::vector<Tensor> tensors = {};
};

/// Reads safetensors or npy, whichever the file holds, or a `.json` index's
/// shards.
llvm::Expected<InputFile> readInputFile(StringRef path);

/// How to make up the arguments that no file gives.
struct RandomFill {
  uint64_t seed = 0;
  int64_t dynamicSize = 0;
};

/// Returns a tensor for each parameter: of its type and shape, and aligned as
/// compiled code needs. Names bind first, then positions, then `random`.
llvm::Expected<std::vector<Tensor>>
bindArguments(ArrayRef<SluiceParameter> parameters, ArrayRef<InputFile> files,
              std::optional<RandomFill> random);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_ARGUMENTS_H
