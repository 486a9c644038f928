//===- Layout.cpp - Arithmetic on layouts ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

int64_t tile::getNumValues(ArrayRef<Digit> digits) {
  int64_t product = 1;
  for (const Digit &digit : digits)
    product *= digit.size;
  return product;
}

SmallVector<Position> tile::getPositions(ArrayRef<Digit> digits) {
  SmallVector<Position> positions = {{0, 0}};
  for (auto [size, step] : digits) {
    size_t lower = positions.size();
    for (int64_t value = 1; value < size; ++value)
      for (size_t i = 0; i < lower; ++i)
        positions.push_back({positions[i][0] + value * step[0],
                             positions[i][1] + value * step[1]});
  }
  return positions;
}

static LogicalResult verifyDigits(function_ref<InFlightDiagnostic()> emitError,
                                  ArrayRef<Digit> digits, StringRef what,
                                  int64_t limit) {
  int64_t product = 1;
  for (auto [size, step] : digits) {
    if (size < 1 || std::min(step[0], step[1]) != 0)
      return emitError() << "expected a positive size and a step forward along "
                         << "one dimension, got " << size << " by [" << step[0]
                         << ", " << step[1] << "]";
    if (size > limit / product)
      return emitError() << "expected at most " << limit << " " << what;
    product *= size;
  }
  return success();
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<Digit> registers,
                                 ArrayRef<Digit> lanes, ArrayRef<Digit> warps) {
  if (failed(verifyDigits(emitError, registers, "registers", 256)) ||
      failed(verifyDigits(emitError, lanes, "lanes", 64)) ||
      failed(verifyDigits(emitError, warps, "warps", 32)))
    return failure();
  if (llvm::any_of(registers, std::mem_fn(&Digit::replicates)))
    return emitError() << "a lane cannot hold an element twice";

  for (unsigned dim : {0, 1}) {
    SmallVector<std::pair<int64_t, int64_t>> stepsAndSizes;
    for (auto [size, step] : llvm::concat<const Digit>(registers, lanes, warps))
      if (size > 1 && step[dim] != 0)
        stepsAndSizes.emplace_back(step[dim], size);
    llvm::sort(stepsAndSizes);
    int64_t covered = 1;
    for (auto [step, size] : stepsAndSizes) {
      if (step != covered)
        return emitError() << "digits must reach each "
                           << (dim == 0 ? "row" : "column")
                           << " once: expected a step of " << covered
                           << ", got " << step;
      covered *= size;
    }
  }
  return success();
}

Position LayoutAttr::getShape() const {
  Position shape = {1, 1};
  for (ArrayRef<Digit> digits : {getRegisters(), getLanes(), getWarps()})
    for (auto [size, step] : digits)
      for (unsigned dim : {0, 1})
        shape[dim] += (size - 1) * step[dim];
  return shape;
}

SmallVector<Position> LayoutAttr::getRegisterPositions() const {
  return getPositions(getRegisters());
}

/// Shortens each digit to the values that stay inside `shape`. The values cut
/// off become a digit that replicates.
static SmallVector<Digit> cropDigits(ArrayRef<Digit> digits,
                                     ArrayRef<int64_t> shape) {
  SmallVector<Digit> cropped;
  for (auto [size, step] : digits) {
    int64_t kept = size;
    for (unsigned dim : {0, 1})
      if (step[dim] != 0)
        kept = std::clamp<int64_t>(shape[dim] / step[dim], 1, size);
    if (kept > 1)
      cropped.push_back({kept, step});
    if (size / kept > 1)
      cropped.push_back({size / kept, {0, 0}});
  }
  return cropped;
}

LayoutAttr LayoutAttr::crop(ArrayRef<int64_t> shape) const {
  if (shape.size() != 2)
    return {};
  SmallVector<Digit> registers = cropDigits(getRegisters(), shape);
  llvm::erase_if(registers, std::mem_fn(&Digit::replicates));
  SmallVector<Digit> lanes = cropDigits(getLanes(), shape);
  SmallVector<Digit> warps = cropDigits(getWarps(), shape);
  if (getNumValues(lanes) != getNumValues(getLanes()) ||
      getNumValues(warps) != getNumValues(getWarps()))
    return {};
  LayoutAttr cropped = get(getContext(), registers, lanes, warps);
  return llvm::equal(cropped.getShape(), shape) ? cropped : LayoutAttr();
}

bool LayoutAttr::isEquivalent(LayoutAttr other) const {
  return getRegisterPositions() == other.getRegisterPositions() &&
         getPositions(getLanes()) == getPositions(other.getLanes()) &&
         getPositions(getWarps()) == getPositions(other.getWarps());
}
