//===- OperandReader.h - The operands of a warp's instructions ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDREADER_H
#define SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDREADER_H

#include "Distribute/Portable/SharedReader.h"
#include "Tile/WarpProducts.h"

namespace mlir::sluice::tile {

/// How a warp computes its share of a product.
///
/// A sum is the same in any order, so an instruction need not get its depth in
/// the order of the tile's columns, as long as both operands agree. Each lane
/// takes what it holds already, or else what is read fastest.
struct ProductPlan {
  ProductPlan(MmaOp mma, const MatrixUnit &unit);

  int64_t getSteps() const { return depth / instruction.depth; }
  /// The depths that lane 0 gives the instructions of one step.
  ArrayRef<int64_t> getDepths(int64_t step) const;

  const MatrixInstruction &instruction;
  LayoutAttr layout;
  ProductMap map;
  int64_t depth;
  SmallVector<int64_t> depths;
  /// How far each bit of a lane's number moves along the depth.
  SmallVector<int64_t> laneSteps;
};

/// Reads one operand of a product as the instructions ask for its parts.
/// Positions here are a row of the operand and a depth.
class OperandReader {
public:
  /// `dim` is the product's dimension that the operand's rows run along.
  /// `mapping` has what this lane holds of the op's operands.
  OperandReader(const ReadingLane &lane, MmaOp mma, const IRMapping &mapping,
                const ProductPlan &plan, unsigned dim, bool suitsWgmma);

  /// The operand of the instructions at `origin`, in their `step`-th turn along
  /// the depth.
  const MatrixOperand &get(Position origin, int64_t step);

private:
  /// The row and the byte in shared memory.
  Position locate(Position position) const;
  /// One row's elements, as the instruction takes them.
  MatrixOperand readRow(int64_t row, int64_t step);
  SmallVector<Value> scale(ValueRange words, ArrayRef<Position> positions);
  Value getScale(Position position);
  /// Words that keep the elements of a step that lie within the op's `depths`.
  ArrayRef<Value> getMasks(int64_t step, Type elements);
  /// The position of this lane's first element.
  std::array<Int, 2> getOrigin();

  ReadingLane lane;
  KernelBuilder &b;
  MmaOp mma;
  const IRMapping &mapping;
  const ProductPlan &plan;
  unsigned dim;
  bool suitsWgmma;
  VectorType tile;
  Fragment fragment;
  /// For each of an instruction's rows that lane 0 has a share of, how far it
  /// lies from the first.
  std::map<int64_t, int64_t> rows;
  SmallVector<Digit> lanes, warps;
  /// One of these two has the elements.
  std::optional<SharedReader> shared;
  std::map<Position, Value> registers;

  std::map<Position, MatrixOperand> operands;
  std::map<Position, Value> scales;
  std::map<int64_t, SmallVector<Value>> masks;
  std::optional<std::array<Int, 2>> origin;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_DISTRIBUTE_PORTABLE_OPERANDREADER_H
