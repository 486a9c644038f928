//===- HostTypes.cpp - Only types that the host computes with -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/Formulas.h"
#include "Simulate/Models.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using formulas::withElements;
using simulator::Format;

static bool isHalf(Type type) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

static Format getHalfFormat(Type type) {
  return getElementTypeOrSelf(type).isF16() ? Format::F16 : Format::BF16;
}

static bool onlyMovesBits(Operation *op) {
  using namespace LLVM;
  return op->hasTrait<OpTrait::IsTerminator>() ||
         isa<BitcastOp, CallOp, ExtractElementOp, ExtractValueOp, FreezeOp,
             InsertElementOp, InsertValueOp, LoadOp, PoisonOp, SelectOp,
             ShuffleVectorOp, StoreOp, UndefOp, ZeroOp>(op);
}

/// Converts a scalar or vector of any float type to `f64`, which is exact.
static Value toDouble(CallBuilder &b, Value value) {
  Type type = value.getType(), wide = withElements(type, b.getF64Type());
  if (!isHalf(type))
    return type == wide ? value : LLVM::FPExtOp::create(b, wide, value);
  return b.mapElements(value, b.getF64Type(), [&](Value element) {
    return b.decode(LLVM::BitcastOp::create(b, b.getI16Type(), element),
                    getHalfFormat(type));
  });
}

static Value fromDouble(CallBuilder &b, Value value, Type type) {
  if (!isHalf(type))
    return type == value.getType() ? value
                                   : LLVM::FPTruncOp::create(b, type, value);
  Type half = getElementTypeOrSelf(type);
  return b.mapElements(value, half, [&](Value element) -> Value {
    return LLVM::BitcastOp::create(b, half,
                                   b.encode(element, getHalfFormat(type)));
  });
}

/// `f64` has so many more bits that rounding twice does no harm.
static SmallVector<Value> computeInDouble(Operation *op, CallBuilder &b) {
  if (isa<LLVM::FPExtOp, LLVM::FPTruncOp>(op))
    return {fromDouble(b, toDouble(b, op->getOperand(0)),
                       op->getResult(0).getType())};
  IRMapping mapping;
  for (Value operand : op->getOperands())
    if (isHalf(operand.getType()))
      mapping.map(operand, toDouble(b, operand));
  SmallVector<Value> results(b.clone(*op, mapping)->getResults());
  for (Value &result : results) {
    Type type = result.getType();
    if (!isHalf(type))
      continue;
    result.setType(withElements(type, b.getF64Type()));
    result = fromDouble(b, result, type);
  }
  return results;
}

/// Main loops that widen FP8 are full of these, which deserve a single call.
static bool multipliesPairs(Operation *op) {
  return isa<LLVM::FMulOp>(op) &&
         getAccessBytes(op->getResult(0).getType()) == 4;
}

static Value multiplyPairs(Operation *op, CallBuilder &b) {
  Type type = op->getResult(0).getType(), word = b.getI32Type();
  return b.bitcast(b.callRuntime("sluiceSimMultiplyPairs",
                                 {b.bitcast(op->getOperand(0), word),
                                  b.bitcast(op->getOperand(1), word),
                                  b.code(getHalfFormat(type))},
                                 word),
                   type);
}

static void convertToBits(LLVM::ConstantOp op, CallBuilder &b) {
  if (auto number = dyn_cast<FloatAttr>(op.getValue()))
    op.setValueAttr(
        b.getIntegerAttr(b.getI16Type(), number.getValue().bitcastToAPInt()));
  else if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue()))
    op.setValueAttr(dense.bitcast(b.getI16Type()));
}

void mlir::sluice::convertToHostTypes(LLVM::LLVMFuncOp function,
                                      CallBuilder &b) {
  function.walk([&](Operation *op) {
    b.start(op);
    bool hasHalves = llvm::any_of(op->getOperandTypes(), isHalf) ||
                     llvm::any_of(op->getResultTypes(), isHalf);
    if (isa<LLVM::AddrSpaceCastOp>(op))
      (void)b.replace(op->getOperands());
    else if (hasHalves && isa<LLVM::ConstantOp>(op))
      convertToBits(cast<LLVM::ConstantOp>(op), b);
    else if (hasHalves && multipliesPairs(op))
      (void)b.replace(multiplyPairs(op, b));
    else if (hasHalves && !onlyMovesBits(op))
      (void)b.replace(computeInDouble(op, b));
  });

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FloatType type) {
    return isHalf(type) ? b.getI16Type() : Type(type);
  });
  replacer.addReplacement(
      [&](LLVM::LLVMPointerType) { return b.getPointerType(); });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}
