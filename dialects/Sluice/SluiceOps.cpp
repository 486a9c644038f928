//===- SluiceOps.cpp - The sluice dialect's ops ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Dialect/Sluice/SluiceOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::sluice;

#include "sluice/Dialect/Sluice/SluiceDialect.cpp.inc"

#define GET_OP_CLASSES
#include "sluice/Dialect/Sluice/SluiceOps.cpp.inc"

void SluiceDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "sluice/Dialect/Sluice/SluiceOps.cpp.inc"
      >();
}

/// An op writes its last `numOutputs` operands and reads its other buffers.
static void
getBufferEffects(Operation *op, unsigned numOutputs,
                 SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (operand.getOperandNumber() + numOutputs < op->getNumOperands())
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

void QuantizeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getBufferEffects(*this, getBuffers().size(), effects);
}

LogicalResult QuantizeOp::verify() {
  if (getBuffers().size() + getNumResults() != 2)
    return emitOpError("must give two outputs: values and scales");
  return success();
}

void ScaledMatmulOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getBufferEffects(*this, getBuffer() ? 1 : 0, effects);
}

LogicalResult ScaledMatmulOp::verify() {
  if (!getBuffer() == !getResult())
    return emitOpError("must have either a result or an `into` buffer");
  return success();
}
