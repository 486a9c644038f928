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

void Tracer::enterLoop(Value inductionVariable, const Index &index) {
  if (!outermostLoop)
    outermostLoop = inductionVariable.getParentBlock()->getParentOp();
  inductionVariables.emplace_back(inductionVariable, index);
}

bool Tracer::isAvailable(const Index &index) const {
  auto isKnown = [&](const Size &size) {
    return !size.hasOverflowed() &&
           (!outermostLoop || facts.isKnownOutside(size, outermostLoop));
  };
  return isKnown(index.getOffset()) &&
         llvm::all_of(index.getDigits(), [&](const Digit &digit) {
           return isKnown(digit.extent) && isKnown(digit.stride) &&
                  isKnown(digit.radix.value_or(1)) && isKnown(digit.weight);
         });
}

bool Tracer::isAvailable(const Term &term) const {
  Operation *parent = term.getBlock()->getParentOp();
  return !isa<linalg::LinalgOp>(parent) &&
         !(outermostLoop && outermostLoop->isAncestor(parent)) &&
         llvm::all_of(term.position,
                      [&](const Index &index) { return isAvailable(index); });
}

std::optional<Term> Tracer::stepFromElement(const Term &element) {
  auto op = element.value.getDefiningOp<linalg::LinalgOp>();
  if (!op)
    return element.getOp() ? stepThroughTensorOp(element) : std::nullopt;
  if (op.getNumReductionLoops() != 0)
    return std::nullopt;
  Shape noVariables;
  return enterBody(op, element, facts, noVariables);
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
  for (const auto &[variable, index] : inductionVariables)
    if (origin.value == variable)
      return index;
  if (std::optional<Size> known = facts.getValue(origin.value))
    return Index(*known);
  if (APInt splat; matchPattern(origin.value, m_ConstantInt(&splat))) {
    if (splat.isNegative() || splat.getActiveBits() > 63)
      return std::nullopt;
    return Index(splat.getSExtValue());
  }
  return origin.getOp() ? evaluateOp(origin) : std::nullopt;
}
