//===- InPlaceProducts.h - Products that are inserted into a tensor -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_INPLACEPRODUCTS_H
#define SLUICE_PASSES_BUFFERIZE_INPLACEPRODUCTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::sluice {

/// In a bufferized function, has a `sluice.scaled_matmul` whose result is only
/// copied to some rows of another buffer write those rows itself.
void multiplyInPlace(func::FuncOp function);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_INPLACEPRODUCTS_H
