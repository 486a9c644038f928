//===- Index.cpp - Symbolic sizes and indices -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Index.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

using namespace mlir;
using namespace mlir::sluice::raising;

static constexpr int64_t kOverflow = -1;

Size Size::getSymbol(unsigned symbol) {
  Size size(1);
  size.symbols.push_back(symbol);
  return size;
}

bool Size::operator==(const Size &other) const {
  return !hasOverflowed() && factor == other.factor && symbols == other.symbols;
}

Size Size::operator*(const Size &other) const {
  // Repeated squaring would otherwise double the list at each step.
  constexpr size_t kMaxSymbols = 16;
  if (hasOverflowed() || other.hasOverflowed() ||
      symbols.size() + other.symbols.size() > kMaxSymbols)
    return kOverflow;
  Size product(llvm::checkedMul(factor, other.factor).value_or(kOverflow));
  if (product.factor > 0)
    std::ranges::merge(symbols, other.symbols,
                       std::back_inserter(product.symbols));
  return product;
}

std::optional<Size> Size::plus(const Size &other) const {
  if (factor == 0)
    return other;
  if (other.factor == 0)
    return *this;
  std::optional<int64_t> total = llvm::checkedAdd(factor, other.factor);
  if (!total || hasOverflowed() || other.hasOverflowed() ||
      symbols != other.symbols)
    return std::nullopt;
  Size sum = *this;
  sum.factor = *total;
  return sum;
}

std::optional<Size> Size::dividedBy(const Size &divisor) const {
  if (hasOverflowed() || divisor.factor <= 0 || factor % divisor.factor != 0)
    return std::nullopt;
  if (factor != 0 && !std::ranges::includes(symbols, divisor.symbols))
    return std::nullopt;
  Size quotient(factor / divisor.factor);
  std::ranges::set_difference(symbols, divisor.symbols,
                              std::back_inserter(quotient.symbols));
  return quotient;
}

bool Size::isAtMost(const Size &other) const {
  return !hasOverflowed() && factor <= other.factor &&
         std::ranges::includes(other.symbols, symbols);
}

bool Size::precedes(const Size &other) const {
  if (symbols.size() != other.symbols.size())
    return symbols.size() < other.symbols.size();
  return std::tie(factor, symbols) < std::tie(other.factor, other.symbols);
}

Size mlir::sluice::raising::getProduct(ArrayRef<Size> sizes) {
  Size product = 1;
  for (const Size &size : sizes)
    product = product * size;
  return product;
}

std::optional<Size> Digit::getCount() const {
  if (radix)
    return radix;
  if (extent.isStatic() && stride.isStatic())
    return Size(llvm::divideCeilSigned(extent.getFactor(), stride.getFactor()));
  return extent.dividedBy(stride);
}

/// Drops a radix that the digit never reaches.
static void dropUnusedRadix(Digit &digit) {
  if (digit.radix && digit.extent.isAtMost(digit.stride * *digit.radix))
    digit.radix.reset();
}

/// Whether `high` is the digit just above `low`, and weighted as such.
static bool areNeighbours(const Digit &low, const Digit &high) {
  return low.variable == high.variable && low.radix &&
         high.stride == low.stride * *low.radix &&
         high.weight == low.weight * *low.radix;
}

Index::Index(Size offset, ArrayRef<Digit> terms) : offset(std::move(offset)) {
  SmallVector<Digit> sorted(terms);
  llvm::sort(sorted, [](const Digit &a, const Digit &b) {
    return a.variable != b.variable ? a.variable < b.variable
                                    : a.stride.precedes(b.stride);
  });
  for (Digit &digit : sorted) {
    if (digit.weight == 0 || digit.radix == Size(1) ||
        digit.extent.isAtMost(digit.stride))
      continue;
    if (digits.empty() || !areNeighbours(digits.back(), digit))
      digits.push_back(digit);
    else if (std::optional<Size> &radix = digits.back().radix;
             radix && digit.radix)
      radix = *radix * *digit.radix;
    else
      radix.reset();
    dropUnusedRadix(digits.back());
  }
}

Index Index::getVariable(unsigned variable, const Size &extent) {
  return {0, Digit{variable, extent}};
}

std::optional<Size> Index::asSize() const {
  if (!digits.empty() || offset.hasOverflowed())
    return std::nullopt;
  return offset;
}

Index Index::operator*(const Size &factor) const {
  SmallVector<Digit> scaled(getDigits());
  for (Digit &digit : scaled)
    digit.weight = digit.weight * factor;
  return {offset * factor, scaled};
}

std::optional<Index> Index::plus(const Index &other) const {
  // Repeated doubling would otherwise double the list at each step.
  constexpr size_t kMaxDigits = 32;
  std::optional<Size> sum = offset.plus(other.offset);
  if (!sum || digits.size() + other.digits.size() > kMaxDigits)
    return std::nullopt;
  SmallVector<Digit> terms(getDigits());
  llvm::append_range(terms, other.digits);
  return Index(*sum, terms);
}

std::optional<Index> Index::minus(const Index &other) const {
  if (*this == other)
    return Index();
  if (other == Index())
    return *this;
  if (!other.digits.empty() || !offset.isStatic() || !other.offset.isStatic() ||
      offset.getFactor() < other.offset.getFactor())
    return std::nullopt;
  return Index(offset.getFactor() - other.offset.getFactor(), digits);
}

/// Gives a digit to the quotient, to the remainder, or a part to each.
static void divideDigit(Digit digit, const Size &divisor,
                        SmallVectorImpl<Digit> &quotient,
                        SmallVectorImpl<Digit> &remainder) {
  if (std::optional<Size> weight = digit.weight.dividedBy(divisor)) {
    digit.weight = *weight;
    quotient.push_back(digit);
    return;
  }
  if (std::optional<Size> lowRadix = divisor.dividedBy(digit.weight)) {
    std::optional<Size> highRadix =
        digit.radix ? digit.radix->dividedBy(*lowRadix) : std::nullopt;
    if (!digit.radix || highRadix) {
      quotient.push_back(
          {digit.variable, digit.extent, digit.stride * *lowRadix, highRadix});
      digit.radix = lowRadix;
    }
  }
  remainder.push_back(digit);
}

std::optional<std::pair<Index, Index>>
Index::divide(const Size &divisor) const {
  if (divisor.getFactor() <= 0)
    return std::nullopt;
  Size high = 0, low = offset;
  if (std::optional<Size> exact = offset.dividedBy(divisor)) {
    high = *exact;
    low = 0;
  } else if (offset.isStatic() && divisor.isStatic()) {
    high = offset.getFactor() / divisor.getFactor();
    low = offset.getFactor() % divisor.getFactor();
  }
  SmallVector<Digit> highDigits, lowDigits;
  for (const Digit &digit : digits)
    divideDigit(digit, divisor, highDigits, lowDigits);
  Index remainder(low, lowDigits);
  if (!remainder.isBelow(divisor))
    return std::nullopt;
  return std::pair(Index(high, highDigits), remainder);
}

bool Index::isBelow(const Size &bound) const {
  SmallVector<Digit> sorted(getDigits());
  llvm::sort(sorted, [](const Digit &a, const Digit &b) {
    return a.weight.precedes(b.weight);
  });
  // The sum of the terms so far is below `limit`.
  std::optional<Size> limit = offset.plus(1);
  for (const Digit &digit : sorted) {
    std::optional<Size> count = digit.getCount();
    if (!limit || !count)
      return false;
    if (count->isStatic() && digit.weight.isStatic() && limit->isStatic())
      limit = limit->plus(digit.weight * (count->getFactor() - 1));
    else if (limit->isAtMost(digit.weight))
      limit = digit.weight * *count;
    else
      return false;
  }
  return limit && limit->isAtMost(bound);
}

std::optional<Index>
Index::substitute(ArrayRef<std::optional<Index>> values) const {
  std::optional<Index> sum = Index(offset);
  for (const Digit &digit : digits) {
    const std::optional<Index> &value = values[digit.variable];
    auto shifted = value ? value->divide(digit.stride) : std::nullopt;
    if (!sum || !shifted)
      return std::nullopt;
    Index term = shifted->first;
    if (digit.radix) {
      auto wrapped = term.divide(*digit.radix);
      if (!wrapped)
        return std::nullopt;
      term = wrapped->second;
    }
    sum = sum->plus(term * digit.weight);
  }
  return sum;
}

Position mlir::sluice::raising::getIdentity(ArrayRef<Size> shape) {
  Position position;
  for (auto [variable, extent] : llvm::enumerate(shape))
    position.push_back(Index::getVariable(variable, extent));
  return position;
}

std::optional<Index> mlir::sluice::raising::linearize(ArrayRef<Index> position,
                                                      ArrayRef<Size> shape) {
  std::optional<Index> offset = Index();
  for (auto [index, size] : llvm::zip_equal(position, shape))
    if (offset)
      offset = (*offset * size).plus(index);
  return offset;
}

std::optional<Position>
mlir::sluice::raising::delinearize(Index offset, ArrayRef<Size> shape) {
  Position position(shape.size());
  for (size_t dim = shape.size(); dim > 1; --dim) {
    auto parts = offset.divide(shape[dim - 1]);
    if (!parts)
      return std::nullopt;
    std::tie(offset, position[dim - 1]) = *parts;
  }
  if (!shape.empty() && shape.front() != 1)
    position.front() = offset;
  return position;
}
