//===- EvaluatorScales.cpp - The results of sluice.quantize, on a tile ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A block's scale is a reduction along the rows of a tile of its own, which
// holds that block of each row that is asked for.
//
//===----------------------------------------------------------------------===//

#include "Decompose/Formulas.h"
#include "Tile/Evaluator.h"
#include "Tile/PassDetail.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using vector::CombiningKind;

using fusion::getBlockWidth, fusion::getRowWidth;

/// `rows` and `block` are the same in all columns.
Value Evaluator::computeBlockScale(QuantizeOp op, ArrayRef<Value> rows,
                                   Value block) {
  int64_t size = getBlockWidth(op), width = getRowWidth(op.getInput());
  auto count = std::clamp<int64_t>(
      static_cast<int64_t>(llvm::PowerOf2Ceil(size)), 2, reducedColumns);
  Value amax;
  for (int64_t first = 0; first < size; first += count) {
    // Columns beyond the block repeat some of its own.
    Value inBlock = math.remainder(
        math.add(math.count(1, count), math.index(first)), math.index(size));
    Value column = math.add(inBlock, math.multiply(block, math.index(size)));
    if (width % size != 0)
      column = math.min(column, math.index(width - 1));
    Place place{llvm::to_vector(rows)};
    place.indices.push_back(column);
    Value x = formulas::widen(b, evaluate(op.getInput(), place));
    x = b.broadcastTogether({x, column})[0];
    amax = amax ? formulas::updateAmax(b, amax, x) : math::AbsFOp::create(b, x);
  }
  return formulas::computeScale(
      b, op, reduceTile(b, CombiningKind::MAXIMUMF, amax, /*dim=*/1));
}

/// `blocks` is a row. Each block from its least to its greatest is computed.
Value Evaluator::computeScales(QuantizeOp op, ArrayRef<Value> rows,
                               Value blocks) {
  Int numbers = b.wrap(blocks).to(b.getI32Type());
  auto find = [&](CombiningKind kind) {
    return b.wrap(vector::ExtractOp::create(
        b, reduceTile(b, kind, numbers, /*dim=*/1), ArrayRef<int64_t>{0, 0}));
  };
  Type element = getElementTypeOrSelf(op.getScales());
  SmallVector<Value> all = {arith::ConstantOp::create(b, b.getOneAttr(element)),
                            blocks};
  llvm::append_range(all, rows);
  auto step = [&](Int number, ValueRange scales) -> SmallVector<Value> {
    Evaluator inLoop(b, members, inputs);
    inLoop.depth = depth + kMaxNesting / 2;
    Value scale =
        inLoop.computeBlockScale(op, rows, number.to(b.getIndexType()));
    return {b.select(numbers.equals(number), scale, scales[0])};
  };
  Int least = find(CombiningKind::MINUI), most = find(CombiningKind::MAXUI);
  return b.loop(least, most + 1, b.i32(1), b.broadcastTogether(all)[0],
                step)[0];
}

Value Evaluator::computeQuantized(QuantizeOp op, Value tensor,
                                  const Place &place) {
  ArrayRef<Value> rows = ArrayRef(place.indices).drop_back();
  Value block = place.indices.back();
  if (getRowWidth(op.getScales()) == 1)
    block = math.index(0);
  else if (tensor == op.getValues())
    block = math.divide(block, math.index(getBlockWidth(op)));

  // The rows of a product's tile span several warps.
  if (product || !llvm::all_of(rows, isSameInAllColumns))
    return nullptr;
  Value scale;
  if (isSameInAllColumns(block))
    scale = computeBlockScale(op, rows, block);
  else if (cast<VectorType>(block.getType()).getDimSize(0) == 1)
    scale = computeScales(op, rows, block);
  if (!scale || tensor == op.getScales())
    return scale;
  SmallVector<Value> sides =
      b.broadcastTogether({formulas::widen(b, evaluate(op.getInput(), place)),
                           formulas::widen(b, scale)});
  return formulas::quantize(b, op, sides[0], sides[1]);
}
