//===- Npy.h - Read NumPy's array files -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNNER_NPY_H
#define SLUICE_LIB_RUNNER_NPY_H

#include "Tensor.h"

namespace mlir::sluice {

constexpr StringLiteral kNpyMagic = "\x93NUMPY";

/// Reads versions 1 to 3. The tensor points into `file`, unless that is
/// big-endian or in Fortran order.
///
/// NumPy saves most FP8 types as nameless bytes. Such a tensor has no `type`,
/// and its `storedType` is `V1`.
llvm::Expected<Tensor> readNpy(const std::shared_ptr<llvm::MemoryBuffer> &file);

} // namespace mlir::sluice

#endif // SLUICE_LIB_RUNNER_NPY_H
