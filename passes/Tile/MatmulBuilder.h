//===- MatmulBuilder.h - Builds the body of a matmul's kernel -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_MATMULBUILDER_H
#define SLUICE_PASSES_TILE_MATMULBUILDER_H

#include "Tile/Matmul.h"
#include "Tile/PassDetail.h"

namespace mlir::sluice::tile {

class MatmulBuilder {
public:
  /// What differs between siblings.
  struct Sibling {
    Value rhs, rhsScale, output;
  };

  MatmulBuilder(KernelBuilder &b, const Tiling &tiling, const MatmulTile &tile,
                Value lhs, Value lhsScale, ArrayRef<Sibling> siblings,
                Value groups, const Epilogue *epilogue, MatmulStage stage,
                Value shares)
      : b(b), tiling(tiling), matmul(tiling.matmul), tile(tile), lhs(lhs),
        lhsScales(lhsScale), siblings(siblings), groups(groups),
        epilogue(epilogue), stage(stage), shares(shares),
        productColumns(tiling.getProductColumns(tile)),
        stripColumns(tiling.getStripColumns(tile)),
        isSwapped(tiling.swapsOperands(tile)) {}

  void build();

private:
  enum class Side : uint8_t { Lhs, Rhs };
  /// What a strip's product is multiplied by. Null stands for 1.
  using Scales = std::pair<Value, Value>;

  // Which tile a workgroup has: MatmulGrid.cpp.
  Int countClustersDown();
  SmallVector<Int> countClustersAcross();
  void findTile(Int id, Int member, Int clustersDown, ArrayRef<Int> ends);
  void findGroup(Int down);
  Value choose(Value Sibling::*operand);

  // Its scales: MatmulScales.cpp.
  Value loadScale(Side side, Int first, int64_t count, Int k);
  Scales combine(Value lhsScale, Value rhsScale);
  SmallVector<Scales> loadStripScales(Int k, Operation *firstProduct);
  Value multiplyAdd(Value product, Scales scales, Value sum);

  // Its sums and stores: MatmulKernel.cpp.
  void compute();
  SmallVector<Value> multiplyTiles();
  /// `k` counts from the start of the share.
  SmallVector<Value> step(Int k, ValueRange sums);
  Value widen(Value weights);
  /// Where a strip of a share's sum is kept. `number` counts those of all
  /// tiles.
  SmallVector<Value> locateShare(Int number, Int::Operand strip);
  void addShares(Value output);
  void store(Value sum, Int first, Value output);
  void write(Value part, Int first, Value output);
  void clear();

  VectorType getTileType(int64_t rows, int64_t columns, Type element) {
    return VectorType::get(
        {isSwapped ? columns : rows, isSwapped ? rows : columns}, element);
  }
  int64_t getShareDepth() const {
    return tile.splits == 1 ? 0 : matmul.getDepth() / tile.splits;
  }
  int64_t countStrips() const { return tile.columns / stripColumns; }
  VectorType getStripType() {
    return getTileType(tile.rows, stripColumns, b.getF32Type());
  }
  Value broadcast(Value value, Type type) {
    return value.getType() == type
               ? value
               : vector::BroadcastOp::create(b, type, value);
  }
  Value multiply(Value value, Value scale) {
    if (!scale)
      return value;
    return arith::MulFOp::create(b, value, broadcast(scale, value.getType()));
  }
  Value getColumns(Value value, int64_t first, int64_t count) {
    if (isSwapped)
      return value;
    return b.createOrFold<vector::ExtractStridedSliceOp>(
        value, ArrayRef<int64_t>{0, first}, ArrayRef<int64_t>{tile.rows, count},
        ArrayRef<int64_t>{1, 1});
  }

  KernelBuilder &b;
  const Tiling &tiling;
  const Matmul &matmul;
  MatmulTile tile;
  Value lhs, lhsScales;
  ArrayRef<Sibling> siblings;
  Value groups;
  const Epilogue *epilogue;
  MatmulStage stage;
  Value shares;
  int64_t productColumns, stripColumns;
  bool isSwapped;
  /// The tile's first row and column.
  Value row, column;
  /// The number of its sibling, and the operands of that.
  Value own, rhs, rhsScales;
  /// The number of its group, and the row at which that ends.
  Value group, groupEnd;
  /// The number of its share of K.
  Value share;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_MATMULBUILDER_H
