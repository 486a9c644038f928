//===- TensorSteps.cpp - Traces through the ops that move elements --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Tracer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice::raising;

static std::optional<Term> stepThroughReshape(const Term &element,
                                              ShapeFacts &facts) {
  Value source = element.getOp()->getOperand(0);
  if (!isa<RankedTensorType>(source.getType()))
    return std::nullopt;
  std::optional<Index> offset =
      linearize(element.position, facts.getShape(element.value));
  std::optional<Position> position =
      offset ? delinearize(*offset, facts.getShape(source)) : std::nullopt;
  if (!position)
    return std::nullopt;
  return Term{source, std::move(*position)};
}

static std::optional<Term> stepThroughSlice(tensor::ExtractSliceOp op,
                                            ArrayRef<Index> position,
                                            Tracer &tracer) {
  auto getValue = [&](OpFoldResult operand) -> std::optional<Index> {
    if (auto value = dyn_cast<Value>(operand))
      return tracer.evaluate({value, {}});
    int64_t constant = getConstantIntValue(operand).value_or(-1);
    return constant < 0 ? std::nullopt : std::optional(Index(constant));
  };
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Position source;
  for (auto [dim, offsetOperand, strideOperand] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
    std::optional<Index> offset = getValue(offsetOperand);
    std::optional<Index> step = getValue(strideOperand);
    std::optional<Size> stride = step ? step->asSize() : std::nullopt;
    if (!offset || !stride)
      return std::nullopt;
    Index inSlice = dropped.test(dim) ? Index() : position.consume_front();
    std::optional<Index> index = (inSlice * *stride).plus(*offset);
    if (!index)
      return std::nullopt;
    source.push_back(std::move(*index));
  }
  return Term{op.getSource(), std::move(source)};
}

/// Succeeds only if the position is never in the padding.
static std::optional<Term> stepThroughPad(tensor::PadOp op, Position position) {
  SmallVector<OpFoldResult> lowPads = op.getMixedLowPad();
  llvm::SmallBitVector padded = op.getPaddedDims();
  for (unsigned dim : padded.set_bits()) {
    int64_t low = getConstantIntValue(lowPads[dim]).value_or(-1);
    int64_t size = op.getSourceType().getDimSize(dim);
    if (low < 0 || ShapedType::isDynamic(size))
      return std::nullopt;
    std::optional<Index> index = position[dim].minus(Index(low));
    if (!index || !index->isBelow(size))
      return std::nullopt;
    position[dim] = *index;
  }
  return Term{op.getSource(), std::move(position)};
}

/// `index - start`, if that is always in `[0, size)`.
static std::optional<Index> placeWithin(const Index &index, int64_t start,
                                        int64_t size) {
  std::optional<Index> place = index.minus(Index(start));
  return place && place->isBelow(size) ? place : std::nullopt;
}

/// Succeeds only if the position is always in one and the same input.
static std::optional<Term> stepThroughConcat(tensor::ConcatOp op,
                                             Position position) {
  int64_t start = 0;
  Index &index = position[op.getDim()];
  for (Value input : op.getInputs()) {
    int64_t size = cast<TensorType>(input.getType()).getShape()[op.getDim()];
    if (ShapedType::isDynamic(size))
      break;
    if (std::optional<Index> place = placeWithin(index, start, size)) {
      index = *place;
      return Term{input, std::move(position)};
    }
    if (llvm::AddOverflow(start, size, start))
      break;
  }
  return std::nullopt;
}

/// Succeeds only if the position is always inside the slice, or never.
static std::optional<Term> stepThroughInsertion(tensor::InsertSliceOp op,
                                                const Position &position,
                                                ShapeFacts &facts) {
  if (!op.hasUnitStride() || !op.getOffsets().empty() ||
      op.getDroppedDims().any())
    return std::nullopt;
  Position inside;
  for (auto [index, start, size] : llvm::zip_equal(
           position, op.getStaticOffsets(), facts.getShape(op.getSource()))) {
    std::optional<Index> place = index.minus(Index(start));
    if (place && place->isBelow(size))
      inside.push_back(*place);
    else if (index.isBelow(start) ||
             (place && size.isStatic() && place->minus(size)))
      return Term{op.getDest(), position};
  }
  if (inside.size() != position.size())
    return std::nullopt;
  return Term{op.getSource(), std::move(inside)};
}

static std::optional<Term> stepIntoList(tensor::FromElementsOp op,
                                        ArrayRef<Index> position,
                                        ShapeFacts &facts) {
  std::optional<Index> offset = linearize(position, facts.getShape(op));
  if (!offset || !offset->asSize() ||
      !offset->isBelow(std::ssize(op.getElements())))
    return std::nullopt;
  return Term{op.getElements()[offset->getOffset().getFactor()], {}};
}

std::optional<Term> Tracer::stepThroughTensorOp(const Term &element) {
  using Result = std::optional<Term>;
  const Position &position = element.position;
  return TypeSwitch<Operation *, Result>(element.getOp())
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
          [&](Operation *) { return stepThroughReshape(element, facts); })
      .Case([&](tensor::ExtractSliceOp op) {
        return stepThroughSlice(op, position, *this);
      })
      .Case([&](tensor::PadOp op) { return stepThroughPad(op, position); })
      .Case(
          [&](tensor::ConcatOp op) { return stepThroughConcat(op, position); })
      .Case([&](tensor::InsertSliceOp op) {
        return stepThroughInsertion(op, position, facts);
      })
      .Case([&](tensor::FromElementsOp op) {
        return stepIntoList(op, position, facts);
      })
      .Case([&](tensor::CastOp op) -> Result {
        if (!isa<RankedTensorType>(op.getSource().getType()))
          return std::nullopt;
        return element.getOperand(op.getSource());
      })
      .Case([&](tensor::SplatOp op) { return Term{op.getInput(), {}}; })
      .Default(std::nullopt);
}
