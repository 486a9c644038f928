//===- ShapeSlice.cpp - Compute values from the arguments' shapes alone ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/ShapeSlice.h"

#include "Bufferize/Signature.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;

ShapeSlice::ShapeSlice(func::FuncOp function, Block &block)
    : b(function.getLoc(), function.getContext()) {
  b.setInsertionPointToEnd(&block);
  unsigned next = 0;
  for (BlockArgument argument : function.getArguments())
    for (auto [index, size] :
         llvm::enumerate(getParameterShape(argument.getType())))
      if (ShapedType::isDynamic(size))
        sizes[{argument, index}] = block.getArgument(next++);
}

Value ShapeSlice::getValue(Value value) {
  if (auto known = values.find(value); known != values.end())
    return known->second;
  Value computed = computeValue(value);
  return values[value] = computed;
}

Value ShapeSlice::getValue(OpFoldResult value) {
  if (std::optional<int64_t> number = getConstantIntValue(value))
    return b.index(*number);
  return getValue(cast<Value>(value));
}

Value ShapeSlice::getSize(Value buffer, int64_t dimension) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || dimension < 0 || dimension >= type.getRank())
    return nullptr;
  if (auto known = sizes.find({buffer, dimension}); known != sizes.end())
    return known->second;
  Value size = type.isDynamicDim(dimension)
                   ? computeSize(buffer, dimension)
                   : Value(b.index(type.getDimSize(dimension)));
  return sizes[{buffer, dimension}] = size;
}

Value ShapeSlice::getUpperBound(Value size) {
  if (Value exact = getValue(size))
    return exact;
  auto isKnown = [&](Value value, std::optional<int64_t> dimension,
                     ValueBoundsConstraintSet &) {
    return static_cast<bool>(dimension ? getSize(value, *dimension)
                                       : getValue(value));
  };
  OpBuilder inFunction(size.getContext());
  inFunction.setInsertionPointAfterValue(size);
  FailureOr<OpFoldResult> bound = arith::reifyIndexValueBound(
      inFunction, size.getLoc(), presburger::BoundType::UB, size, isKnown,
      /*closedUB=*/true);
  return succeeded(bound) ? getValue(*bound) : nullptr;
}

Value ShapeSlice::choose(Value condition, Value ifTrue, Value ifFalse) {
  if (!ifTrue || !ifFalse)
    return nullptr;
  if (ifTrue == ifFalse)
    return ifTrue;
  Value known = getValue(condition);
  return known ? b.createOrFold<arith::SelectOp>(known, ifTrue, ifFalse)
               : nullptr;
}

Value ShapeSlice::clone(OpResult result) {
  Operation *op = result.getOwner();
  IRMapping mapping;
  for (Value operand : op->getOperands()) {
    Value known = getValue(operand);
    if (!known)
      return nullptr;
    mapping.map(operand, known);
  }
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op)) {
    Int divisor = b.wrap(mapping.lookup(op->getOperand(1)));
    Value isNonzero = b.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::ne, divisor, b.constant(divisor.getType(), 0));
    // In a branch, the program may never reach the division.
    if (isa<func::FuncOp>(op->getParentOp()))
      cf::AssertOp::create(b, op->getLoc(), isNonzero,
                           "computing a shape divides by zero");
    else
      mapping.map(op->getOperand(1),
                  b.createOrFold<arith::MaxUIOp>(
                      divisor, b.constant(divisor.getType(), 1)));
  }
  return b.clone(*op, mapping)->getResult(result.getResultNumber());
}

Value ShapeSlice::computeValue(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result || !value.getType().isIntOrIndexOrFloat())
    return nullptr;
  Operation *op = result.getOwner();
  if (auto dim = dyn_cast<memref::DimOp>(op)) {
    std::optional<int64_t> index = dim.getConstantIndex();
    return index ? getSize(dim.getSource(), *index) : nullptr;
  }
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    unsigned index = result.getResultNumber();
    Value ifTrue = getValue(branch.thenYield().getOperand(index));
    Value ifFalse = getValue(branch.elseYield().getOperand(index));
    return choose(branch.getCondition(), ifTrue, ifFalse);
  }
  // Without operands, all but a constant asks the machine something.
  bool isArithmetic =
      op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
      (op->getNumOperands() != 0 || op->hasTrait<OpTrait::ConstantLike>());
  return isArithmetic ? clone(result) : nullptr;
}

Value ShapeSlice::computeSize(Value buffer, int64_t dimension) {
  auto result = dyn_cast<OpResult>(buffer);
  if (!result)
    return nullptr;
  unsigned dynamicIndex =
      cast<MemRefType>(buffer.getType()).getDynamicDimIndex(dimension);
  auto either = [&](Value condition, Value ifTrue, Value ifFalse) {
    Value first = getSize(ifTrue, dimension);
    return choose(condition, first, getSize(ifFalse, dimension));
  };

  return TypeSwitch<Operation *, Value>(result.getOwner())
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto op) {
        return getValue(Value(op.getDynamicSizes()[dynamicIndex]));
      })
      .Case([&](memref::ViewOp op) {
        return getValue(Value(op.getSizes()[dynamicIndex]));
      })
      .Case<memref::CastOp, memref::AssumeAlignmentOp, RebaseOp>(
          [&](Operation *op) { return getSize(op->getOperand(0), dimension); })
      .Case([&](memref::ReinterpretCastOp op) {
        return getValue(op.getMixedSizes()[dimension]);
      })
      .Case([&](memref::ExpandShapeOp op) {
        return getValue(op.getMixedOutputShape()[dimension]);
      })
      .Case([&](memref::SubViewOp op) {
        llvm::SmallBitVector kept = ~op.getDroppedDims();
        unsigned position = *std::next(kept.set_bits_begin(), dimension);
        return getValue(op.getMixedSizes()[position]);
      })
      .Case([&](memref::CollapseShapeOp op) -> Value {
        Int product = b.index(1);
        ReassociationIndices group = op.getReassociationIndices()[dimension];
        for (int64_t part : group) {
          Value size = getSize(op.getSrc(), part);
          if (!size)
            return nullptr;
          product = product * size;
        }
        return product;
      })
      .Case([&](arith::SelectOp op) {
        return either(op.getCondition(), op.getTrueValue(), op.getFalseValue());
      })
      .Case([&](scf::IfOp op) {
        unsigned index = result.getResultNumber();
        return either(op.getCondition(), op.thenYield().getOperand(index),
                      op.elseYield().getOperand(index));
      })
      .Case<scf::IndexSwitchOp, scf::ExecuteRegionOp>([&](Operation *op) {
        SmallVector<Value> choices;
        for (Region &region : op->getRegions())
          for (auto yield : region.getOps<scf::YieldOp>())
            choices.push_back(
                getSize(yield.getOperand(result.getResultNumber()), dimension));
        return !choices.empty() && llvm::all_equal(choices) ? choices.front()
                                                            : Value();
      })
      .Default([](Operation *) { return Value(); });
}
