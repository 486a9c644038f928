//===- EvaluatorReductions.cpp - Reductions along rows, and assertions ----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/Rows.h"
#include "Tile/Evaluator.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// The strips whose loads are under way together.
static constexpr int64_t kStripsAtOnce = 16;

Value Evaluator::reduce(vector::CombiningKind kind, TypedAttr neutral,
                        int64_t length, ArrayRef<Value> rows,
                        function_ref<Value(Value)> getTerms) {
  OpBuilder::InsertionGuard guard(b);
  math.leaveLoops(rows);
  int64_t columns =
      std::min<int64_t>(reducedColumns, llvm::PowerOf2Ceil(length));
  int64_t strips = llvm::divideCeilSigned(length, columns);
  int64_t steps = llvm::divideCeilSigned(strips, kStripsAtOnce);
  int64_t stride = llvm::divideCeilSigned(strips, steps) * columns;

  SmallVector<Value> all = {arith::ConstantOp::create(b, neutral),
                            math.count(1, columns)};
  llvm::append_range(all, rows);
  Value nothing = b.broadcastTogether(all).front();
  auto step = [&](Value first, Value sum) {
    for (int64_t offset = 0; offset < stride; offset += columns) {
      Value at = math.add(math.add(all[1], math.index(offset)), first);
      bool isInside = (steps - 1) * stride + offset + columns <= length;
      Value terms = math.broadcast(
          getTerms(isInside ? at : math.remainder(at, math.index(length))),
          nothing.getType());
      if (!isInside)
        terms = b.select(b.wrap(at) < length, terms, nothing);
      sum = vector::makeArithReduction(b, b.getLoc(), kind, terms, sum);
    }
    return sum;
  };
  Value sum =
      steps == 1
          ? step(math.index(0), nothing)
          : b.loop(b.index(0), b.index(length), b.index(stride), nothing,
                   [&](Int first, ValueRange sums) -> SmallVector<Value> {
                     return {step(first, sums[0])};
                   })
                .front();
  return reduceTile(b, kind, sum, /*dim=*/1);
}

Value Evaluator::computeReduction(const fusion::RowReduction &reduction,
                                  const Place &place) {
  // The rows of a product's tile span several warps.
  if (product || !llvm::all_of(place.indices, isSameInAllColumns))
    return nullptr;
  linalg::LinalgOp op = reduction.op;
  OpOperand *init = op.getDpsInitOperand(0);
  SmallVector<Value> loops(op.getNumLoops());
  for (auto [expr, index] : llvm::zip_equal(
           op.getMatchingIndexingMap(init).getResults(), place.indices))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      loops[loop.getPosition()] = index;
  // A tile of sums has the shape of the place, whichever indices the loops use.
  Value sum = reduce(
      reduction.kind, *arith::getNeutralElement(reduction.combiner),
      reduction.length, place.indices, [&](Value columns) {
        loops[reduction.loop] = columns;
        return computeBody(op, loops, /*offset=*/nullptr, reduction.term);
      });
  SmallVector<Value> sides =
      b.broadcastTogether({sum, evaluate(init->get(), place)});
  return vector::makeArithReduction(b, b.getLoc(), reduction.kind, sides[0],
                                    sides[1]);
}

/// Only a workgroup of one warp holds a whole tile.
void Evaluator::require(Value condition, StringAttr message) {
  if (auto tile = dyn_cast<VectorType>(condition.getType())) {
    condition = b.wrap(condition).to(b.getI32Type());
    for (unsigned dim : {1, 0})
      if (tile.getDimSize(dim) != 1)
        condition = reduceTile(b, vector::CombiningKind::MINUI, condition, dim);
    condition =
        b.wrap(vector::ExtractOp::create(b, condition, ArrayRef<int64_t>{0, 0}))
            .equals(1);
  }
  cf::AssertOp::create(b, condition, message);
}
