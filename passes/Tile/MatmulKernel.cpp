//===- MatmulKernel.cpp - The matmul, in its natural order ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//   sum = 0
//   for each step along K:
//     a, b = wait(copy(lhs), copy(rhs))
//     sum += mma(a, b) * (lhs scale * rhs scale)
//   result = epilogue(sum)
//
// The sum is kept in strips of columns, so that the right operand has one scale
// in each strip. The results of siblings lie side by side, and a tile picks its
// right operand.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Tile/Matmul.h"
#include "Tile/PassDetail.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Workgroups go down this many tiles before they move right, so that those
/// that run together share their operands in the L2 cache.
static constexpr int64_t kBandTiles = 16;

/// On Hopper, a lane holds whole rows of a tile, and has registers for what an
/// epilogue makes of this many columns.
static constexpr int64_t kEpilogueColumns = 64;

namespace {
/// What differs between siblings.
struct Sibling {
  Value rhs, rhsScale, output;
};

class MatmulBuilder {
public:
  MatmulBuilder(KernelBuilder &b, const Tiling &tiling, const MatmulTile &tile,
                Value lhs, Value lhsScale, ArrayRef<Sibling> siblings,
                const Epilogue *epilogue)
      : b(b), tiling(tiling), matmul(tiling.matmul), tile(tile), lhs(lhs),
        lhsScales(lhsScale), siblings(siblings), epilogue(epilogue),
        productColumns(tiling.getProductColumns(tile)),
        stripColumns(tiling.getStripColumns(tile)) {}

  void build();

private:
  enum class Side : uint8_t { Lhs, Rhs };

  void findTile();
  Value choose(Value Sibling::*operand);
  SmallVector<Value> step(Int k, ValueRange sums);
  Value loadScale(Side side, Int first, int64_t count, Int k);
  Value multiplyAdd(Value product, Value lhsScale, Value rhsScale, Value sum);
  void store(Value sum, Int first, Value output);

  VectorType f32Tile(int64_t rows, int64_t columns) {
    return VectorType::get({rows, columns}, b.getF32Type());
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
  const Epilogue *epilogue;
  int64_t productColumns, stripColumns;
  /// The tile's first row and column.
  Value row, column;
  /// The number of its sibling, and the operands of that.
  Value own, rhs, rhsScales;
};
} // namespace

void MatmulBuilder::findTile() {
  // Dividing in 32 bits is far cheaper, and there are fewer than 2^31 tiles.
  Type i32 = b.getI32Type();
  Int id = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(i32);
  Int tilesDown = b.dim(siblings.front().output, 0).ceilDiv(tile.rows).to(i32);
  SmallVector<Int> ends;
  for (const Sibling &sibling : siblings)
    ends.push_back(b.dim(sibling.output, 1).ceilDiv(tile.columns).to(i32) +
                   (ends.empty() ? b.i32(0) : ends.back()));
  Int bandSize = ends.back() * kBandTiles;
  Int bandStart = id / bandSize * kBandTiles, inBand = id % bandSize;
  Int bandHeight = (tilesDown - bandStart).min(kBandTiles);
  row = (bandStart + inBand % bandHeight).to(b.getIndexType()) * tile.rows;

  Int across = inBand / bandHeight;
  Value first = own = b.i32(0);
  for (auto [number, end] : llvm::enumerate(llvm::drop_end(ends))) {
    own = b.select(across < end, own, b.i32(static_cast<int64_t>(number) + 1));
    first = b.select(across < end, first, end);
  }
  column = (across - first).to(b.getIndexType()) * tile.columns;
  rhs = choose(&Sibling::rhs);
  rhsScales = choose(&Sibling::rhsScale);
}

Value MatmulBuilder::choose(Value Sibling::*operand) {
  Value chosen = siblings.front().*operand;
  if (!chosen || siblings.size() == 1)
    return chosen;
  auto type = cast<MemRefType>(chosen.getType());
  auto forgetRows = [&](Value matrix) -> Value {
    return memref::CastOp::create(
        b,
        MemRefType::get({ShapedType::kDynamic, type.getDimSize(1)},
                        type.getElementType()),
        matrix);
  };
  chosen = forgetRows(chosen);
  for (size_t i = 1; i < siblings.size(); ++i) {
    Value isOwn = b.wrap(own).equals(i);
    chosen = arith::SelectOp::create(b, isOwn, forgetRows(siblings[i].*operand),
                                     chosen);
  }
  return chosen;
}

/// The scales at depth `k` of `count` rows of one operand: a scalar if they
/// share it, else a column of the tile for the left side and a row for the
/// right.
Value MatmulBuilder::loadScale(Side side, Int first, int64_t count, Int k) {
  bool isLhs = side == Side::Lhs;
  const Scaling &scaling = isLhs ? matmul.lhsScaling : matmul.rhsScaling;
  Value scales = isLhs ? lhsScales : rhsScales;
  Type element = cast<MemRefType>(scales.getType()).getElementType();
  Value block =
      scaling.changesAlongDepth() ? k / scaling.blockDepth : b.index(0);
  Value loaded;
  if (scaling.blockRows == 1) {
    AffineExpr d0 = b.getAffineDimExpr(0), d1 = b.getAffineDimExpr(1);
    auto type =
        VectorType::get({isLhs ? count : 1, isLhs ? 1 : count}, element);
    loaded = vector::TransferReadOp::create(
        b, type, scales, ValueRange{first, block}, b.real(element, 1),
        AffineMap::get(2, 0, {isLhs ? d0 : d1, isLhs ? d1 : d0},
                       b.getContext()),
        ArrayRef<bool>{!isLhs, isLhs});
  } else {
    // A strip may lie beyond the last column.
    Value index = scaling.blockRows == kWholeDimension
                      ? b.index(0)
                      : (first / scaling.blockRows).min(b.dim(scales, 0) - 1);
    loaded = memref::LoadOp::create(b, scales, ValueRange{index, block});
  }
  return b.convertFloat(loaded, b.getF32Type());
}

/// `sum + product * lhsScale * rhsScale`, where a null scale is 1.
Value MatmulBuilder::multiplyAdd(Value product, Value lhsScale, Value rhsScale,
                                 Value sum) {
  Value scale = lhsScale ? lhsScale : rhsScale;
  if (!scale)
    return arith::AddFOp::create(b, product, sum);
  if (lhsScale && rhsScale) {
    if (!isa<VectorType>(rhsScale.getType()))
      scale = multiply(lhsScale, rhsScale);
    else if (!isa<VectorType>(lhsScale.getType()))
      scale = multiply(rhsScale, lhsScale);
    else
      product = multiply(product, rhsScale);
  }
  return math::FmaOp::create(b, product, broadcast(scale, sum.getType()), sum);
}

SmallVector<Value> MatmulBuilder::step(Int k, ValueRange sums) {
  auto copy = [&](Value matrix, Value first, int64_t rows) -> Value {
    Type element = cast<MemRefType>(matrix.getType()).getElementType();
    return CopyOp::create(
        b, PendingType::get(VectorType::get({rows, tile.depth}, element)),
        matrix, first, k);
  };
  SmallVector<Value> copies = {copy(lhs, row, tile.rows)};
  for (int64_t first = 0; first < tile.columns; first += productColumns)
    copies.push_back(copy(rhs, b.wrap(column) + first, productColumns));
  ValueRange tiles = WaitTilesOp::create(b, copies).getTiles();
  if (!matmul.sumsInRegisters())
    return {MmaOp::create(b, tiles[0], tiles[1], sums[0])};

  Value lhsScale, product;
  if (matmul.lhsScaling.changesAlongDepth())
    lhsScale = loadScale(Side::Lhs, b.wrap(row), tile.rows, k);
  SmallVector<Value> next;
  for (int64_t first = 0; first < tile.columns; first += stripColumns) {
    Value rhsScale;
    if (matmul.rhsScaling.changesAlongDepth())
      rhsScale = loadScale(Side::Rhs, b.wrap(column) + first, stripColumns, k);
    if (first % productColumns == 0)
      product = MmaOp::create(b, tiles[0], tiles[1 + first / productColumns],
                              /*accumulator=*/Value());
    Value strip = getColumns(product, first % productColumns, stripColumns);
    next.push_back(multiplyAdd(strip, lhsScale, rhsScale, sums[next.size()]));
  }
  return next;
}

/// Applies the scales that hold for all of K, and writes one strip.
void MatmulBuilder::store(Value sum, Int first, Value output) {
  auto isConstant = [](const Scaling &scaling) {
    return scaling.present && !scaling.changesAlongDepth();
  };
  if (isConstant(matmul.lhsScaling))
    sum =
        multiply(sum, loadScale(Side::Lhs, b.wrap(row), tile.rows, b.index(0)));

  int64_t columns = stripColumns;
  if (matmul.rhsScaling.blockRows > 1)
    columns = std::gcd(columns, matmul.rhsScaling.blockRows);
  if (epilogue && !tiling.isPortable())
    columns = std::gcd(columns, kEpilogueColumns);
  for (int64_t offset = 0; offset < stripColumns; offset += columns) {
    Value part = getColumns(sum, offset, columns);
    Int start = first + offset;
    if (isConstant(matmul.rhsScaling))
      part = multiply(part, loadScale(Side::Rhs, start, columns, b.index(0)));
    part = b.convertFloat(part, matmul.result.getElementType());
    if (epilogue)
      part = epilogue->apply(part, b.wrap(row), start);
    vector::TransferWriteOp::create(b, part, output, ValueRange{row, start});
  }
}

void MatmulBuilder::build() {
  findTile();
  SmallVector<Value> zeros(tile.columns / stripColumns,
                           b.real(f32Tile(tile.rows, stripColumns), 0));
  SmallVector<Value> sums =
      b.loop(b.index(0), b.dim(rhs, 1), b.index(tile.depth), zeros,
             [&](Int k, ValueRange sums) { return step(k, sums); });
  for (auto [number, sibling] : llvm::enumerate(siblings)) {
    auto storeAll = [&] {
      for (auto [strip, sum] : llvm::enumerate(sums))
        store(sum, b.wrap(column) + strip * stripColumns, sibling.output);
    };
    siblings.size() == 1 ? storeAll()
                         : b.when(b.wrap(own).equals(number), storeAll);
  }
}

SmallVector<Value> tile::getKernelInputs(ArrayRef<ScaledMatmulOp> ops) {
  ScaledMatmulOp first = ops.front();
  SmallVector<Value> inputs = {first.getLhs(), first.getLhsScale()};
  for (ScaledMatmulOp op : ops)
    inputs.append({op.getRhs(), op.getRhsScale()});
  llvm::erase(inputs, Value());
  return inputs;
}

KernelOp tile::buildMatmulKernel(KernelBuilder &b, ArrayRef<ScaledMatmulOp> ops,
                                 const Tiling &tiling, const MatmulTile &tile,
                                 const Epilogue *epilogue) {
  LayoutAttr layout = tiling.getLayout(tile);
  StringRef name = epilogue         ? "fused_matmul"
                   : ops.size() > 1 ? "matmuls"
                                    : "matmul";
  auto kernel =
      KernelOp::create(b, name, ops.size(), getNumValues(layout.getWarps()),
                       b.getArrayAttr(layout), tiling.isPortable());
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&kernel.getRegion());
  auto add = [&](Value array) -> Value {
    return array ? body->addArgument(getContiguousType(array.getType()),
                                     b.getLoc())
                 : Value();
  };
  ScaledMatmulOp first = ops.front();
  Value lhs = add(first.getLhs()), lhsScale = add(first.getLhsScale());
  SmallVector<Sibling> siblings;
  for (ScaledMatmulOp op : ops)
    siblings.push_back({add(op.getRhs()), add(op.getRhsScale()), nullptr});
  for (auto [sibling, op] : llvm::zip_equal(siblings, ops))
    sibling.output = add(ScaledMatmulOp(op).getOutput());
  if (epilogue)
    siblings.front().output.setType(
        MemRefType(tiling.matmul.result).clone(epilogue->elementType));
  MatmulBuilder(b, tiling, tile, lhs, lhsScale, siblings, epilogue).build();
  return kernel;
}
