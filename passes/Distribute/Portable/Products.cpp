//===- Products.cpp - Products from the warps' registers ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A sum is the same in any order, so an instruction need not get its depth in
// the order of the tile's columns, as long as both operands agree. Each lane
// takes its share of a row in whichever way is read 16 bytes at a time.
//
//===----------------------------------------------------------------------===//

#include "Distribute/Placement.h"
#include "Distribute/Portable/Operands.h"
#include "Distribute/Portable/PortableLanes.h"
#include "Tile/WarpProducts.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <map>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// `ldmatrix` loads up to four matrices of eight rows of 16 bytes.
static constexpr int64_t kLoadedMatrices = 4;
static constexpr int64_t kLoadedRows = 8;

/// Reads one operand of a product as the instructions ask for its parts.
class PortableLanes::OperandReader {
public:
  /// `dim` is the product's dimension that the operand's rows run along.
  OperandReader(PortableLanes &lanes, MmaOp mma, unsigned dim,
                const ProductMap &map, const MatrixInstruction &instruction);

  /// The operand of the instructions at `origin`, in their `step`-th turn along
  /// the depth.
  const MatrixOperand &get(Position origin, int64_t step);

private:
  /// The words of this lane's share of one row, as far as they are loaded.
  using Share = SmallVector<Value>;

  Int locateLane(MmaOp mma, ArrayRef<Digit> bits);
  Value getAddress(int64_t row, int64_t columnBytes);
  void loadMatrices(int64_t firstRow, MutableArrayRef<Share> shares);
  void loadRuns(int64_t firstRow, MutableArrayRef<Share> shares);

  PortableLanes &lanes;
  KernelBuilder &b;
  unsigned dim;
  const MatrixInstruction &instruction;
  Fragment fragment;
  VectorType tile;
  Int tileOffset;
  /// For each of an instruction's rows, how far it lies from the first.
  SmallVector<Position> spread;
  /// The rows of the instruction that lane 0 has a share of.
  SmallVector<int64_t> rows;
  int64_t shareWords;
  bool usesLdmatrix;
  /// Where in the tile this lane reads for the first instruction.
  Value laneOffset;
  std::map<int64_t, SmallVector<Share>> sharesByRow;
  std::map<std::pair<int64_t, int64_t>, MatrixOperand> operands;
};

PortableLanes::OperandReader::OperandReader(
    PortableLanes &lanes, MmaOp mma, unsigned dim, const ProductMap &map,
    const MatrixInstruction &instruction)
    : lanes(lanes), b(lanes.b), dim(dim), instruction(instruction),
      fragment(dim == 0 ? instruction.lhs : instruction.rhs),
      tile(cast<SharedType>(mma.getOperand(dim).getType()).getTile()),
      tileOffset(b.wrap(lanes.mapping.lookup(mma.getOperand(dim)))),
      spread(getPositions(map.bits[dim])) {
  for (Position word : getPositions(fragment.registers))
    if (word[1] == 0)
      rows.push_back(word[0]);
  int64_t lanesInRow = llvm::count_if(
      getPositions(fragment.lanes), [](Position lane) { return lane[0] == 0; });
  shareWords = getRowBytes(tile) / kWordBytes / lanesInRow;
  // It shares a row out by bytes, which agrees only for elements of one size.
  usesLdmatrix = lanes.workgroup.target.matrixUnit->family ==
                     MatrixUnit::Family::MmaSync &&
                 getElementBytes(mma.getLhs().getType().getTile()) ==
                     getElementBytes(mma.getRhs().getType().getTile());
  laneOffset = locateLane(mma, map.bits[dim]);
}

Int PortableLanes::OperandReader::locateLane(MmaOp mma, ArrayRef<Digit> bits) {
  // Digits that give the instruction's row, and the first byte in the tile's.
  SmallVector<Digit> digits;
  if (usesLdmatrix) {
    int64_t height = std::ssize(rows);
    int64_t width = std::min(kLoadedMatrices / height, shareWords);
    digits = {{kLoadedRows * height, {1, 0}}, {width, {0, kWidestAccess}}};
  } else {
    digits.assign(fragment.lanes.begin(), fragment.lanes.end());
    for (Digit &digit : digits)
      if (digit.step[1] != 0)
        digit.step[1] = shareWords * kWordBytes;
  }
  auto [row, byte] = lanes.getPosition(digits, b.wrap(lanes.workgroup.lane));
  LayoutAttr layout = getLayout(mma, mma.getType());
  return lanes.getOffsetInTile(
      tile,
      lanes.getPosition(bits, row)[dim] +
          lanes.getPosition(layout.getWarps(), lanes.warp)[dim],
      byte);
}

/// Swizzling the constant part by itself leaves a few offsets for each lane to
/// keep, and the rest as immediates.
Value PortableLanes::OperandReader::getAddress(int64_t row,
                                               int64_t columnBytes) {
  Int own = b.wrap(laneOffset) ^ (columnBytes ^ getSwizzle(tile, row));
  return advance(b, advance(b, lanes.sharedAt(tileOffset), own),
                 b.i32(row * getRowBytes(tile)));
}

/// A lane gets one word of each 16 bytes of its rows.
void PortableLanes::OperandReader::loadMatrices(int64_t firstRow,
                                                MutableArrayRef<Share> shares) {
  int64_t height = std::ssize(shares);
  int64_t count = std::min(kLoadedMatrices, height * shareWords);
  Value address = getAddress(firstRow, std::ssize(shares[0]) * kWidestAccess);
  Value matrices = NVVM::LdMatrixOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(
          b.getContext(), SmallVector<Type>(count, b.getI32Type())),
      address, count, NVVM::MMALayout::row,
      b.getAttr<NVVM::LdStMatrixShapeAttr>(kLoadedRows, kLoadedRows),
      NVVM::LdStMatrixEltType::B16);
  for (int64_t i = 0; i < count; ++i)
    shares[i % height].push_back(LLVM::ExtractValueOp::create(b, matrices, i));
}

/// A lane gets one run of each of its rows.
void PortableLanes::OperandReader::loadRuns(int64_t firstRow,
                                            MutableArrayRef<Share> shares) {
  auto type = VectorType::get(std::min(shareWords, kWidestAccess / kWordBytes),
                              b.getI32Type());
  for (auto [row, share] : llvm::zip_equal(rows, shares)) {
    Value address =
        getAddress(firstRow + spread[row][dim], std::ssize(share) * kWordBytes);
    llvm::append_range(
        share, vector::ToElementsOp::create(b, lanes.loadShared(type, address))
                   .getResults());
  }
}

const MatrixOperand &PortableLanes::OperandReader::get(Position origin,
                                                       int64_t step) {
  MatrixOperand &operand = operands[{origin[dim], step}];
  if (operand.elements)
    return operand;

  int64_t words = shareWords * instruction.depth / tile.getDimSize(1);
  SmallVector<Share> &shares = sharesByRow[origin[dim]];
  shares.resize(rows.size());
  while (std::ssize(shares[0]) < (step + 1) * words) {
    if (usesLdmatrix)
      loadMatrices(origin[dim], shares);
    else
      loadRuns(origin[dim], shares);
  }

  DenseMap<int64_t, SmallVector<Value>> converted;
  for (auto [row, share] : llvm::zip_equal(rows, shares)) {
    MatrixOperand part = convertOperand(
        b, lanes.workgroup.target,
        {tile.getElementType(),
         llvm::to_vector(ArrayRef(share).slice(step * words, words))},
        instruction.elements);
    operand.elements = part.elements;
    converted[row].assign(part.words.rbegin(), part.words.rend());
  }
  for (Position word : getPositions(fragment.registers))
    operand.words.push_back(converted[word[0]].pop_back_val());
  return operand;
}

void PortableLanes::distributeMma(MmaOp mma) {
  const MatrixUnit &unit = *workgroup.target.matrixUnit;
  VectorType lhs = mma.getLhs().getType().getTile();
  VectorType rhs = mma.getRhs().getType().getTile();
  const MatrixInstruction &instruction = *chooseInstruction(
      unit, lhs.getElementType(), rhs.getElementType(), lhs.getDimSize(1));
  ProductMap map = *ProductMap::get(unit, getLayout(mma, mma.getType()));

  auto type = cast<VectorType>(getLaneType(mma, mma.getType()));
  bool isInteger = instruction.elements == Elements::I8;
  int64_t factor =
      getConversionFactor(lhs.getElementType(), instruction.elements) *
      getConversionFactor(rhs.getElementType(), instruction.elements);
  bool accumulates = mma.getAccumulator() && !isInteger && factor == 1;
  SmallVector<Value> sums(type.getNumElements(),
                          isInteger ? b.i32(0) : b.real(b.getF32Type(), 0));
  if (accumulates)
    sums = getRegisters(mma, mma.getAccumulator());

  OperandReader left(*this, mma, 0, map, instruction);
  OperandReader right(*this, mma, 1, map, instruction);
  size_t size = getNumValues(unit.result.registers);
  for (int64_t step = 0; step < lhs.getDimSize(1) / instruction.depth; ++step) {
    for (auto [i, origin] : llvm::enumerate(map.origins)) {
      const MatrixOperand &first = left.get(origin, step);
      const MatrixOperand &second = right.get(origin, step);
      MutableArrayRef<Value> own = MutableArrayRef(sums).slice(i * size, size);
      llvm::copy(vendor->multiply(instruction, first, second, own),
                 own.begin());
    }
    issueCopies();
  }

  Value result =
      vector::FromElementsOp::create(b, type.clone(sums[0].getType()), sums);
  if (isInteger)
    result = arith::SIToFPOp::create(b, type, result);
  if (factor != 1)
    result = arith::MulFOp::create(b, result,
                                   b.real(type, static_cast<double>(factor)));
  if (mma.getAccumulator() && !accumulates)
    result =
        arith::AddFOp::create(b, result, lookup(mma, mma.getAccumulator()));
  mapping.map(mma.getResult(), result);
}
