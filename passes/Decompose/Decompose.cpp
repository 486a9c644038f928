//===- Decompose.cpp - Rewrite sluice ops as upstream ops -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Passes/Decompose.h"

#include "Decompose/CacheUpdate.h"
#include "Decompose/DecomposeAttention.h"
#include "Decompose/Formulas.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "sluice/Passes/Decompose.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;

namespace {

/// An input of an elementwise op. Scales come with their block.
struct Input {
  Value array;
  ArrayRef<int64_t> block = {};
};

} // namespace

static AffineMap getIndexingMap(Builder &b, int64_t rank,
                                ArrayRef<int64_t> block) {
  if (block.empty())
    return b.getMultiDimIdentityMap(rank);
  SmallVector<AffineExpr> indices;
  for (auto [dim, size] : llvm::enumerate(block))
    indices.push_back(size == kWholeDimension
                          ? b.getAffineConstantExpr(0)
                          : b.getAffineDimExpr(dim).floorDiv(size));
  return AffineMap::get(rank, 0, indices, b.getContext());
}

/// Sets each element of `output` to `body` of the inputs' elements, which come
/// as `f32`. Returns the new tensor, or `output` itself if it is a memref.
static Value mapElements(KernelBuilder &b, ArrayRef<Input> inputs, Value output,
                         function_ref<Value(ValueRange)> body) {
  int64_t rank = cast<ShapedType>(output.getType()).getRank();
  SmallVector<Value> arrays;
  SmallVector<AffineMap> maps;
  for (const Input &input : inputs) {
    arrays.push_back(input.array);
    maps.push_back(getIndexingMap(b, rank, input.block));
  }
  maps.push_back(b.getMultiDimIdentityMap(rank));
  SmallVector<Type> results;
  if (isa<TensorType>(output.getType()))
    results.push_back(output.getType());

  auto generic = linalg::GenericOp::create(
      b, results, arrays, output, maps,
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(b);
        b.restoreInsertionPoint(nested.saveInsertionPoint());
        auto wide = llvm::map_to_vector(elements.drop_back(),
                                        [&](Value x) { return widen(b, x); });
        linalg::YieldOp::create(b, body(wide));
      });
  return results.empty() ? output : generic.getResult(0);
}

/// What an op writes to: its buffers, or empty tensors like its results.
template <typename OpT>
static SmallVector<Value> getDestinations(KernelBuilder &b, OpT op,
                                          ValueRange buffers) {
  SmallVector<Value> destinations(buffers);
  ReifiedRankedShapedTypeDims dims;
  (void)op.reifyResultShapes(b, dims);
  for (auto [type, sizes] : llvm::zip_equal(op->getResultTypes(), dims))
    destinations.push_back(
        tensor::EmptyOp::create(b, type, decomposeMixedValues(sizes).second));
  return destinations;
}

/// Folds into `amax` the part of the current block that begins with `indices`.
static Value findAmax(KernelBuilder &b, QuantizeOp op, ArrayRef<Span> spans,
                      ArrayRef<Value> indices, Value amax) {
  if (indices.size() == spans.size())
    return updateAmax(b, amax, read(b, op.getInput(), indices));
  auto visit = [&](Int i, ValueRange carried) -> SmallVector<Value> {
    SmallVector<Value> longer(indices);
    longer.push_back(i);
    return {findAmax(b, op, spans, longer, carried[0])};
  };
  Span span = spans[indices.size()];
  if (op.getBlock()[indices.size()] == 1)
    return visit(span.begin, amax)[0];
  return b.loop(span.begin, span.end, b.index(1), amax, visit)[0];
}

static LogicalResult decomposeQuantize(QuantizeOp op,
                                       PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  SmallVector<Value> outputs = getDestinations(b, op, op.getBuffers());
  // Loops over each block, unlike a reshape, need no padding at the edges.
  Value scales = mapElements(b, {}, outputs[1], [&](ValueRange) {
    SmallVector<Span> spans;
    for (auto [dim, block] : llvm::enumerate(op.getBlock())) {
      Int index = b.wrap(linalg::IndexOp::create(b, dim));
      Int size = b.dim(op.getInput(), static_cast<int64_t>(dim));
      spans.push_back(getBlockSpan(b, index, block, size));
    }
    Value zero = b.real(b.getF32Type(), 0);
    return computeScale(b, op, findAmax(b, op, spans, {}, zero));
  });
  Value values =
      mapElements(b, {{op.getInput()}, {scales, op.getBlock()}}, outputs[0],
                  [&](ValueRange x) { return quantize(b, op, x[0], x[1]); });
  if (op.getNumResults() == 0)
    rewriter.eraseOp(op);
  else
    rewriter.replaceOp(op, {values, scales});
  return success();
}

static Value createEmptyLike(KernelBuilder &b, Value tensor, Type elements) {
  return tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), tensor), elements);
}

static Value dequantize(KernelBuilder &b,
                        const ScaledMatmulOp::Factor &factor) {
  if (!factor.scales && getElementTypeOrSelf(factor.values).isF32())
    return factor.values;
  Value output = createEmptyLike(b, factor.values, b.getF32Type());
  if (!factor.scales)
    return mapElements(b, {{factor.values}}, output,
                       [](ValueRange x) { return x[0]; });
  return mapElements(
      b, {{factor.values}, {factor.scales, factor.block}}, output,
      [&](ValueRange x) { return arith::MulFOp::create(b, x[0], x[1]); });
}

static Value multiplyTensors(KernelBuilder &b, ScaledMatmulOp op) {
  Value lhs = dequantize(b, op.getFactors()[0]);
  Value rhs = dequantize(b, op.getFactors()[1]);
  Value output = getDestinations(b, op, {}).front();
  Type elements = getElementTypeOrSelf(output);
  Type f32 = b.getF32Type();
  Value sums = elements == f32 ? output : createEmptyLike(b, output, f32);
  sums = linalg::FillOp::create(b, b.real(f32, 0), sums).getResult(0);
  sums = linalg::MatmulTransposeBOp::create(b, b.getLoc(), sums.getType(),
                                            ValueRange{lhs, rhs}, sums)
             ->getResult(0);
  if (elements == f32)
    return sums;
  return mapElements(b, {{sums}}, output, [&](ValueRange x) {
    return b.convertFloat(x[0], elements);
  });
}

/// The group that holds `row`, or the number of groups if none does.
static Value findGroup(KernelBuilder &b, ScaledMatmulOp op, Int row) {
  auto visit = [&](Int group, Span rows, ValueRange found) {
    return SmallVector<Value>{b.select(row >= rows.begin, group, found[0])};
  };
  return forEachGroup(b, op.getGroups(), b.dim(op.getLhs(), 0),
                      Value(b.index(0)), visit)[0];
}

/// Each element of the product dequantises its own terms: after bufferization
/// there is no room for temporaries, and with groups no one right matrix.
static Value multiplyElements(KernelBuilder &b, ScaledMatmulOp op,
                              Value output) {
  return mapElements(b, {}, output, [&](ValueRange) {
    Int m = b.wrap(linalg::IndexOp::create(b, 0));
    Int n = b.wrap(linalg::IndexOp::create(b, 1));
    Value group, depth = b.dim(op.getLhs(), 1);
    if (op.getGroups()) {
      group = findGroup(b, op, m);
      depth =
          b.select(b.wrap(group) < b.dim(op.getGroups(), 0), depth, b.index(0));
    }
    auto addTerm = [&](Int k, ValueRange sum) -> SmallVector<Value> {
      Value lhs = readScaled(b, op.getFactors()[0], m, k);
      Value rhs = readScaled(b, op.getFactors()[1], n, k, group);
      return {
          arith::AddFOp::create(b, sum[0], arith::MulFOp::create(b, lhs, rhs))};
    };
    Value sum = b.loop(b.index(0), b.wrap(depth), b.index(1),
                       b.real(b.getF32Type(), 0), addTerm)[0];
    return b.convertFloat(sum, getElementTypeOrSelf(output));
  });
}

static LogicalResult decomposeMatmul(ScaledMatmulOp op,
                                     PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  if (op.getBuffer()) {
    multiplyElements(b, op, op.getBuffer());
    rewriter.eraseOp(op);
  } else if (op.getGroups()) {
    rewriter.replaceOp(
        op, multiplyElements(b, op, getDestinations(b, op, {}).front()));
  } else {
    rewriter.replaceOp(op, multiplyTensors(b, op));
  }
  return success();
}

static LogicalResult decomposeFusion(FusionOp op, PatternRewriter &rewriter) {
  op.inlineRegion(rewriter);
  return success();
}

static Value createShardOp(KernelBuilder &b, StartOpInterface start,
                           Value input, Type result) {
  StringRef grid = start.getGridAttr().getValue();
  ArrayRef<shard::GridAxis> axes = start.getGridAxes();
  APInt axis(64, start.getDimension().value_or(0));
  std::optional<shard::ReductionKind> reduction = start.getReductionKind();
  if (!reduction)
    return shard::AllGatherOp::create(b, result, grid, axes, input, axis);
  if (start.scatters())
    return shard::ReduceScatterOp::create(b, result, grid, axes, input,
                                          *reduction, axis);
  return shard::AllReduceOp::create(b, result, grid, axes, input, *reduction);
}

/// Upstream has collectives on tensors only.
static LogicalResult decomposeCollective(WaitOp op, PatternRewriter &rewriter) {
  StartOpInterface start = op.getStart();
  if (!start.getBuffers().empty())
    return failure();
  KernelBuilder b(start.getLoc(), start);
  SmallVector<Value> results;
  for (auto [input, type] :
       llvm::zip_equal(start.getInputs(), op.getResultTypes()))
    results.push_back(createShardOp(b, start, input, type));
  rewriter.replaceOp(op, results);
  rewriter.eraseOp(start);
  return success();
}

void mlir::sluice::populateDecomposePatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeAttention);
  patterns.add(decomposeCollective);
  patterns.add(decomposeFusion);
  patterns.add(decomposeQuantize);
  patterns.add(decomposeMatmul);
  patterns.add(decomposeCacheUpdate);
}

/// Unlike kernels, the decompositions take a slice as it is.
static void bypassRebase(RebaseOp op) {
  op.getResult().replaceUsesWithIf(op.getSource(), [](OpOperand &use) {
    return isa<linalg::LinalgOp, memref::DimOp, memref::LoadOp,
               memref::StoreOp>(use.getOwner());
  });
  if (op.use_empty())
    op.erase();
}

namespace {

struct DecomposePass : sluice::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateDecomposePatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
    getOperation()->walk(bypassRebase);
  }
};

} // namespace
