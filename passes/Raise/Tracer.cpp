//===- Tracer.cpp - Trace one element backwards through a function --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Tracer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::sluice::raising;

/// How deeply index computations may nest.
static constexpr unsigned kMaxIndexDepth = 64;

/// The op whose body holds a scalar term, if the term has its loop indices.
static linalg::LinalgOp getEnclosingOp(const Term &scalar) {
  auto op = dyn_cast<linalg::LinalgOp>(scalar.getBlock()->getParentOp());
  if (!op || !op.hasPureTensorSemantics() ||
      op.getNumLoops() != scalar.position.size())
    return nullptr;
  return op;
}

bool Term::isInBody() const {
  return !isElement() && isa<linalg::LinalgOp>(getBlock()->getParentOp());
}

SmallVector<Digit> Term::getDigits() const {
  SmallVector<Digit> digits;
  for (const Index &index : position)
    llvm::append_range(digits, index.getDigits());
  return digits;
}

Term Term::getOperand(Value operand) const {
  bool sharesPosition = isElement() ? isa<RankedTensorType>(operand.getType())
                                    : operand.getParentBlock() == getBlock();
  return {operand, sharesPosition ? position : Position()};
}

/// The indices of the iterations that write an element of a linalg op's result.
/// Each reduction loop adds a variable.
static std::optional<Position> getIterations(linalg::LinalgOp op,
                                             const Term &element,
                                             ShapeFacts &facts,
                                             Shape &variables) {
  AffineMap map =
      op.getIndexingMapMatchingResult(cast<OpResult>(element.value));
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  Shape extents = op.getNumReductionLoops() ? facts.getLoopShape(op) : Shape();
  auto addVariable = [&](const Size &extent) {
    variables.push_back(extent);
    return Index::getVariable(variables.size() - 1, extent);
  };

  SmallVector<std::optional<Index>, 0> loops(iterators.size());
  for (auto [dim, expr, index] :
       llvm::enumerate(map.getResults(), element.position)) {
    if (expr == 0 && index == Index())
      continue;
    // A reduction into `loop floordiv block` runs over one block.
    auto division = dyn_cast<AffineBinaryOpExpr>(expr);
    bool isBlocked = expr.getKind() == AffineExprKind::FloorDiv;
    auto loop = dyn_cast<AffineDimExpr>(isBlocked ? division.getLHS() : expr);
    if (!loop || loops[loop.getPosition()] ||
        isBlocked != linalg::isReductionIterator(iterators[loop.getPosition()]))
      return std::nullopt;
    loops[loop.getPosition()] = index;
    if (!isBlocked)
      continue;
    auto block = dyn_cast<AffineConstantExpr>(division.getRHS());
    if (!block || extents[loop.getPosition()] !=
                      facts.getShape(element.value)[dim] * block.getValue())
      return std::nullopt;
    loops[loop.getPosition()] =
        (index * block.getValue()).plus(addVariable(block.getValue()));
    if (!loops[loop.getPosition()])
      return std::nullopt;
  }

  Position iterations;
  for (auto [number, loop] : llvm::enumerate(loops)) {
    if (!loop && !linalg::isReductionIterator(iterators[number]))
      return std::nullopt;
    iterations.push_back(loop ? *loop : addVariable(extents[number]));
  }
  return iterations;
}

/// What the body of a linalg op yields for an element of a result.
static std::optional<Term> enterBody(linalg::LinalgOp op, const Term &element,
                                     ShapeFacts &facts, Shape &variables) {
  std::optional<Position> loops =
      op.hasPureTensorSemantics() ? getIterations(op, element, facts, variables)
                                  : std::nullopt;
  if (!loops)
    return std::nullopt;
  Value yielded = op.getBlock()->getTerminator()->getOperand(
      cast<OpResult>(element.value).getResultNumber());
  if (yielded.getParentBlock() != op.getBlock())
    loops->clear();
  return Term{yielded, std::move(*loops)};
}

static std::optional<Term> stepThroughSlice(tensor::ExtractSliceOp op,
                                            ArrayRef<Index> position,
                                            ShapeFacts &facts) {
  auto getValue = [&](OpFoldResult operand) -> std::optional<Size> {
    if (auto value = dyn_cast<Value>(operand))
      return facts.getValue(value);
    int64_t constant = getConstantIntValue(operand).value_or(-1);
    return constant < 0 ? std::nullopt : std::optional<Size>(constant);
  };
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Position source;
  for (auto [dim, offsetOperand, strideOperand] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
    std::optional<Size> offset = getValue(offsetOperand);
    std::optional<Size> stride = getValue(strideOperand);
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

static bool isTransparentCast(Operation *op) {
  if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::SIToFPOp>(op))
    return getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() >= 16;
  // A rounded constant is simply another constant.
  auto rounding = dyn_cast_if_present<arith::TruncFOp>(op);
  return rounding && !matchPattern(rounding.getIn(), m_Constant()) &&
         getElementTypeOrSelf(rounding.getType()).getIntOrFloatBitWidth() == 16;
}

Term Tracer::getElement(Value tensor) {
  return {tensor, getIdentity(facts.getShape(tensor))};
}

std::optional<Term> Tracer::stepThroughReshape(const Term &element) {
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

std::optional<Term> Tracer::stepFromElement(const Term &element) {
  using Result = std::optional<Term>;
  if (!element.getOp())
    return std::nullopt;
  return TypeSwitch<Operation *, Result>(element.getOp())
      .Case([&](linalg::LinalgOp op) -> Result {
        if (op.getNumReductionLoops() != 0)
          return std::nullopt;
        Shape noVariables;
        return enterBody(op, element, facts, noVariables);
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
          [&](Operation *) { return stepThroughReshape(element); })
      .Case([&](tensor::ExtractSliceOp op) {
        return stepThroughSlice(op, element.position, facts);
      })
      .Case([&](tensor::PadOp op) {
        return stepThroughPad(op, element.position);
      })
      .Case([&](tensor::CastOp op) -> Result {
        if (!isa<RankedTensorType>(op.getSource().getType()))
          return std::nullopt;
        return element.getOperand(op.getSource());
      })
      .Case([&](tensor::SplatOp op) { return Term{op.getInput(), {}}; })
      .Default(std::nullopt);
}

std::optional<Term> Tracer::stepFromScalar(const Term &scalar) {
  if (auto extract = scalar.value.getDefiningOp<tensor::ExtractOp>()) {
    Position position;
    for (Value operand : extract.getIndices()) {
      std::optional<Index> index = evaluate(scalar.getOperand(operand));
      if (!index)
        return std::nullopt;
      position.push_back(std::move(*index));
    }
    return Term{extract.getTensor(), std::move(position)};
  }
  auto argument = dyn_cast<BlockArgument>(scalar.value);
  linalg::LinalgOp op = argument ? getEnclosingOp(scalar) : nullptr;
  if (!op)
    return std::nullopt;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  if (op.isDpsInit(operand) && op.getNumReductionLoops() != 0)
    return std::nullopt;
  std::optional<Position> position =
      applyMap(op.getMatchingIndexingMap(operand), scalar.position);
  if (!position)
    return std::nullopt;
  return Term{operand->get(), std::move(*position)};
}

std::optional<Term> Tracer::step(const Term &term) {
  if (isExhausted())
    return std::nullopt;
  --stepsLeft;
  if (isTransparentCast(term.getOp()))
    return term.getOperand(0);
  return term.isElement() ? stepFromElement(term) : stepFromScalar(term);
}

Origin Tracer::follow(Term term) {
  Origin origin{std::move(term), {}};
  while (true) {
    if (origin.term.isElement())
      origin.elements.push_back(origin.term);
    std::optional<Term> next = step(origin.term);
    if (!next)
      return origin;
    origin.term = std::move(*next);
  }
}

std::optional<Reduction> Tracer::enterReduction(const Term &element,
                                                Shape &variables) {
  auto op = element.value.getDefiningOp<linalg::LinalgOp>();
  if (!op || op.getNumReductionLoops() == 0)
    return std::nullopt;
  std::optional<Term> combined = enterBody(op, element, facts, variables);
  if (!combined)
    return std::nullopt;
  OpOperand *init =
      op.getDpsInitOperand(cast<OpResult>(element.value).getResultNumber());
  return Reduction{std::move(*combined), op.getMatchingBlockArgument(init),
                   Term{init->get(), element.position}};
}

/// PyTorch divides integers as `fptosi(floor(sitofp(a) / sitofp(b)))`, which is
/// exact in `f64` for any index.
std::optional<Index> Tracer::evaluateFloorDivision(const Term &term) {
  Term quotient = term.getOperand(0);
  if (isa_and_present<math::FloorOp, math::TruncOp>(quotient.getOp()))
    quotient = quotient.getOperand(0);
  if (!isa_and_present<arith::DivFOp>(quotient.getOp()) ||
      !quotient.getType().isF64() || !term.getType().isInteger(64))
    return std::nullopt;
  auto evaluateInteger = [&](const Term &real) -> std::optional<Index> {
    if (APFloat constant(0.0);
        matchPattern(real.value, m_ConstantFloat(&constant))) {
      double number = constant.convertToDouble();
      if (!constant.isInteger() || number < 0 || number > 0x1p52)
        return std::nullopt;
      return Index(static_cast<int64_t>(number));
    }
    if (!isa_and_present<arith::SIToFPOp>(real.getOp()) ||
        real.getOperand(0).getType().isInteger(1))
      return std::nullopt;
    return evaluate(real.getOperand(0));
  };
  std::optional<Index> dividend = evaluateInteger(quotient.getOperand(0));
  std::optional<Index> divisor = evaluateInteger(quotient.getOperand(1));
  std::optional<Size> size = divisor ? divisor->asSize() : std::nullopt;
  auto parts = dividend && size ? dividend->divide(*size) : std::nullopt;
  return parts ? std::optional(parts->first) : std::nullopt;
}

/// A broadcast along a dynamic dimension reads at `size == 1 ? 0 : i`. That is
/// `i`, if `i` is below `size`.
std::optional<Index> Tracer::evaluateBroadcastSelect(const Term &term) {
  auto select = cast<arith::SelectOp>(term.getOp());
  auto cmp = select.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!cmp || cmp.getPredicate() != arith::CmpIPredicate::eq ||
      !matchPattern(cmp.getRhs(), m_One()) ||
      !matchPattern(select.getTrueValue(), m_Zero()))
    return std::nullopt;
  std::optional<Size> size = facts.getValue(cmp.getLhs());
  std::optional<Index> index =
      size ? evaluate(term.getOperand(select.getFalseValue())) : std::nullopt;
  return size && index && index->isBelow(*size) ? index : std::nullopt;
}

std::optional<Index> Tracer::evaluateOp(const Term &term) {
  if (auto loop = dyn_cast<linalg::IndexOp>(term.getOp())) {
    if (!getEnclosingOp(term))
      return std::nullopt;
    return term.position[loop.getDim()];
  }
  if (isa<arith::FPToSIOp>(term.getOp()))
    return evaluateFloorDivision(term);
  if (isa<arith::SelectOp>(term.getOp()))
    if (std::optional<Index> index = evaluateBroadcastSelect(term))
      return index;
  return foldIntegerOp(term.getOp(), [&](Value operand) {
    return evaluate(term.getOperand(operand));
  });
}

std::optional<Index> Tracer::evaluate(const Term &term) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > kMaxIndexDepth || isExhausted())
    return std::nullopt;
  Term origin = follow(term).term;
  // Following drops sign extensions, which make -1 of a true `i1`.
  if (origin.getType().isInteger(1) && !term.getType().isInteger(1))
    return std::nullopt;
  if (std::optional<Size> known = facts.getValue(origin.value))
    return Index(*known);
  if (APInt splat; matchPattern(origin.value, m_ConstantInt(&splat))) {
    if (splat.isNegative() || splat.getActiveBits() > 63)
      return std::nullopt;
    return Index(splat.getSExtValue());
  }
  return origin.getOp() ? evaluateOp(origin) : std::nullopt;
}
