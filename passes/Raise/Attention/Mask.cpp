//===- Mask.cpp - From a mask to lengths and a window ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Attention/Plan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// No real mask has more, and the work on them is quadratic.
static constexpr size_t kMaxMaskTerms = 64;

SmallVector<Digit> raising::getMaskDigits(ArrayRef<Condition> conditions) {
  SmallVector<Digit> digits;
  for (const auto &[slack, limit] : conditions) {
    llvm::append_range(digits, slack.getDigits());
    llvm::append_range(digits, limit.value_or(0).getDigits());
  }
  return digits;
}

bool raising::hidesKey(Tracer &tracer, const Term &score) {
  Origin origin = tracer.follow(score);
  std::optional<double> value = matchConstant(origin);
  auto type = dyn_cast<FloatType>(origin.term.getType());
  if (!value || !type || type.getWidth() < 16)
    return false;
  // Widening a constant keeps its value, so `bf16`'s lowest counts in any type.
  const llvm::fltSemantics &semantics =
      type.isF16() ? APFloat::IEEEhalf() : APFloat::BFloat();
  return *value <=
         APFloat::getLargest(semantics, /*Negative=*/true).convertToDouble();
}

static std::optional<bool> matchTruth(Tracer &tracer, const Term &term) {
  std::optional<double> value = matchConstant(tracer, term);
  return value ? std::optional(*value != 0) : std::nullopt;
}

static std::optional<Condition> matchOrder(Tracer &tracer, const Term &term,
                                           arith::CmpIPredicate predicate) {
  using enum arith::CmpIPredicate;
  std::optional<Expression> low = Expression::trace(tracer, term.getOperand(0));
  std::optional<Expression> high =
      Expression::trace(tracer, term.getOperand(1));
  if (!low || !high || predicate == eq || predicate == ne)
    return std::nullopt;
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(low, high);
  bool isStrict = llvm::is_contained({slt, sgt, ult, ugt}, predicate);
  Condition condition{*high - *low - (isStrict ? 1 : 0)};
  if (llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return condition;
  if (!low->asIndex())
    return std::nullopt;
  if (!high->asIndex())
    condition.limit = high;
  return condition;
}

/// Whether an op tests its first operand for zero, and if so, its result then.
static std::optional<bool> matchZeroTest(Tracer &tracer, const Origin &origin) {
  if (origin.is<arith::ExtUIOp, arith::UIToFPOp>())
    return false;
  if (origin.is<arith::XOrIOp>() && origin.term.getType().isInteger(1))
    return matchTruth(tracer, origin.term.getOperand(1));
  if (!origin.is<arith::CmpIOp, arith::CmpFOp>() ||
      matchTruth(tracer, origin.term.getOperand(1)) != false)
    return std::nullopt;
  if (auto cmp = origin.getOp<arith::CmpIOp>()) {
    using enum arith::CmpIPredicate;
    if (llvm::is_contained({eq, ne}, cmp.getPredicate()))
      return cmp.getPredicate() == eq;
    return std::nullopt;
  }
  using enum arith::CmpFPredicate;
  arith::CmpFPredicate predicate = origin.getOp<arith::CmpFOp>().getPredicate();
  if (llvm::is_contained({OEQ, UNE}, predicate))
    return predicate == OEQ;
  return std::nullopt;
}

namespace {

/// A term, and the truth that it must have.
using Goal = std::pair<Term, bool>;

} // namespace

/// Replaces a goal by others that all hold just when it does.
static LogicalResult splitGoal(Tracer &tracer, const Origin &origin, bool truth,
                               SmallVectorImpl<Goal> &goals) {
  const Term &term = origin.term;
  if (std::optional<double> constant = matchConstant(origin))
    return success((*constant != 0) == truth);
  if (std::optional<bool> ifZero = matchZeroTest(tracer, origin)) {
    goals.emplace_back(term.getOperand(0), truth != *ifZero);
    return success();
  }
  if (term.getType().isInteger(1) &&
      (truth ? origin.is<arith::AndIOp>() : origin.is<arith::OrIOp>())) {
    goals.append({{term.getOperand(0), truth}, {term.getOperand(1), truth}});
    return success();
  }
  if (!origin.is<arith::SelectOp>())
    return failure();
  for (unsigned arm : {1, 2}) {
    if (matchTruth(tracer, term.getOperand(3 - arm)) != !truth)
      continue;
    goals.append(
        {{term.getOperand(0), arm == 1}, {term.getOperand(arm), truth}});
    return success();
  }
  return failure();
}

LogicalResult raising::matchConditions(Tracer &tracer, const Term &term,
                                       bool truth,
                                       SmallVectorImpl<Condition> &conditions) {
  SmallVector<Goal, 0> goals{{term, truth}};
  for (size_t next = 0; next < goals.size(); ++next) {
    if (next > kMaxMaskTerms)
      return failure();
    Origin origin = tracer.follow(goals[next].first);
    bool holds = goals[next].second;
    if (succeeded(splitGoal(tracer, origin, holds, goals)))
      continue;
    auto cmp = origin.getOp<arith::CmpIOp>();
    if (!cmp)
      return failure();
    arith::CmpIPredicate predicate = cmp.getPredicate();
    std::optional<Condition> condition =
        matchOrder(tracer, origin.term,
                   holds ? predicate : arith::invertPredicate(predicate));
    if (!condition)
      return failure();
    conditions.push_back(std::move(*condition));
  }
  return success();
}

LogicalResult
raising::matchAdditiveMask(Tracer &tracer, const Term &term,
                           SmallVectorImpl<Condition> &conditions) {
  SmallVector<Term, 0> parts{term};
  for (size_t next = 0; next < parts.size(); ++next) {
    Origin part = tracer.follow(parts[next]);
    if (matchConstant(part) == 0.0)
      continue;
    if (next > kMaxMaskTerms || !part.is<arith::AddFOp, arith::SelectOp>())
      return failure();
    if (part.is<arith::AddFOp>()) {
      parts.append({part.term.getOperand(0), part.term.getOperand(1)});
      continue;
    }
    unsigned seen = hidesKey(tracer, part.term.getOperand(2)) ? 1 : 2;
    if (!hidesKey(tracer, part.term.getOperand(3 - seen)) ||
        failed(matchConditions(tracer, part.term.getOperand(0), seen == 1,
                               conditions)))
      return failure();
    parts.push_back(part.term.getOperand(seen));
  }
  return success();
}

static Expression getVariable(const Attention &attention, unsigned variable) {
  return Expression(Index::getVariable(variable, attention.extents[variable]));
}

/// The variable along which the only length grows one by one, while the pages
/// stay the same.
static std::optional<unsigned> findQuery(const Attention &attention,
                                         const Paging &paging,
                                         ArrayRef<Condition> lengths) {
  if (lengths.size() != 1 || lengths[0].limit)
    return std::nullopt;
  for (unsigned variable : llvm::reverse(llvm::seq(attention.key)))
    if (lengths[0].slack.getSlope(variable) == 1 &&
        !uses(paging.page.getDigits(), variable))
      return variable;
  return std::nullopt;
}

/// Sorts the conditions into how many keys each lets a query see, and the first
/// key that each lets it see.
static LogicalResult solveForKey(const Attention &attention,
                                 SmallVectorImpl<Condition> &lengths,
                                 SmallVectorImpl<Expression> &firsts) {
  Expression key = getVariable(attention, attention.key);
  for (const auto &[slack, limit] : attention.mask) {
    std::optional<int64_t> slope = slack.getSlope(attention.key);
    if (slack.asIndex())
      continue;
    if (slope == 1 && !limit) {
      if (!llvm::is_contained(firsts, key - slack))
        firsts.push_back(key - slack);
      continue;
    }
    if (slope != -1 || (limit && uses(limit->getDigits(), attention.key)))
      return failure();
    Condition length{slack + key + 1, limit};
    if (llvm::none_of(lengths, [&](const Condition &other) {
          return other.slack == length.slack && other.limit == limit;
        }))
      lengths.push_back(std::move(length));
  }
  return success();
}

std::optional<Visibility>
raising::findVisibility(const Attention &attention, const Paging &paging,
                        const Size &capacity, const NearMissReporter &decline) {
  Visibility visibility;
  SmallVector<Condition, 0> &lengths = visibility.lengths;
  SmallVector<Expression, 0> firsts;
  if (failed(solveForKey(attention, lengths, firsts)))
    return decline("A5", "the mask does not just bound the number of the key");

  // A sequence's length is what its last query sees.
  visibility.query = findQuery(attention, paging, lengths);
  Expression keys(Index(attention.extents[attention.key]));
  Expression longest = lengths.empty() ? keys : lengths[0].slack;
  if (std::optional<unsigned> query = visibility.query)
    longest = longest - getVariable(attention, *query) +
              Expression(Index(attention.extents[*query])) - 1;
  // Where the pages hold more than the source reads, the rest must stay unseen.
  if (lengths.empty() || lengths[0].limit ||
      (capacity != attention.extents[attention.key] &&
       !(keys - longest).asIndex())) {
    lengths.push_back({keys});
    visibility.query.reset();
  }

  if (!firsts.empty()) {
    int64_t window = (lengths[0].slack - firsts[0]).asConstant().value_or(0);
    if (firsts.size() > 1 || lengths.size() > 1 || window <= 0)
      return decline("A5", "the keys that are seen do not start at a constant "
                           "distance from their end");
    visibility.window = window;
  }
  if (visibility.query)
    lengths[0].slack = longest;
  return visibility;
}
