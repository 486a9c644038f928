//===- Paging.cpp - Reads a tensor as a paged cache -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An element's offset in memory says what the layout is. Its terms are taken
// off from the lightest up, and the rest is the page:
//
//   K[b, h, j, d], [3, 2, 32, 16]               d + 16j + 512h + 1024b     hnd
//   K[table[b, j/8], j%8, h, d], [9, 8, 2, 16]  d + 16h + 32(j%8) + 256... nhd
//
// A page of one slot with one head fits wherever rows are contiguous.
//
//===----------------------------------------------------------------------===//

#include "Raise/Attention/Plan.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

static std::optional<Expression>
getMemoryOffset(ArrayRef<Expression> coordinates, ArrayRef<Size> shape) {
  Expression offset;
  for (auto [dim, coordinate] : llvm::enumerate(coordinates)) {
    Size stride = getProduct(shape.drop_front(dim + 1));
    if (stride.isStatic())
      offset = offset + (coordinate * stride.getFactor());
    else if (std::optional<Index> index = coordinate.asIndex())
      offset = offset + Expression(*index * stride);
    else
      return std::nullopt;
  }
  return offset;
}

namespace {

/// Holds an offset, and the tensor's size, in units of what has been taken off.
class OffsetReader {
public:
  OffsetReader(const Attention &attention, Expression offset, Size size)
      : attention(attention), offset(std::move(offset)), size(std::move(size)) {
  }

  /// Takes off a variable that runs over a whole dimension of stride one.
  bool takeDimension(unsigned variable);
  std::optional<unsigned> takeHead(ArrayRef<Digit> excluded);
  /// Takes off the key's slot in the largest page that fits, and gives its
  /// size.
  int64_t takeSlot();

  const Expression &getOffset() const { return offset; }
  const Size &getSize() const { return size; }

private:
  int64_t getCommonFactor(const Expression &rest) const {
    return static_cast<int64_t>(std::gcd(
        rest.getCommonFactor(), static_cast<uint64_t>(size.getFactor())));
  }
  void shrink(const Expression &rest, int64_t factor) {
    offset = rest / factor;
    size = size.dividedBy(factor).value_or(size);
  }

  const Attention &attention;
  Expression offset;
  Size size;
};

} // namespace

bool OffsetReader::takeDimension(unsigned variable) {
  const Size &extent = attention.extents[variable];
  if (!extent.isStatic() || offset.getSlope(variable) != 1)
    return false;
  Expression rest = offset - Expression(Index::getVariable(variable, extent));
  if (getCommonFactor(rest) % extent.getFactor() != 0)
    return false;
  shrink(rest, extent.getFactor());
  return true;
}

std::optional<unsigned> OffsetReader::takeHead(ArrayRef<Digit> excluded) {
  for (unsigned variable : llvm::seq(attention.key))
    if (!uses(excluded, variable) && takeDimension(variable))
      return variable;
  return std::nullopt;
}

int64_t OffsetReader::takeSlot() {
  for (const auto &[atom, coefficient] : offset.getSummands()) {
    SmallVector<Digit> digits = atom.getDigits();
    if (atom.value || coefficient != 1 || !uses(digits, attention.key) ||
        digits[0].stride != 1 || digits[0].weight != 1)
      continue;
    Index low = atom.position.front();
    Expression rest = offset - Expression(low);
    int64_t pageSize = std::gcd(getCommonFactor(rest),
                                digits[0].radix.value_or(0).getFactor());
    for (const Digit &digit : rest.getDigits())
      if (digit.variable == attention.key)
        pageSize = std::gcd(pageSize, digit.stride.getFactor());
    auto parts = low.divide(pageSize);
    if (!parts)
      break;
    shrink(rest + (Expression(parts->first) * pageSize), pageSize);
    return pageSize;
  }
  return 1;
}

std::optional<Paging> raising::findPaging(const Attention &attention,
                                          ArrayRef<Expression> coordinates,
                                          ArrayRef<Size> shape,
                                          unsigned column) {
  Size size = getProduct(shape);
  std::optional<Expression> offset = getMemoryOffset(coordinates, shape);
  if (size.getFactor() <= 0 || !offset)
    return std::nullopt;
  OffsetReader reader(attention, *offset, size);
  if (!reader.takeDimension(column))
    return std::nullopt;

  // The heads of a sequence share its mask, and a batch stays a batch.
  SmallVector<Digit> notHeads = getMaskDigits(attention.mask);
  if (coordinates.size() >= 4)
    llvm::append_range(notHeads, coordinates.front().getDigits());

  Paging paging;
  paging.head = reader.takeHead(notHeads);
  paging.pageSize = reader.takeSlot();
  if (!paging.head) {
    paging.head = reader.takeHead(notHeads);
    if (paging.head || (shape.size() == 4 && shape[1] == 1))
      paging.layout = CacheLayout::Hnd;
  }
  paging.page = reader.getOffset();
  paging.pages = reader.getSize();
  return paging;
}
