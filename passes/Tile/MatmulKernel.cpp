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
// right operand. Where the operands are swapped, every tile in registers is
// transposed, but rows and columns still mean the result's. In a grouped
// product, each group's rows start a new tile.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Decompose/Formulas.h"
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
                Value groups, const Epilogue *epilogue)
      : b(b), tiling(tiling), matmul(tiling.matmul), tile(tile), lhs(lhs),
        lhsScales(lhsScale), siblings(siblings), groups(groups),
        epilogue(epilogue), productColumns(tiling.getProductColumns(tile)),
        stripColumns(tiling.getStripColumns(tile)),
        isSwapped(tiling.swapsOperands(tile)) {}

  void build();

private:
  enum class Side : uint8_t { Lhs, Rhs };
  /// What a strip's product is multiplied by. Null stands for 1.
  using Scales = std::pair<Value, Value>;

  Int countTilesDown();
  SmallVector<Int> countTilesAcross();
  void findTile(Int id, Int tilesDown, ArrayRef<Int> ends);
  void findGroup(Int down);
  void compute();
  void clear();
  void write(Value part, Int first, Value output);
  Value choose(Value Sibling::*operand);
  SmallVector<Value> step(Int k, ValueRange sums);
  Value loadScale(Side side, Int first, int64_t count, Int k);
  Scales combine(Value lhsScale, Value rhsScale);
  SmallVector<Scales> loadStripScales(Int k, Operation *firstProduct);
  Value multiplyAdd(Value product, Scales scales, Value sum);
  void store(Value sum, Int first, Value output);

  VectorType getTileType(int64_t rows, int64_t columns, Type element) {
    return VectorType::get(
        {isSwapped ? columns : rows, isSwapped ? rows : columns}, element);
  }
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
  int64_t productColumns, stripColumns;
  bool isSwapped;
  /// The tile's first row and column.
  Value row, column;
  /// The number of its sibling, and the operands of that.
  Value own, rhs, rhsScales;
  /// The number of its group, and the row at which that ends.
  Value group, groupEnd;
};
} // namespace

Int MatmulBuilder::countTilesDown() {
  Int rows = b.dim(siblings.front().output, 0);
  if (!groups)
    return rows.ceilDiv(tile.rows).to(b.getI32Type());
  auto add = [&](Int, formulas::Span span, ValueRange count) {
    return SmallVector<Value>{(span.end - span.begin).ceilDiv(tile.rows) +
                              count[0]};
  };
  return b.wrap(formulas::forEachGroup(b, groups, rows.to(b.getI32Type()),
                                       Value(b.i32(0)), add)[0]);
}

/// Up to the end of each sibling.
SmallVector<Int> MatmulBuilder::countTilesAcross() {
  SmallVector<Int> ends;
  for (const Sibling &sibling : siblings)
    ends.push_back(
        b.dim(sibling.output, 1).ceilDiv(tile.columns).to(b.getI32Type()) +
        (ends.empty() ? b.i32(0) : ends.back()));
  return ends;
}

/// Of the groups that start at or before the tile, it is in the last.
void MatmulBuilder::findGroup(Int down) {
  auto visit = [&](Int number, formulas::Span span, ValueRange found) {
    Int before = b.wrap(found[0]);
    auto keep = [&](Value own, Value earlier) {
      return b.select(down >= before, own, earlier);
    };
    return SmallVector<Value>{
        before + (span.end - span.begin).ceilDiv(tile.rows),
        keep(number.to(b.getI32Type()), found[1]),
        keep(span.begin + (down - before) * tile.rows, found[2]),
        keep(span.end, found[3])};
  };
  SmallVector<Value> found = formulas::forEachGroup(
      b, groups, b.dim(siblings.front().output, 0).to(b.getI32Type()),
      SmallVector<Value>(4, b.i32(0)), visit);
  for (Value &number : found)
    number = b.wrap(number).to(b.getIndexType());
  std::tie(group, row, groupEnd) = std::tie(found[1], found[2], found[3]);
}

void MatmulBuilder::findTile(Int id, Int tilesDown, ArrayRef<Int> ends) {
  Int bandSize = ends.back() * kBandTiles;
  Int bandStart = id / bandSize * kBandTiles, inBand = id % bandSize;
  Int bandHeight = (tilesDown - bandStart).min(kBandTiles);
  Int down = bandStart + inBand % bandHeight;
  if (groups)
    findGroup(down);
  else
    row = down.to(b.getIndexType()) * tile.rows;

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
  // The scales of the groups lie end to end, and so do their matrices.
  Int scaleRows = b.dim(scales, 0), firstRow = b.index(0);
  if (groups && !isLhs) {
    scaleRows = scaleRows / *matmul.groups;
    firstRow = scaleRows * group;
  }
  Value loaded;
  if (scaling.blockRows == 1) {
    AffineExpr d0 = b.getAffineDimExpr(0), d1 = b.getAffineDimExpr(1);
    bool runsDown = isLhs != isSwapped;
    loaded = vector::TransferReadOp::create(
        b, getTileType(isLhs ? count : 1, isLhs ? 1 : count, element), scales,
        ValueRange{first + firstRow, block}, b.real(element, 1),
        AffineMap::get(2, 0, {runsDown ? d0 : d1, runsDown ? d1 : d0},
                       b.getContext()),
        ArrayRef<bool>{!runsDown, runsDown});
  } else {
    // A strip may lie beyond the last column.
    Int index = scaling.blockRows == kWholeDimension
                    ? b.index(0)
                    : (first / scaling.blockRows).min(scaleRows - 1);
    loaded =
        memref::LoadOp::create(b, scales, ValueRange{index + firstRow, block});
  }
  return b.convertFloat(loaded, b.getF32Type());
}

/// Makes one scale of two, unless that would take a whole tile.
MatmulBuilder::Scales MatmulBuilder::combine(Value lhsScale, Value rhsScale) {
  if (!lhsScale || !rhsScale)
    return {lhsScale ? lhsScale : rhsScale, nullptr};
  if (!isa<VectorType>(rhsScale.getType()))
    return {multiply(lhsScale, rhsScale), nullptr};
  if (!isa<VectorType>(lhsScale.getType()))
    return {multiply(rhsScale, lhsScale), nullptr};
  return {lhsScale, rhsScale};
}

/// Each block that the tile reaches is loaded once. Where tiles do not start
/// with blocks, a strip may lie in either of two.
SmallVector<MatmulBuilder::Scales>
MatmulBuilder::loadStripScales(Int k, Operation *firstProduct) {
  // The product hides the latency of what is loaded before it.
  auto loadEarly = [&](Side side, Value first, int64_t offset, int64_t count) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(firstProduct);
    return loadScale(side, b.wrap(first) + offset, count, k);
  };
  Value lhsScale;
  if (matmul.lhsScaling.changesAlongDepth())
    lhsScale = loadEarly(Side::Lhs, row, 0, tile.rows);
  const Scaling &scaling = matmul.rhsScaling;
  DenseMap<int64_t, Scales> loaded;
  auto loadAt = [&](int64_t offset) {
    auto [entry, isNew] = loaded.try_emplace(offset);
    if (isNew)
      entry->second = combine(
          lhsScale, scaling.changesAlongDepth()
                        ? loadEarly(Side::Rhs, column, offset, stripColumns)
                        : Value());
    return entry->second;
  };

  int64_t block = scaling.blockRows;
  SmallVector<Scales> strips;
  for (int64_t first = 0; first < tile.columns; first += stripColumns) {
    if (!scaling.changesAlongDepth() || block == kWholeDimension) {
      strips.push_back(loadAt(0));
      continue;
    }
    Scales &scales = strips.emplace_back(loadAt(first - first % block));
    if (first % block < std::gcd(tile.columns, block))
      continue;
    Value next = loadAt(first - first % block + block).first;
    scales.first = arith::SelectOp::create(
        b, b.wrap(column) % block < block - first % block,
        broadcast(scales.first, getStripType()),
        broadcast(next, getStripType()));
  }
  return strips;
}

Value MatmulBuilder::multiplyAdd(Value product, Scales scales, Value sum) {
  if (!scales.first)
    return arith::AddFOp::create(b, product, sum);
  product = multiply(product, scales.second);
  return math::FmaOp::create(b, product, broadcast(scales.first, sum.getType()),
                             sum);
}

SmallVector<Value> MatmulBuilder::step(Int k, ValueRange sums) {
  int64_t depth = tiling.getPartDepth(tile), parts = tile.depth / depth;
  int64_t products = tile.columns / productColumns;
  auto copy = [&](Value matrix, Value first, int64_t rows, Int at) {
    Type element = cast<MemRefType>(matrix.getType()).getElementType();
    return CopyOp::create(
        b, PendingType::get(VectorType::get({rows, depth}, element)), matrix,
        first, at);
  };
  Int rhsRow = b.wrap(column);
  if (groups)
    rhsRow = rhsRow + b.wrap(group) * matmul.getColumns();
  SmallVector<Value> copies;
  auto depths = llvm::map_to_vector(
      llvm::seq(parts), [&](int64_t part) { return k + part * depth; });
  for (Int at : depths) {
    copies.push_back(copy(lhs, row, tile.rows, at));
    for (int64_t first = 0; first < tile.columns; first += productColumns) {
      CopyOp weights = copy(rhs, rhsRow + first, productColumns, at);
      weights.setNontemporal(tiling.streamsRhs(tile));
      copies.push_back(weights);
    }
  }
  ValueRange tiles = WaitTilesOp::create(b, copies).getTiles();
  auto multiplyPart = [&](int64_t part, int64_t product, Value sum) -> Value {
    ValueRange own = tiles.drop_front(part * (1 + products));
    return isSwapped ? MmaOp::create(b, own[1], own[0], sum)
                     : MmaOp::create(b, own[0], own[1 + product], sum);
  };

  SmallVector<Value> next(sums);
  if (!matmul.sumsInRegisters()) {
    for (int64_t part : llvm::seq(parts))
      next[0] = multiplyPart(part, 0, next[0]);
    return next;
  }
  SmallVector<SmallVector<Scales>> scales;
  for (int64_t product : llvm::seq(products)) {
    auto terms = llvm::map_to_vector(llvm::seq(parts), [&](int64_t part) {
      return multiplyPart(part, product, /*sum=*/Value());
    });
    if (product == 0)
      for (Int at : depths)
        scales.push_back(loadStripScales(at, terms[0].getDefiningOp()));
    for (auto [term, ofStrip] : llvm::zip_equal(terms, scales)) {
      for (int64_t first = 0; first < productColumns; first += stripColumns) {
        int64_t strip = (product * productColumns + first) / stripColumns;
        next[strip] = multiplyAdd(getColumns(term, first, stripColumns),
                                  ofStrip[strip], next[strip]);
      }
    }
  }
  return next;
}

void MatmulBuilder::write(Value part, Int first, Value output) {
  auto writeTo = [&](Value matrix) {
    vector::TransferWriteOp::create(
        b, part, matrix, ValueRange{row, first},
        AffineMap::getPermutationMap(ArrayRef<unsigned>{isSwapped, !isSwapped},
                                     b.getContext()));
  };
  if (!groups)
    return writeTo(output);
  auto writeWithinGroup = [&] {
    OpFoldResult columns = b.getIndexAttr(matmul.getColumns());
    writeTo(memref::ReinterpretCastOp::create(
        b,
        MemRefType::get({ShapedType::kDynamic, matmul.getColumns()},
                        matmul.result.getElementType()),
        output, b.getIndexAttr(0), ArrayRef<OpFoldResult>{groupEnd, columns},
        ArrayRef<OpFoldResult>{columns, b.getIndexAttr(1)}));
  };
  if (tiling.isPortable() || isSwapped)
    return writeWithinGroup();
  // The tensor memory accelerator stops only at the matrix's own end.
  Int rows = b.wrap(groupEnd) - row;
  b.when(rows >= tile.rows, [&] { writeTo(output); });
  b.when(rows < tile.rows, writeWithinGroup);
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
  if (epilogue && !tiling.isPortable() && !isSwapped)
    columns = std::gcd(columns, kEpilogueColumns);
  for (int64_t offset = 0; offset < stripColumns; offset += columns) {
    Value part = getColumns(sum, offset, columns);
    Int start = first + offset;
    if (isConstant(matmul.rhsScaling))
      part = multiply(part, loadScale(Side::Rhs, start, columns, b.index(0)));
    part = b.convertFloat(part, matmul.result.getElementType());
    if (epilogue)
      part = epilogue->apply(part, b.wrap(row), start, isSwapped);
    write(part, start, output);
  }
}

void MatmulBuilder::clear() {
  Value zeros = b.real(getStripType().clone(matmul.result.getElementType()), 0);
  b.loop(b.wrap(column), b.wrap(column) + tile.columns, b.index(stripColumns),
         [&](Int first) { write(zeros, first, siblings.front().output); });
}

void MatmulBuilder::compute() {
  SmallVector<Value> zeros(tile.columns / stripColumns,
                           b.real(getStripType(), 0));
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

void MatmulBuilder::build() {
  // Dividing in 32 bits is far cheaper, and there are fewer than 2^31 tiles.
  Type i32 = b.getI32Type();
  Int id = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(i32);
  Int tilesDown = countTilesDown();
  SmallVector<Int> ends = countTilesAcross();
  if (!groups) {
    findTile(id, tilesDown, ends);
    return compute();
  }
  // The launch has workgroups for the most tiles that any sizes could make.
  b.when(id < tilesDown * ends.back(), [&] {
    findTile(id, tilesDown, ends);
    b.when(b.wrap(group) < *matmul.groups, [&] { compute(); });
    b.when(b.wrap(group) >= *matmul.groups, [&] { clear(); });
  });
}

SmallVector<Value> tile::getKernelInputs(ArrayRef<ScaledMatmulOp> ops) {
  ScaledMatmulOp first = ops.front();
  SmallVector<Value> inputs = {first.getLhs(), first.getLhsScale()};
  for (ScaledMatmulOp op : ops)
    inputs.append({op.getRhs(), op.getRhsScale()});
  inputs.push_back(first.getGroups());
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
    if (!array)
      return nullptr;
    MemRefType type = getContiguousType(array.getType());
    if (type.getRank() == 3)
      type = memref::CollapseShapeOp::computeCollapsedType(type, {{0, 1}, {2}});
    return body->addArgument(type, b.getLoc());
  };
  ScaledMatmulOp first = ops.front();
  Value lhs = add(first.getLhs()), lhsScale = add(first.getLhsScale());
  SmallVector<Sibling> siblings;
  for (ScaledMatmulOp op : ops)
    siblings.push_back({add(op.getRhs()), add(op.getRhsScale()), nullptr});
  Value groups = add(first.getGroups());
  if (groups)
    kernel->setAttr(kGroupedAttr, b.getUnitAttr());
  for (auto [sibling, op] : llvm::zip_equal(siblings, ops))
    sibling.output = add(ScaledMatmulOp(op).getOutput());
  if (epilogue)
    siblings.front().output.setType(
        MemRefType(tiling.matmul.result).clone(epilogue->elementType));
  MatmulBuilder(b, tiling, tile, lhs, lhsScale, siblings, groups, epilogue)
      .build();
  return kernel;
}
