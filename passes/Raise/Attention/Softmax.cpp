//===- Softmax.cpp - Recognises a softmax ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Attention/Attention.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

namespace {

/// `select(isHidden, 0, exponential / sum)`, or the quotient alone.
struct Quotient {
  Origin exponential, sum;
  std::optional<Term> isHidden;
};

class SoftmaxMatcher {
public:
  SoftmaxMatcher(Tracer &tracer, ArrayRef<Size> extents)
      : tracer(tracer), extents(extents), key(extents.size() - 1) {}

  bool dependsOnKey(const Origin &origin) const {
    return uses(origin.term.getDigits(), key);
  }

  /// Whether `sum` adds up `term` over all keys.
  bool isSumOf(const Origin &sum, const Term &term);
  /// Whether `condition` says that `score` is minus infinity for all keys.
  bool isHiddenRow(const Term &condition, const Term &score);

private:
  template <typename OpT>
  std::optional<Term> enterReductionOverKeys(const Origin &total,
                                             double identity);
  bool isSameForOtherKey(const Term &term, const Term &inReduction);

  Tracer &tracer;
  ArrayRef<Size> extents;
  unsigned key;
};

} // namespace

/// The reduction's own key is the variable after the last.
template <typename OpT>
std::optional<Term> SoftmaxMatcher::enterReductionOverKeys(const Origin &total,
                                                           double identity) {
  if (!total.term.isElement() || dependsOnKey(total))
    return std::nullopt;
  Shape variables(extents);
  std::optional<Reduction> reduction =
      tracer.enterReduction(total.term, variables);
  if (!reduction || variables.size() != extents.size() + 1 ||
      variables.back() != extents[key] ||
      matchConstant(tracer, reduction->initial) != identity)
    return std::nullopt;
  return matchSummand<OpT>(tracer, *reduction);
}

bool SoftmaxMatcher::isSameForOtherKey(const Term &term,
                                       const Term &inReduction) {
  Substitution rename;
  llvm::append_range(rename.values, getIdentity(extents));
  rename.values.emplace_back(Index::getVariable(key, extents[key]));
  Term expected = tracer.follow(term).term;
  Term actual = tracer.follow(inReduction).term;
  return succeeded(rename.apply(actual.position)) &&
         actual.value == expected.value && actual.position == expected.position;
}

bool SoftmaxMatcher::isSumOf(const Origin &sum, const Term &term) {
  std::optional<Term> summand = enterReductionOverKeys<arith::AddFOp>(sum, 0);
  return summand && isSameForOtherKey(term, *summand);
}

bool SoftmaxMatcher::isHiddenRow(const Term &condition, const Term &score) {
  // As a signed number, true is -1.
  std::optional<Term> each =
      enterReductionOverKeys<arith::AndIOp>(tracer.follow(condition), -1);
  if (!each)
    return false;
  Origin test = tracer.follow(*each);
  auto cmp = test.getOp<arith::CmpFOp>();
  return cmp && cmp.getPredicate() == arith::CmpFPredicate::OEQ &&
         matchConstant(tracer, test.term.getOperand(1)) == -HUGE_VAL &&
         isSameForOtherKey(score, test.term.getOperand(0));
}

static std::optional<Quotient> matchQuotient(Tracer &tracer, const Term &term) {
  Quotient quotient;
  Term rest = term;
  // PyTorch gives zeros, not NaN, to a query that sees no key.
  if (Origin guard = tracer.follow(term); guard.is<arith::SelectOp>()) {
    if (matchConstant(tracer, guard.term.getOperand(1)) != 0.0)
      return std::nullopt;
    quotient.isHidden = guard.term.getOperand(0);
    rest = guard.term.getOperand(2);
  }
  constexpr unsigned kMaxProducts = 2;
  unsigned products = 0;
  SmallVector<Factor, 0> factors = factorize(
      tracer, rest, [&](const Origin &) { return products++ < kMaxProducts; });
  if (extractCoefficient(factors) != 1 || factors.size() != 2)
    return std::nullopt;
  if (factors[0].isDivisor)
    std::swap(factors[0], factors[1]);
  if (factors[0].isDivisor || !factors[1].isDivisor ||
      !factors[0].is<math::ExpOp>())
    return std::nullopt;
  quotient.exponential = factors[0];
  quotient.sum = factors[1];
  return quotient;
}

bool raising::resemblesSoftmax(Tracer &tracer, const Term &term) {
  return tracer.follow(term).is<linalg::SoftmaxOp>() ||
         matchQuotient(tracer, term);
}

/// Whether an element of the op's result has the key along its dimension alone.
static bool normalizesOverKey(ShapeFacts &facts, linalg::SoftmaxOp op,
                              const Term &element, ArrayRef<Size> extents) {
  unsigned key = extents.size() - 1;
  Term others = element;
  Index index = std::exchange(others.position[op.getDimension()], Index());
  return index == Index::getVariable(key, extents[key]) &&
         facts.getShape(element.value)[op.getDimension()] == extents[key] &&
         !uses(others.getDigits(), key);
}

std::optional<Term> raising::matchSoftmax(Tracer &tracer, ShapeFacts &facts,
                                          const Term &weight,
                                          ArrayRef<Size> extents,
                                          const NearMissReporter &decline) {
  constexpr const char *kOtherKeys =
      "the softmax is not over just the keys that the product sums over";
  Origin origin = tracer.follow(weight);
  if (auto op = origin.getOp<linalg::SoftmaxOp>()) {
    if (!normalizesOverKey(facts, op, origin.term, extents))
      return decline("A1", kOtherKeys);
    return Term{op.getInput(), origin.term.position};
  }
  SoftmaxMatcher matcher(tracer, extents);
  std::optional<Quotient> quotient = matchQuotient(tracer, weight);
  if (!quotient || !matcher.isSumOf(quotient->sum, quotient->exponential.term))
    return decline("A1", kOtherKeys);

  // What is subtracted from all scores cancels, be it their maximum or not.
  Term score = quotient->exponential.term.getOperand(0);
  if (Origin shifted = tracer.follow(score);
      shifted.is<arith::SubFOp>() &&
      !matcher.dependsOnKey(tracer.follow(shifted.term.getOperand(1))))
    score = shifted.term.getOperand(0);
  if (quotient->isHidden && !matcher.isHiddenRow(*quotient->isHidden, score))
    return decline("A1", "weights are set to zero after the softmax");
  return score;
}
