//===- Plan.cpp - Arranges attention in sequences and heads ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Attention/Plan.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// Unmasked queries can pass for the heads of a group. Beyond this many they
/// are sequences, which spread over a GPU.
static constexpr int64_t kMaxGroup = 128;

static LogicalResult substituteAll(MutableArrayRef<Condition> conditions,
                                   const Substitution &substitution) {
  return success(llvm::all_of(conditions, [&](Condition &condition) {
    return succeeded(condition.slack.substitute(substitution)) &&
           (!condition.limit ||
            succeeded(condition.limit->substitute(substitution)));
  }));
}

/// Splits the result's variables until each can play one role.
static LogicalResult separateRoles(Attention &attention) {
  SmallVector<Digit> digits = getMaskDigits(attention.mask);
  for (const Access &access :
       llvm::concat<Access>(attention.keys, attention.values))
    llvm::append_range(digits, access.getDigits());
  llvm::erase_if(digits, [&](const Digit &digit) {
    return digit.variable >= attention.key ||
           digit.variable == attention.column;
  });
  Substitution split = splitVariables(attention.extents, digits);

  attention.extents = split.extents;
  attention.depth = split.extents.size() - 1;
  attention.key = attention.depth - 1;
  attention.column =
      split.values[attention.column].value_or(Index()).getDigits()[0].variable;
  for (Term &query : attention.query)
    if (failed(split.apply(query.position)))
      return failure();
  for (Access &access : llvm::concat<Access>(attention.keys, attention.values))
    for (Expression &coordinate : access.coordinates)
      if (failed(coordinate.substitute(split)))
        return failure();
  return substituteAll(attention.mask, split);
}

/// The ways to read the keys or the values, best first. The last is a copy with
/// a dimension for each of `batch`.
static SmallVector<PagedCache, 0> listCaches(ShapeFacts &facts,
                                             const Attention &attention,
                                             ArrayRef<Access> accesses,
                                             Variables batch, unsigned column) {
  SmallVector<PagedCache, 0> caches;
  for (const Access &access : llvm::reverse(accesses))
    if (std::optional<Paging> paging =
            findPaging(attention, access.coordinates,
                       facts.getShape(access.tensor), column))
      caches.push_back({access, {}, std::move(*paging)});
  // A tensor in which heads are repeated is worse than a copy without them.
  llvm::erase_if(caches, [&](const PagedCache &cache) {
    return llvm::any_of(cache.access.getDigits(), [&](const Digit &digit) {
      return digit.variable < attention.key && digit.variable != column &&
             !llvm::is_contained(batch, digit.variable);
    });
  });

  batch.append({attention.key, column});
  SmallVector<Expression, 0> coordinates;
  Shape shape;
  for (unsigned variable : batch) {
    shape.push_back(attention.extents[variable]);
    coordinates.emplace_back(Index::getVariable(variable, shape.back()));
  }
  if (std::optional<Paging> paging =
          findPaging(attention, coordinates, shape, column))
    caches.push_back({accesses.back(), batch, std::move(*paging)});
  return caches;
}

/// Keys and values share one table, so their pages must agree.
static LogicalResult chooseCaches(ShapeFacts &facts, const Attention &attention,
                                  AttentionPlan &plan) {
  Variables batch;
  for (unsigned variable : llvm::seq(attention.key))
    if (variable != attention.column &&
        (uses(attention.keys.back().getDigits(), variable) ||
         uses(attention.values.back().getDigits(), variable)))
      batch.push_back(variable);
  SmallVector<PagedCache, 0> values =
      listCaches(facts, attention, attention.values, batch, attention.column);
  for (const PagedCache &keys :
       listCaches(facts, attention, attention.keys, batch, attention.depth)) {
    const PagedCache *match =
        llvm::find_if(values, [&](const PagedCache &other) {
          const Paging &a = keys.paging, &b = other.paging;
          return a.pages == b.pages && a.pageSize == b.pageSize &&
                 a.head == b.head && a.page == b.page;
        });
    if (match != values.end()) {
      std::tie(plan.keys, plan.values) = std::pair(keys, *match);
      return success();
    }
  }
  return failure();
}

/// The variables of the sequences, and those of the heads.
static std::pair<Variables, Variables> groupByRole(const Attention &attention,
                                                   const AttentionPlan &plan) {
  const Paging &paging = plan.keys.paging;
  SmallVector<Digit> perSequence = getMaskDigits(plan.visibility.lengths);
  llvm::append_range(perSequence, paging.page.getDigits());
  Variables sequences, heads;
  if (paging.head)
    heads.push_back(*paging.head);
  Size group = 1;
  for (unsigned variable : llvm::seq(attention.key)) {
    if (variable == attention.column || variable == paging.head ||
        variable == plan.visibility.query)
      continue;
    Size larger = group * attention.extents[variable];
    bool joinsGroup =
        !uses(perSequence, variable) && larger.isAtMost(kMaxGroup);
    (joinsGroup ? heads : sequences).push_back(variable);
    if (joinsGroup)
      group = larger;
  }
  return {sequences, heads};
}

/// Writes the query, the table, the lengths and the copies in the variables of
/// the tensors that will hold them.
static LogicalResult arrangeOperands(ShapeFacts &facts,
                                     const Attention &attention,
                                     AttentionPlan &plan) {
  ArrayRef<Size> extents = attention.extents;
  auto [sequences, heads] = groupByRole(attention, plan);
  Variables tokens = sequences;
  plan.queriesPerSequence = 1;
  if (std::optional<unsigned> query = plan.visibility.query) {
    tokens.push_back(*query);
    plan.queriesPerSequence = extents[*query];
  }
  plan.resultPosition = {linearizeVariables(extents, tokens),
                         linearizeVariables(extents, heads),
                         linearizeVariables(extents, attention.column)};

  auto byToken = joinVariables(extents, {tokens, heads, {attention.depth}});
  auto bySequence = joinVariables(extents, sequences);
  if (!byToken || !bySequence)
    return failure();
  SmallVector<Term, 0> queries;
  for (Term query : attention.query)
    if (succeeded(byToken->apply(query.position)))
      queries.push_back(std::move(query));
  if (queries.empty())
    return failure();
  plan.queryShape = byToken->extents;
  plan.query = chooseCheapest(facts, queries, plan.queryShape);

  Paging &paging = plan.keys.paging;
  plan.tableShape = {
      bySequence->extents[0],
      facts.countBlocks(extents[attention.key], paging.pageSize)};
  bySequence->values[attention.key] =
      Index::getVariable(1, plan.tableShape[1]) * paging.pageSize;
  for (PagedCache *cache : {&plan.keys, &plan.values}) {
    auto byDimension = joinVariables(
        extents, llvm::map_to_vector(cache->copied,
                                     [](unsigned v) { return Variables{v}; }));
    for (Expression &coordinate : cache->access.coordinates)
      if (!cache->copied.empty() &&
          (!byDimension || failed(coordinate.substitute(*byDimension))))
        return failure();
  }
  return failure(failed(paging.page.substitute(*bySequence)) ||
                 failed(substituteAll(plan.visibility.lengths, *bySequence)));
}

std::optional<AttentionPlan>
raising::planAttention(ShapeFacts &facts, Attention &attention,
                       const NearMissReporter &decline) {
  constexpr const char *kIrregular =
      "its sizes are not products of one another";
  AttentionPlan plan;
  if (failed(separateRoles(attention)) ||
      failed(chooseCaches(facts, attention, plan)))
    return decline("A3", kIrregular);
  const Paging &paging = plan.keys.paging;
  Size capacity =
      facts.countBlocks(attention.extents[attention.key], paging.pageSize) *
      paging.pageSize;
  std::optional<Visibility> visibility =
      findVisibility(attention, paging, capacity, decline);
  if (!visibility)
    return std::nullopt;
  plan.visibility = std::move(*visibility);
  if (failed(arrangeOperands(facts, attention, plan)))
    return decline("A3", kIrregular);
  return plan;
}
