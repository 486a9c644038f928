//===- Rows.cpp - Work along the rows of a tensor -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/Rows.h"

#include "Fuse/Fusable.h"
#include "Raise/DeadOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::fusion;

/// Narrower rows would leave a lane no run to load at once.
static constexpr int64_t kLeastRowColumns = 8;

/// Whether `value`, in the body of `op`, depends on the sums so far.
static bool usesOutputs(linalg::LinalgOp op, Value value) {
  SetVector<Value> derived(llvm::from_range, op.getRegionOutputArgs());
  for (size_t i = 0; i < derived.size(); ++i)
    for (Operation *user : derived[i].getUsers())
      derived.insert_range(user->getResults());
  return derived.contains(value);
}

std::optional<RowReduction> RowReduction::match(Operation *candidate) {
  auto op = dyn_cast<linalg::LinalgOp>(candidate);
  if (!op || !op.hasPureTensorSemantics() || op.getNumReductionLoops() != 1 ||
      op->getNumResults() == 0 || !worksOnNumbers(op) ||
      findUnfusableScalarOp(op) || !op->getResults().drop_front().use_empty())
    return std::nullopt;
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  unsigned loop = loops.front();
  int64_t length = op.getStaticLoopRanges()[loop];

  // Each result is one row's, so no input is read twice, as a product's are.
  auto hasAllLoops = [&](AffineMap map) {
    return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned other) {
      return map.isFunctionOfDim(other);
    });
  };
  AffineExpr column = getAffineDimExpr(loop, op.getContext());
  AffineMap output = op.getIndexingMapMatchingResult(op->getResult(0));
  bool readsRows = llvm::any_of(op.getIndexingMapsArray(), [&](AffineMap map) {
    return hasAllLoops(map) && map.getResults().back() == column;
  });
  if (!readsRows || length < kLeastRowColumns || output.isFunctionOfDim(loop) ||
      !output.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !hasAllLoops(output.insertResult(column, 0)))
    return std::nullopt;

  Operation *combiner =
      op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  std::optional<vector::CombiningKind> kind =
      linalg::getCombinerOpKind(combiner);
  Value sum = op.getRegionOutputArgs().front();
  if (!kind || !sum.getType().isIntOrFloat() ||
      sum.getType().getIntOrFloatBitWidth() < 16 ||
      !llvm::is_contained(combiner->getOperands(), sum) ||
      !arith::getNeutralElement(combiner))
    return std::nullopt;
  Value term = combiner->getOperand(combiner->getOperand(0) == sum);
  if (usesOutputs(op, term))
    return std::nullopt;
  return RowReduction{op, loop, length, combiner, term, *kind};
}

int64_t fusion::getBlockWidth(QuantizeOp op) {
  int64_t block = op.getBlock().back(), width = getRowWidth(op.getInput());
  return block == kWholeDimension ? width : std::min(block, width);
}

void fusion::flattenBlocks(RewriterBase &rewriter, QuantizeOp op) {
  if (op->getNumResults() == 0 || !worksOnNumbers(op))
    return;
  ArrayRef<int64_t> block = op.getBlock(),
                    shape =
                        cast<ShapedType>(op.getInput().getType()).getShape();
  size_t first = llvm::find_if(block, [](int64_t size) { return size != 1; }) -
                 block.begin();
  if (first + 1 >= block.size() ||
      !ShapedType::isStaticShape(shape.drop_front(first)) ||
      !ShapedType::isStaticShape(cast<ShapedType>(op.getScales().getType())
                                     .getShape()
                                     .drop_front(first)))
    return;
  int64_t columns = block[first] == kWholeDimension
                        ? shape[first]
                        : std::min(block[first], shape[first]);
  for (size_t dim = first + 1; dim < block.size(); ++dim) {
    if (block[dim] != kWholeDimension && block[dim] < shape[dim])
      return;
    columns *= shape[dim];
  }

  SmallVector<ReassociationIndices> groups(first + 1);
  for (size_t dim = 0; dim < block.size(); ++dim)
    groups[std::min(dim, first)].push_back(static_cast<int64_t>(dim));
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value input = tensor::CollapseShapeOp::create(b, op.getInput(), groups);
  auto flat = cast<QuantizeOp>(b.clone(*op));
  flat.getInputMutable().assign(input);
  SmallVector<int64_t> flatBlock(first, 1);
  flatBlock.push_back(columns);
  flat.setBlock(flatBlock);
  SmallVector<Value> results;
  for (Value result : flat.getResults()) {
    auto type = cast<RankedTensorType>(result.getType());
    result.setType(tensor::CollapseShapeOp::inferCollapsedType(type, groups));
    results.push_back(tensor::ExpandShapeOp::create(b, type, result, groups));
  }
  rewriter.replaceOp(op, results);
}

bool fusion::endsRowKernel(Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op)) {
    if (op->getNumResults() == 0 || !quantizesRows(op))
      return false;
    int64_t block = getBlockWidth(quantize);
    return block >= kLeastRowColumns &&
           (block == getRowWidth(quantize.getInput()) ||
            (llvm::isPowerOf2_64(block) && block <= kMostRowColumns));
  }
  if (RowReduction::match(op))
    return true;
  if (op->getNumResults() != 1 || isView(op) ||
      isa<linalg::FillOp, tensor::SplatOp>(op) ||
      !isFusable(op, /*mayAssert=*/true))
    return false;
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return isa<FloatType>(type.getElementType()) && type.getRank() != 0 &&
         (type.getShape().back() >= kLeastRowColumns ||
          type.getShape().back() == 1);
}

bool fusion::quantizesHeads(QuantizeOp quantize, PagedAttentionOp attention) {
  int64_t width = getRowWidth(attention.getOutput());
  if (!quantizesRows(quantize) || getBlockWidth(quantize) != width ||
      getRowWidth(quantize.getInput()) % width != 0)
    return false;
  for (Value value = quantize.getInput();;) {
    Operation *source = value.getDefiningOp();
    if (!source || llvm::count_if(value.getUses(),
                                  std::not_fn(raising::usesOnlyShape)) != 1)
      return false;
    if (!isReshape(source))
      return source == attention;
    value = source->getOperand(0);
  }
}

void fusion::dropAssertions(RewriterBase &rewriter, Operation *op) {
  op->walk([&](cf::AssertOp assertion) { rewriter.eraseOp(assertion); });
}
