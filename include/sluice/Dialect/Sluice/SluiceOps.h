//===- SluiceOps.h - The sluice dialect -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_SLUICEOPS_H
#define SLUICE_DIALECT_SLUICE_SLUICEOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "sluice/Dialect/Sluice/CacheLayout.h"

#include <array>

namespace mlir::sluice {

/// The value of a float or integer attribute, as an `f32`.
APFloat roundToF32(Attribute number);

} // namespace mlir::sluice

#include "sluice/Dialect/Sluice/SluiceDialect.h.inc"

#define GET_OP_CLASSES
#include "sluice/Dialect/Sluice/SluiceOps.h.inc"

namespace mlir::sluice {

/// The block size that stands for a whole dimension.
inline constexpr int64_t kWholeDimension = -1;

} // namespace mlir::sluice

#endif // SLUICE_DIALECT_SLUICE_SLUICEOPS_H
