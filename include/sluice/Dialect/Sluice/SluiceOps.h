//===- SluiceOps.h - The sluice dialect -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_SLUICEOPS_H
#define SLUICE_DIALECT_SLUICE_SLUICEOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Shard/IR/ShardDialect.h"
#include "mlir/Dialect/Shard/IR/ShardOps.h"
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

inline constexpr int64_t kMostRanks = 1 << 20;

/// The size of a grid, if that is static and from 1 to `kMostRanks`.
std::optional<int64_t> countRanks(shard::GridOp grid);

class WaitOp;

namespace detail {
LogicalResult verifyStart(Operation *operation);
} // namespace detail

} // namespace mlir::sluice

#include "sluice/Dialect/Sluice/SluiceDialect.h.inc"

#include "sluice/Dialect/Sluice/SluiceInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "sluice/Dialect/Sluice/SluiceTypes.h.inc"

#define GET_OP_CLASSES
#include "sluice/Dialect/Sluice/SluiceOps.h.inc"

namespace mlir::sluice {

/// The block size that stands for a whole dimension.
inline constexpr int64_t kWholeDimension = -1;

} // namespace mlir::sluice

#endif // SLUICE_DIALECT_SLUICE_SLUICEOPS_H
