//===- Attention.cpp - Finds the operands and the mask of attention -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Attention/Attention.h"

#include "Support/Caches.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

SmallVector<Digit> Access::getDigits() const {
  SmallVector<Digit> digits;
  for (const Expression &coordinate : coordinates)
    llvm::append_range(digits, coordinate.getDigits());
  return digits;
}

namespace {

/// Works backwards from the second product.
class AttentionMatcher {
public:
  AttentionMatcher(ShapeFacts &facts, const NearMissReporter &decline)
      : facts(facts), tracer(facts), decline(decline) {}

  std::optional<Attention> match(Value result);

private:
  struct Product {
    std::array<Term, 2> operands;
    Term initial;
  };

  std::optional<Product> enterProduct(const Term &element);
  Origin takeScales(const Term &term, Multiplier &multiplier);
  std::optional<Origin> takeMasks(const Term &score);
  std::optional<Term> takeOneMask(const Origin &score);
  LogicalResult matchScore(const Term &score);
  LogicalResult matchQueryAndKeys(const Term &element);
  SmallVector<Access, 0> findAccesses(const Origin &origin);
  LogicalResult findColumn(const Origin &weight);

  ShapeFacts &facts;
  Tracer tracer;
  const NearMissReporter &decline;
  Attention attention;
};

} // namespace

/// Adds the variable that the product sums over.
std::optional<AttentionMatcher::Product>
AttentionMatcher::enterProduct(const Term &element) {
  size_t known = attention.extents.size();
  std::optional<Reduction> reduction =
      tracer.enterReduction(element, attention.extents);
  std::optional<Term> summand =
      reduction ? matchSummand<arith::AddFOp>(tracer, *reduction)
                : std::nullopt;
  if (!summand || attention.extents.size() != known + 1)
    return std::nullopt;
  Origin product = tracer.follow(*summand);
  if (!product.is<arith::MulFOp>())
    return std::nullopt;
  return Product{{product.term.getOperand(0), product.term.getOperand(1)},
                 reduction->initial};
}

/// Moves the factors that all elements share from a term to `multiplier`.
Origin AttentionMatcher::takeScales(const Term &term, Multiplier &multiplier) {
  Origin origin = tracer.follow(term);
  while (origin.is<arith::MulFOp, arith::DivFOp>() &&
         origin.term.getType().getIntOrFloatBitWidth() >= 16 &&
         !tracer.isExhausted()) {
    bool divides = origin.is<arith::DivFOp>();
    auto isUniform = [&](const Origin &factor) {
      const Term &earliest = factor.getEarliest();
      return matchConstant(factor) ||
             (earliest.getDigits().empty() && tracer.isAvailable(earliest) &&
              isWide(earliest.getType()));
    };
    Origin rest = tracer.follow(origin.term.getOperand(0));
    Origin factor = tracer.follow(origin.term.getOperand(1));
    if (!divides && !isUniform(factor))
      std::swap(rest, factor);
    if (!isUniform(factor))
      break;
    if (std::optional<double> constant = matchConstant(factor))
      multiplier.constant *= divides ? 1 / *constant : *constant;
    else
      multiplier.factors.push_back({std::move(factor), divides});
    origin = std::move(rest);
  }
  return origin;
}

/// The score before a sum or a select masks it.
std::optional<Term> AttentionMatcher::takeOneMask(const Origin &score) {
  const Term &term = score.term;
  bool isSum = score.is<arith::AddFOp>();
  for (unsigned i : {0, 1}) {
    SmallVector<Condition, 0> conditions;
    if (isSum ? failed(matchAdditiveMask(tracer, term.getOperand(1 - i),
                                         conditions))
              : !hidesKey(tracer, term.getOperand(2 - i)) ||
                    failed(matchConditions(tracer, term.getOperand(0), i == 0,
                                           conditions)))
      continue;
    llvm::append_range(attention.mask, conditions);
    return term.getOperand(isSum ? i : 1 + i);
  }
  return decline("A4", "a mask or a bias is not a choice, by comparisons of "
                       "integers, between a score and minus infinity");
}

static bool isPositiveConstant(const Multiplier &multiplier) {
  return multiplier.factors.empty() && multiplier.constant > 0 &&
         std::isnormal(static_cast<float>(multiplier.constant));
}

/// What is left of a score without its scales and masks.
std::optional<Origin> AttentionMatcher::takeMasks(const Term &score) {
  Origin origin = takeScales(score, attention.scoreScale);
  while (origin.is<arith::AddFOp, arith::SelectOp>()) {
    if (!isPositiveConstant(attention.scoreScale))
      return decline("A2", "masked scores are scaled by a number that is not "
                           "known to be positive");
    std::optional<Term> unmasked = takeOneMask(origin);
    if (!unmasked)
      return std::nullopt;
    origin = takeScales(*unmasked, attention.scoreScale);
  }
  return origin;
}

LogicalResult AttentionMatcher::matchScore(const Term &score) {
  std::optional<Origin> origin = takeMasks(score);
  if (!origin)
    return failure();
  if (origin->is<math::TanhOp>()) {
    if (!isPositiveConstant(attention.scoreScale))
      return decline("A2", "the cap on the scores is not a positive constant");
    // `c * tanh(x)` is `c * tanh(c * x / c)`, so the cap stays in the scale.
    attention.softcap = attention.scoreScale.constant;
    origin = takeScales(origin->term.getOperand(0), attention.scoreScale);
  }
  return matchQueryAndKeys(origin->term);
}

/// Keeps those of the narrowest type that passes `isSupported`.
static SmallVector<Term, 0>
keepNarrowest(ShapeFacts &facts, ArrayRef<Term> elements,
              function_ref<bool(Type)> isSupported) {
  SmallVector<Term, 0> kept;
  for (const Term &element : elements) {
    Type type = element.getType();
    if (!isSupported(type) || !isPlainTensor(facts, element.value))
      continue;
    if (!kept.empty() && type.getIntOrFloatBitWidth() <
                             kept[0].getType().getIntOrFloatBitWidth())
      kept.clear();
    if (kept.empty() || type == kept[0].getType())
      kept.push_back(element);
  }
  return kept;
}

static bool isCacheType(Type type) {
  return isWide(type) || isSupportedNarrow(type);
}

/// `index`, with `coordinates` for its variables.
static std::optional<Expression> compose(const Index &index,
                                         ArrayRef<Expression> coordinates) {
  Expression sum((Index(index.getOffset())));
  for (const Digit &digit : index.getDigits()) {
    if (!digit.isWholeVariable() || !digit.weight.isStatic())
      return std::nullopt;
    sum = sum + (coordinates[digit.variable] * digit.weight.getFactor());
  }
  return sum;
}

/// The elements that hold a key or a value, also beyond a gather.
SmallVector<Access, 0> AttentionMatcher::findAccesses(const Origin &origin) {
  SmallVector<Term, 0> elements;
  SmallVector<Access, 0> accesses;
  for (const Term &element : origin.elements) {
    elements.push_back(element);
    accesses.push_back({element.value, {}});
    for (const Index &index : element.position)
      accesses.back().coordinates.emplace_back(index);
  }

  if (auto extract = origin.getOp<tensor::ExtractOp>()) {
    SmallVector<Expression, 0> gathered;
    for (Value operand : extract.getIndices())
      if (auto index =
              Expression::trace(tracer, origin.term.getOperand(operand)))
        gathered.push_back(std::move(*index));
    Origin source = tracer.follow(tracer.getElement(extract.getTensor()));
    for (const Term &element : source.elements) {
      if (gathered.size() != extract.getIndices().size() ||
          !tracer.isAvailable(element))
        break;
      Access access{element.value, {}};
      for (const Index &index : element.position)
        if (std::optional<Expression> coordinate = compose(index, gathered))
          access.coordinates.push_back(std::move(*coordinate));
      if (access.coordinates.size() != element.position.size())
        continue;
      elements.push_back(element);
      accesses.push_back(std::move(access));
    }
  }

  elements = keepNarrowest(facts, elements, isCacheType);
  llvm::erase_if(accesses, [&](const Access &access) {
    return llvm::none_of(elements, [&](const Term &element) {
      return element.value == access.tensor;
    });
  });
  return accesses;
}

LogicalResult AttentionMatcher::matchQueryAndKeys(const Term &element) {
  attention.depth = attention.extents.size();
  std::optional<Product> product =
      element.isElement() ? enterProduct(element) : std::nullopt;
  if (!product)
    return decline("A2", "a score is not a product of a query and a key");
  if (!isWide(element.getType()))
    return decline("A1", "it sums in {0}", element.getType());
  if (matchConstant(tracer, product->initial) != 0.0 &&
      (attention.softcap || !isPositiveConstant(attention.scoreScale) ||
       failed(matchAdditiveMask(tracer, product->initial, attention.mask))))
    return decline("A2", "the scores are added to something that is no mask");

  Origin query = takeScales(product->operands[0], attention.scoreScale);
  Origin keys = takeScales(product->operands[1], attention.scoreScale);
  if (uses(query.getEarliest().getDigits(), attention.key))
    std::swap(query, keys);
  attention.keys = findAccesses(keys);
  attention.query = keepNarrowest(facts, query.elements, [](Type type) {
    return isCacheType(type) && isa<FloatType>(type);
  });
  llvm::erase_if(attention.query, [&](const Term &equal) {
    return uses(equal.getDigits(), attention.key);
  });
  if (attention.query.empty() || attention.keys.empty())
    return decline("A3", "the query or the keys are not tensors of a type that "
                         "the op takes");
  return success();
}

/// The column is the variable on which the weights do not depend.
LogicalResult AttentionMatcher::findColumn(const Origin &weight) {
  const Size &width = attention.extents[attention.depth];
  for (unsigned variable : llvm::reverse(llvm::seq(attention.key))) {
    if (uses(weight.term.getDigits(), variable) ||
        !uses(attention.values.back().getDigits(), variable))
      continue;
    attention.column = variable;
    if (width.isStatic() && width.getFactor() <= kWidestHead &&
        attention.extents[variable] == width)
      return success();
    break;
  }
  return decline(
      "A3", "the keys and the values have no one static width from 2 to {0}",
      kWidestHead);
}

std::optional<Attention> AttentionMatcher::match(Value result) {
  attention.extents = facts.getShape(result);
  attention.key = attention.extents.size();
  std::optional<Product> product = enterProduct(tracer.getElement(result));
  if (!product)
    return std::nullopt;
  auto &[weight, value] = product->operands;
  if (!resemblesSoftmax(tracer, weight))
    std::swap(weight, value);
  if (!resemblesSoftmax(tracer, weight))
    return std::nullopt;

  tracer.refill();
  if (!isWide(getElementTypeOrSelf(result)))
    return decline("A1", "it sums in {0}", getElementTypeOrSelf(result));
  if (matchConstant(tracer, product->initial) != 0.0)
    return decline("A1", "the result is added to an accumulator");
  std::optional<Term> score =
      matchSoftmax(tracer, facts, weight, attention.extents, decline);
  if (!score || failed(matchScore(*score)))
    return std::nullopt;
  attention.values = findAccesses(takeScales(value, attention.valueScale));
  if (attention.values.empty() ||
      getProduct(attention.extents).getFactor() <= 0)
    return decline("A3", "it is empty, or the values are not a tensor of a "
                         "type that the op takes");
  if (failed(findColumn(tracer.follow(weight))))
    return std::nullopt;
  for (const Multiplier *scale : {&attention.scoreScale, &attention.valueScale})
    if (!std::isnormal(static_cast<float>(scale->constant)))
      return decline("A2", "the scale {0} is not a normal f32",
                     scale->constant);
  return std::move(attention);
}

std::optional<Attention>
raising::matchAttention(ShapeFacts &facts, linalg::LinalgOp op,
                        const NearMissReporter &decline) {
  if (op.getNumReductionLoops() != 1 || op->getNumResults() != 1 ||
      !isPlainTensor(facts, op->getResult(0)))
    return std::nullopt;
  return AttentionMatcher(facts, decline).match(op->getResult(0));
}
