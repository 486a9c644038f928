//===- Variables.cpp - Changes of variables -------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Variables.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

LogicalResult Substitution::apply(Position &position) const {
  for (Index &index : position) {
    std::optional<Index> substituted = index.substitute(values);
    if (!substituted)
      return failure();
    index = std::move(*substituted);
  }
  return success();
}

/// Adds to a list in which each size is a multiple of the next, if `cut` fits.
static void insertCut(Shape &cuts, const Size &cut) {
  for (size_t i = 1; i < cuts.size() && !llvm::is_contained(cuts, cut); ++i)
    if (cuts[i - 1].dividedBy(cut) && cut.dividedBy(cuts[i]))
      cuts.insert(cuts.begin() + i, cut);
}

Substitution raising::splitVariables(ArrayRef<Size> extents,
                                     ArrayRef<Digit> digits) {
  Substitution split;
  for (auto [variable, extent] : llvm::enumerate(extents)) {
    Shape cuts{extent, 1};
    for (const Digit &digit : digits) {
      if (digit.variable != variable)
        continue;
      insertCut(cuts, digit.stride);
      if (digit.radix)
        insertCut(cuts, digit.stride * *digit.radix);
    }
    SmallVector<Digit> parts;
    for (size_t i = 1; i < cuts.size(); ++i) {
      Size count = cuts[i - 1].dividedBy(cuts[i]).value_or(extent);
      parts.push_back({.variable = static_cast<unsigned>(split.extents.size()),
                       .extent = count,
                       .weight = cuts[i]});
      split.extents.push_back(count);
    }
    split.values.emplace_back(Index(0, parts));
  }
  return split;
}

std::optional<Substitution> raising::joinVariables(ArrayRef<Size> extents,
                                                   ArrayRef<Variables> groups) {
  Substitution join;
  join.values.assign(extents.size(), Index());
  for (auto [number, group] : llvm::enumerate(groups)) {
    Shape sizes =
        llvm::map_to_vector<4>(group, [&](unsigned v) { return extents[v]; });
    join.extents.push_back(getProduct(sizes));
    std::optional<Position> members =
        delinearize(Index::getVariable(number, join.extents.back()), sizes);
    if (!members || join.extents.back().hasOverflowed())
      return std::nullopt;
    for (auto [variable, member] : llvm::zip_equal(group, *members))
      join.values[variable] = member;
  }
  return join;
}

Index raising::linearizeVariables(ArrayRef<Size> extents,
                                  ArrayRef<unsigned> variables) {
  SmallVector<Digit> digits;
  for (unsigned variable : variables) {
    for (Digit &digit : digits)
      digit.weight = digit.weight * extents[variable];
    digits.push_back({variable, extents[variable]});
  }
  return {0, digits};
}

bool raising::uses(ArrayRef<Digit> digits, unsigned variable) {
  return llvm::any_of(
      digits, [&](const Digit &digit) { return digit.variable == variable; });
}
