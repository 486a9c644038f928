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
// product, each group's rows start a new tile. Where K is split, one kernel
// stores the sum of each tile and share, and a second adds those in their
// order.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Tile/MatmulBuilder.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// On Hopper, a lane holds whole rows of a tile, and has registers for what an
/// epilogue makes of this many columns.
static constexpr int64_t kEpilogueColumns = 64;
/// With so few rows, it has them for the operands of that during the products.
static constexpr int64_t kFewRows = 16;

Value MatmulBuilder::widen(Value weights) {
  VectorType narrow = cast<SharedType>(weights.getType()).getTile();
  VectorType wide = narrow.clone(matmul.lhs.getElementType());
  Value elements = ReadOp::create(b, narrow, weights);
  if (narrow.getElementType().isInteger())
    return arith::SIToFPOp::create(b, wide, elements);
  return arith::ExtFOp::create(b, wide, elements);
}

SmallVector<Value> MatmulBuilder::step(Int k, ValueRange sums) {
  int64_t depth = tiling.getPartDepth(tile), parts = tile.depth / depth;
  int64_t products = tile.columns / productColumns;
  auto copy = [&](Value matrix, Value first, int64_t rows, Int at) {
    Type element = cast<MemRefType>(matrix.getType()).getElementType();
    return CopyOp::create(
        b, PendingType::get(VectorType::get({rows, depth}, element)), matrix,
        first, at + b.wrap(share) * getShareDepth());
  };
  Int rhsRow = b.wrap(column);
  if (groups)
    rhsRow = rhsRow + b.wrap(group) * matmul.getColumns();
  SmallVector<Value> copies;
  auto depths = llvm::map_to_vector(
      llvm::seq(parts), [&](int64_t part) { return k + part * depth; });
  for (Int at : depths) {
    CopyOp activations = copy(lhs, row, tile.rows, at);
    activations.setMulticast(tile.across > 1);
    copies.push_back(activations);
    for (int64_t first = 0; first < tile.columns; first += productColumns) {
      CopyOp weights = copy(rhs, rhsRow + first, productColumns, at);
      weights.setNontemporal(tiling.streamsRhs(tile));
      weights.setMulticast(tile.down > 1);
      copies.push_back(weights);
    }
  }
  SmallVector<Value> tiles(WaitTilesOp::create(b, copies).getTiles());
  if (tiling.widensRhs())
    for (int64_t part : llvm::seq(parts))
      tiles[2 * part + 1] = widen(tiles[2 * part + 1]);
  auto multiplyPart = [&](int64_t part, int64_t product, Value sum) -> Value {
    ArrayRef<Value> own = ArrayRef(tiles).drop_front(part * (1 + products));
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
  Int end = b.wrap(row) + tile.rows;
  b.when(b.wrap(groupEnd) >= end, [&] { writeTo(output); });
  b.when(b.wrap(groupEnd) < end, writeWithinGroup);
}

/// Applies the scales that hold for all of K, and writes a strip or part of
/// one.
void MatmulBuilder::store(Value sum, Int first, Value output) {
  auto isConstant = [](const Scaling &scaling) {
    return scaling.present && !scaling.changesAlongDepth();
  };
  if (isConstant(matmul.lhsScaling))
    sum =
        multiply(sum, loadScale(Side::Lhs, b.wrap(row), tile.rows, b.index(0)));

  int64_t width = cast<VectorType>(sum.getType()).getDimSize(isSwapped ? 0 : 1);
  int64_t columns = width;
  if (matmul.rhsScaling.blockRows > 1)
    columns = std::gcd(columns, matmul.rhsScaling.blockRows);
  if (epilogue && !tiling.isPortable() && !isSwapped)
    columns = std::gcd(columns, kEpilogueColumns);
  for (int64_t offset = 0; offset < width; offset += columns) {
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

SmallVector<Value> MatmulBuilder::multiplyTiles() {
  SmallVector<Value> zeros(countStrips(), b.real(getStripType(), 0));
  return b.loop(b.index(0), b.dim(rhs, 1) / tile.splits, b.index(tile.depth),
                zeros, [&](Int k, ValueRange sums) { return step(k, sums); });
}

SmallVector<Value> MatmulBuilder::locateShare(Int number, Int::Operand strip) {
  return {(number * countStrips() + strip) * getStripType().getDimSize(0),
          b.index(0)};
}

void MatmulBuilder::addShares(Value output) {
  int64_t columns = tiling.getAddedColumns(tile);
  VectorType type = getTileType(tile.rows, columns, b.getF32Type());
  // A cluster's workgroups are neighbours, and its shares follow each other.
  int64_t size = tile.getClusterSize();
  Int id = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x));
  Int first = id / size * (size * tile.splits) + id % size;
  b.loop(b.index(0), b.index(tile.columns), b.index(columns), [&](Int offset) {
    Value sum;
    for (int64_t number : llvm::seq(tile.splits)) {
      SmallVector<Value> position =
          locateShare(first + number * size, offset / stripColumns);
      position[1] = offset % stripColumns;
      Value term = vector::TransferReadOp::create(
          b, type, shares, position, b.f32(0), ArrayRef<bool>{true, true});
      sum = sum ? arith::AddFOp::create(b, sum, term) : term;
    }
    store(sum, offset + column, output);
  });
}

/// Moves all that needs no sum from behind `loop` to before it, where its
/// latency is hidden. The kernel reads nothing that it has written.
static void hoistEpilogueReads(Operation *loop) {
  auto isReady = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return !source || source->getBlock() != loop->getBlock() ||
           source->isBeforeInBlock(loop);
  };
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           std::next(loop->getIterator()), loop->getBlock()->end())))
    if (op.getNumRegions() == 0 && llvm::all_of(op.getOperands(), isReady) &&
        (isPure(&op) || hasSingleEffect<MemoryEffects::Read>(&op)))
      op.moveBefore(loop);
}

void MatmulBuilder::compute() {
  SmallVector<Value> sums;
  if (stage != MatmulStage::Sum)
    sums = multiplyTiles();
  if (stage == MatmulStage::Shares) {
    Int id = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x));
    for (int64_t strip : llvm::seq(countStrips()))
      vector::TransferWriteOp::create(b, sums[strip], shares,
                                      locateShare(id, strip),
                                      ArrayRef<bool>{true, true});
    return;
  }
  for (auto [number, sibling] : llvm::enumerate(siblings)) {
    auto storeAll = [&] {
      if (stage == MatmulStage::Sum)
        return addShares(sibling.output);
      for (auto [strip, sum] : llvm::enumerate(sums))
        store(sum, b.wrap(column) + strip * stripColumns, sibling.output);
    };
    siblings.size() == 1 ? storeAll()
                         : b.when(b.wrap(own).equals(number), storeAll);
  }
  if (epilogue && stage == MatmulStage::Whole && isSwapped &&
      tile.rows <= kFewRows)
    hoistEpilogueReads(sums.front().getDefiningOp());
}

void MatmulBuilder::build() {
  // Dividing in 32 bits is far cheaper, and there are fewer than 2^31 tiles.
  Type i32 = b.getI32Type();
  Int id = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(i32);
  Int member = (id % tile.getClusterSize()).to(b.getIndexType());
  id = id / tile.getClusterSize();
  share = b.index(0);
  if (stage == MatmulStage::Shares) {
    share = (id % tile.splits).to(b.getIndexType());
    id = id / tile.splits;
  }
  Int clustersDown = countClustersDown();
  SmallVector<Int> ends = countClustersAcross();
  if (!groups) {
    findTile(id, member, clustersDown, ends);
    return compute();
  }
  // The launch has workgroups for the most tiles that any sizes could make.
  b.when(id < clustersDown * ends.back(), [&] {
    findTile(id, member, clustersDown, ends);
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
                                 MatmulStage stage, const Epilogue *epilogue) {
  LayoutAttr layout = tiling.getLayout(tile);
  StringRef name = epilogue         ? "fused_matmul"
                   : ops.size() > 1 ? "matmuls"
                                    : "matmul";
  bool givesShares = stage == MatmulStage::Shares;
  std::string suffix = stage == MatmulStage::Sum ? "_sum" : "";
  auto kernel =
      KernelOp::create(b, name.str() + suffix, ops.size() + givesShares,
                       getNumValues(layout.getWarps()), b.getArrayAttr(layout),
                       tiling.isPortable());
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
  SmallVector<MatmulBuilder::Sibling> siblings;
  for (ScaledMatmulOp op : ops)
    siblings.push_back({add(op.getRhs()), add(op.getRhsScale()), nullptr});
  Value groups = add(first.getGroups());
  if (groups)
    kernel->setAttr(kGroupedAttr, b.getUnitAttr());
  Value shares;
  if (stage != MatmulStage::Whole)
    shares = body->addArgument(tiling.getSharesType(tile), b.getLoc());
  for (auto [sibling, op] : llvm::zip_equal(siblings, ops))
    sibling.output = add(ScaledMatmulOp(op).getOutput());
  if (epilogue)
    siblings.front().output.setType(
        MemRefType(tiling.matmul.result).clone(epilogue->elementType));
  MatmulBuilder(b, tiling, tile, lhs, lhsScale, siblings, groups, epilogue,
                stage, shares)
      .build();
  return kernel;
}
