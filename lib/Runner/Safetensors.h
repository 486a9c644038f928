//===- Safetensors.h - Read and write safetensors files -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_SAFETENSORS_H
#define SLUICE_LIB_RUNNER_SAFETENSORS_H

#include "Tensor.h"

namespace mlir::sluice {

/// Validates the whole header, and returns tensors that point into `file`, in
/// the order of their data.
llvm::Expected<std::vector<Tensor>>
readSafetensors(const std::shared_ptr<llvm::MemoryBuffer> &file);

/// Gives the tensors that a sharded checkpoint's index names. `text` is the
/// content of `path`, and the shards lie beside it.
llvm::Expected<std::vector<Tensor>> readSafetensorsIndex(StringRef path,
                                                         StringRef text);

/// Writes all but the data, which must follow in this order. So that each is
/// aligned, wider elements come first.
void writeSafetensorsHeader(ArrayRef<const Tensor *> tensors, raw_ostream &os);

void writeSafetensors(ArrayRef<Tensor> tensors, raw_ostream &os);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_SAFETENSORS_H
