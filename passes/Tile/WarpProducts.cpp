//===- WarpProducts.cpp - A product as warps' instructions ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/WarpProducts.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The neighbouring columns that a lane should hold: 16 bytes of `bf16`.
static constexpr int64_t kLaneColumns = 8;
static constexpr int64_t kMaxLayoutRegisters = 256;
/// The bits of a row's number that its swizzle depends on.
static constexpr int64_t kSwizzledRowBits = 31;

static bool isWide(Elements elements) {
  return elements == Elements::F16 || elements == Elements::BF16;
}

static bool canHold(Elements elements, Type type) {
  std::optional<Elements> own = getElements(type);
  if (!own || own == elements)
    return own.has_value();
  // FNUZ holds half of each E4M3 value. It has nothing for E5M2's infinities.
  if (elements == Elements::FnuzFp8)
    return isa<Float8E4M3FNType>(type);
  return isWide(elements) && !isWide(*own);
}

const MatrixInstruction *tile::chooseInstruction(const MatrixUnit &unit,
                                                 Type lhs, Type rhs,
                                                 int64_t depth) {
  for (bool wide : {false, true})
    for (const MatrixInstruction &instruction : unit.instructions)
      if (isWide(instruction.elements) == wide &&
          canHold(instruction.elements, lhs) &&
          canHold(instruction.elements, rhs) && depth % instruction.depth == 0)
        return &instruction;
  return nullptr;
}

/// The most warps, as rows by columns, that divide `cells`. Of equal numbers,
/// those that read the least from shared memory.
static Position arrangeWarps(Position shape, Position cells, int64_t warps) {
  auto merit = [&](Position grid) {
    return std::pair(grid[0] * grid[1],
                     -(shape[0] / grid[0] + shape[1] / grid[1]));
  };
  Position best = {1, 1};
  for (int64_t down = 1; cells[0] % down == 0; down *= 2)
    for (int64_t across = 1; cells[1] % across == 0; across *= 2)
      if (down * across <= warps && merit({down, across}) > merit(best))
        best = {down, across};
  return best;
}

LayoutAttr tile::getPortableLayout(MLIRContext *context, const MatrixUnit &unit,
                                   Position shape, int64_t stripColumns,
                                   int64_t warps) {
  if (shape[0] % unit.rows != 0 || stripColumns % unit.columns != 0)
    return {};
  // A cell is the instructions that interleave, as ProductMap draws.
  int64_t run = unit.result.registers.front().size;
  int64_t interleaved = kLaneColumns / run;
  while (stripColumns % (interleaved * unit.columns) != 0)
    interleaved /= 2;
  Position cell = {unit.rows, interleaved * unit.columns};
  auto [down, across] =
      arrangeWarps(shape, {shape[0] / cell[0], stripColumns / cell[1]}, warps);

  SmallVector<Digit> lanes(unit.result.lanes);
  for (Digit &digit : lanes)
    digit.step[1] *= interleaved;
  // The warps take turns cell by cell, so that each has a part of every strip.
  SmallVector<Digit> grid = {{down, {cell[0], 0}}, {across, {0, cell[1]}}};
  Position round = {down * cell[0], across * cell[1]};
  SmallVector<Digit> registers(unit.result.registers);
  registers.append({{interleaved, {0, run}},
                    {shape[0] / round[0], {round[0], 0}},
                    {shape[1] / round[1], {0, round[1]}}});
  if (getNumValues(registers) > kMaxLayoutRegisters)
    return {};
  for (SmallVector<Digit> *digits : {&registers, &grid})
    llvm::erase_if(*digits, [](const Digit &digit) { return digit.size == 1; });
  return LayoutAttr::get(context, registers, lanes, grid);
}

LayoutAttr tile::getLayoutOfRows(MLIRContext *context, const MatrixUnit &unit,
                                 Position shape, int64_t warps,
                                 int64_t interleaved) {
  SmallVector<Digit> registers(unit.result.registers), lanes(unit.result.lanes);
  for (Digit &digit : llvm::concat<Digit>(registers, lanes))
    digit.step[1] *= interleaved;
  int64_t rows = shape[0] / warps, cell = interleaved * unit.columns;
  registers.append({{interleaved, {0, 1}},
                    {rows / unit.rows, {unit.rows, 0}},
                    {shape[1] / cell, {0, cell}}});
  SmallVector<Digit> grid = {{warps, {rows, 0}}};
  for (SmallVector<Digit> *digits : {&registers, &grid})
    llvm::erase_if(*digits, [](const Digit &digit) { return digit.size == 1; });
  return LayoutAttr::get(context, registers, lanes, grid);
}

/// Adds how far each bit of a lane's or register's number moves in the product,
/// given how far it moves in the instruction. Fails if the directions differ.
static LogicalResult addBits(ProductMap &map, ArrayRef<Position> inInstruction,
                             ArrayRef<Position> inProduct) {
  SmallVector<Digit> bits;
  for (size_t bit = 1; bit < inInstruction.size(); bit *= 2) {
    unsigned dim = inInstruction[bit][0] == 0 ? 1 : 0;
    if (inProduct[bit][1 - dim] != 0)
      return failure();
    bits.push_back({2, inProduct[bit]});
    map.bits[dim][llvm::Log2_64(inInstruction[bit][dim])] = bits.back();
  }
  return success(llvm::equal(getPositions(bits), inProduct));
}

/// Whether the digits of an operand's row add up without a carry, so that any
/// part of the sum can be swizzled by itself.
static bool addsWithoutCarry(const ProductMap &map, LayoutAttr layout) {
  for (unsigned dim : {0, 1}) {
    int64_t used = 0;
    for (const SmallVector<Position> &part :
         {map.origins, getPositions(layout.getWarps())}) {
      int64_t bits = 0;
      for (Position position : part)
        bits |= position[dim] & kSwizzledRowBits;
      if (used & bits)
        return false;
      used |= bits;
    }
    for (const Digit &bit : map.bits[dim]) {
      if (used & bit.step[dim])
        return false;
      used |= bit.step[dim] & kSwizzledRowBits;
    }
  }
  return true;
}

std::optional<ProductMap> ProductMap::get(const MatrixUnit &unit,
                                          LayoutAttr layout) {
  SmallVector<Position> own = getPositions(unit.result.registers);
  SmallVector<Position> registers = layout.getRegisterPositions();
  if (registers.size() % own.size() != 0)
    return std::nullopt;

  ProductMap map;
  map.bits[0].resize(llvm::Log2_64(unit.rows));
  map.bits[1].resize(llvm::Log2_64(unit.columns));
  if (failed(addBits(map, getPositions(unit.result.lanes),
                     getPositions(layout.getLanes()))) ||
      failed(addBits(map, own, ArrayRef(registers).take_front(own.size()))))
    return std::nullopt;

  for (auto [i, position] : llvm::enumerate(registers)) {
    if (i % own.size() == 0)
      map.origins.push_back(position);
    Position origin = map.origins.back(), within = registers[i % own.size()];
    if (position != Position{origin[0] + within[0], origin[1] + within[1]})
      return std::nullopt;
  }
  if (!addsWithoutCarry(map, layout))
    return std::nullopt;
  return map;
}
