//===- KernelPlan.cpp - Which kernel a collective gets --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/KernelPlan.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::collectives;
using runtime::CollectiveKind;

/// The minimal kernel's tags double its traffic, which only a small piece
/// repays.
static constexpr uint64_t kMostMinimalBytes = 128 << 10;

static int64_t getElementBytes(Value input) {
  return llvm::divideCeil(getElementTypeOrSelf(input).getIntOrFloatBitWidth(),
                          8);
}

/// The sizes before the axis, and those of a piece's row.
static std::pair<ArrayRef<int64_t>, SmallVector<int64_t>>
splitShape(StartOpInterface start, Value input) {
  ArrayRef<int64_t> shape = cast<ShapedType>(input.getType()).getShape();
  int64_t axis = start.getDimension().value_or(0);
  SmallVector<int64_t> row(shape.drop_front(axis));
  if (start.scatters() && ShapedType::isStatic(row.front()))
    row.front() /= start.getGroupSize();
  return {shape.take_front(axis), row};
}

static Piece planPiece(StartOpInterface start, Value input,
                       int64_t widestUnit) {
  auto [outer, row] = splitShape(start, input);
  int64_t elementBytes = getElementBytes(input), bytes = elementBytes;
  for (int64_t size : row)
    if (ShapedType::isStatic(size))
      bytes = std::gcd(bytes * std::gcd(size, widestUnit), widestUnit);
  int64_t integerBytes =
      start.gathers() ? std::min<int64_t>(bytes, 4) : elementBytes;
  return {
      start.gathers() ? Type() : getElementTypeOrSelf(input),
      VectorType::get(bytes / integerBytes,
                      IntegerType::get(input.getContext(), 8 * integerBytes)),
      llvm::all_of(outer, [](int64_t size) { return size == 1; })};
}

/// For the generic kernel. A reduction has a register for each element of each
/// member's unit, and needs more to unpack bytes.
static int64_t chooseWidestUnit(StartOpInterface start, Value input) {
  if (start.gathers())
    return 16;
  int64_t bytes = getElementBytes(input);
  uint64_t elements = (bytes == 1 ? 32 : 64) / start.getGroupSize();
  return std::clamp<int64_t>(
      bytes * static_cast<int64_t>(llvm::bit_floor(elements)), bytes, 16);
}

/// Saturates, as does a dynamic size.
static uint64_t multiplySizes(ArrayRef<int64_t> sizes, uint64_t product) {
  for (int64_t size : sizes)
    product = llvm::SaturatingMultiply<uint64_t>(product, size);
  return product;
}

bool KernelPlan::tryMinimal(StartOpInterface start) {
  uint64_t total = 0;
  for (Value input : start.getInputs()) {
    auto [outer, row] = splitShape(start, input);
    uint64_t rowBytes = multiplySizes(row, getElementBytes(input));
    uint64_t bytes = multiplySizes(outer, rowBytes);
    total = llvm::SaturatingAdd(total, bytes);
    if (bytes == 0 || total > kMostMinimalBytes || rowBytes % 4 != 0)
      return false;
    Piece &piece = pieces.emplace_back(planPiece(start, input, 8));
    piece.units = static_cast<int64_t>(bytes) / piece.getUnitBytes();
    piece.rowUnits = static_cast<int64_t>(rowBytes) / piece.getUnitBytes();
  }
  int64_t steps = 0;
  for (const Piece &piece : pieces)
    steps += getSteps(piece);
  return steps <= kMostSteps;
}

KernelPlan::KernelPlan(StartOpInterface start, bool mayBeMinimal)
    : kind(start.gathers()    ? CollectiveKind::AllGather
           : start.scatters() ? CollectiveKind::ReduceScatter
                              : CollectiveKind::AllReduce),
      reduction(start.getReductionKind().value_or(shard::ReductionKind::Sum)),
      members(start.getGroupSize()) {
  isMinimal = mayBeMinimal && tryMinimal(start);
  if (isMinimal)
    return;
  pieces = llvm::map_to_vector(start.getInputs(), [&](Value input) {
    return planPiece(start, input, chooseWidestUnit(start, input));
  });
}

int64_t KernelPlan::getWorkgroups() const {
  int64_t most = llvm::max_element(pieces, [](const Piece &a, const Piece &b) {
                   return a.units < b.units;
                 })->units;
  return std::min(llvm::divideCeilSigned(most, kLanes), runtime::kChannels);
}

int64_t KernelPlan::getSteps(const Piece &piece) const {
  return llvm::divideCeilSigned(piece.units, getWorkgroups() * kLanes);
}

int64_t KernelPlan::getEncoding() const {
  int64_t encoding = isMinimal ? 1 : 2;
  for (const Piece &piece : pieces)
    encoding = encoding * 32 + piece.getUnitBytes();
  return encoding;
}

std::string KernelPlan::getKey() const {
  std::string key;
  llvm::raw_string_ostream os(key);
  os << llvm::to_underlying(kind) << ' ' << reduction << ' ' << members;
  for (const Piece &piece : pieces)
    os << ", " << piece.element << ' ' << piece.unit << ' ' << piece.hasOneRow
       << ' ' << piece.units << ' ' << piece.rowUnits;
  return key;
}
