//===- CheckShapes.cpp - Assert that dynamic sizes agree ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/Formulas.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "sluice/Passes/Outline.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_CHECKSHAPESPASS
#include "sluice/Passes/Outline.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Whether an offset comes from a tensor's element or a loop's counter.
static bool isMoving(OffsetSizeAndStrideOpInterface slice) {
  SetVector<Value> integers(llvm::from_range, slice.getOffsets());
  for (size_t next = 0; next < integers.size(); ++next) {
    Operation *op = integers[next].getDefiningOp();
    if (scf::getForInductionVarOwner(integers[next]) ||
        isa_and_present<tensor::ExtractOp>(op))
      return true;
    if (op && !isa<tensor::DimOp>(op))
      integers.insert_range(op->getOperands());
  }
  return false;
}

namespace {

/// The least and the greatest value of an index.
struct Bounds {
  Int low;
  Int high;
};

/// Emits, before one op, the assertions that keep it inside its operands.
class Checker {
public:
  Checker(Operation *op, bool checksMovingSlices)
      : op(op), b(op->getLoc(), op), checksMovingSlices(checksMovingSlices) {}

  void run() {
    TypeSwitch<Operation *>(op)
        .Case<CacheUpdateOp, PagedAttentionOp, QuantizeOp, ScaledMatmulOp,
              StartOpInterface, linalg::LinalgOp, tensor::CastOp,
              tensor::ConcatOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp,
              tensor::InsertSliceOp, tensor::ReshapeOp>(
            [&](auto typed) { check(typed); })
        .Default([&](Operation *) { checkElementwise(); });
  }

private:
  static ShapedType getType(Value array) {
    return cast<ShapedType>(array.getType());
  }

  Int materialize(OpFoldResult size) {
    return b.wrap(getValueOrCreateConstantIndexOp(b, b.getLoc(), size));
  }

  void require(Value condition, const Twine &expectation) {
    if (!matchPattern(condition, m_One()))
      cf::AssertOp::create(
          b, condition,
          (op->getName().getStringRef() + ": expected " + expectation).str());
  }

  /// A dynamic size of a result follows from the operands, so it always fits.
  void requireSize(Value array, int64_t dim, Int expected,
                   const Twine &expectation) {
    ShapedType type = getType(array);
    if (!type.isDynamicDim(dim))
      require(expected.equals(type.getDimSize(dim)), expectation);
    else if (array.getDefiningOp() != op)
      require(expected.equals(b.dim(array, dim)), expectation);
  }

  void checkScales(Value values, Value scales, ArrayRef<int64_t> block,
                   const Twine &name) {
    for (int64_t dim : llvm::seq<int64_t>(std::ssize(block)))
      requireSize(
          scales, dim, formulas::countBlocks(b, b.dim(values, dim), block[dim]),
          "one scale per block of " + name + " in dimension " + Twine(dim));
  }

  void checkElementwise() {
    if (!OpTrait::hasElementwiseMappableTraits(op))
      return;
    auto tensors = llvm::filter_to_vector(op->getOperands(), [](Value operand) {
      return isa<RankedTensorType>(operand.getType());
    });
    if (tensors.empty())
      return;
    for (Value other : llvm::drop_begin(tensors))
      for (int64_t dim : llvm::seq(getType(other).getRank()))
        requireSize(other, dim, b.dim(tensors.front(), dim),
                    "the operands to agree in dimension " + Twine(dim));
  }

  void check(PagedAttentionOp attention) {
    requireSize(attention.getOutput(), 0, b.dim(attention.getQuery(), 0),
                "the query and the result to have as many tokens");
    Int sequences = b.dim(attention.getTable(), 0);
    requireSize(attention.getLengths(), 0, sequences,
                "one length for each row of the table");
    requireSize(attention.getStarts(), 0, sequences + 1,
                "one entry more in starts than the table has rows");
    Int pages = b.dim(attention.getKeys(), 0);
    requireSize(attention.getValues(), 0, pages,
                "the keys and the values to have as many pages");
    for (Value scales : attention.getScales())
      requireSize(scales, 0, pages,
                  "the caches and their scales to have as many pages");
    for (Value perHead : {attention.getSinks(), attention.getSlopes()})
      if (perHead)
        requireSize(perHead, 0, b.index(attention.getHeads()),
                    "one sink or slope for each head");
  }

  void check(QuantizeOp quantize) {
    Value input = quantize.getInput();
    for (int64_t dim : llvm::seq(getType(input).getRank()))
      requireSize(quantize.getValues(), dim, b.dim(input, dim),
                  "the input and the values to agree in dimension " +
                      Twine(dim));
    checkScales(input, quantize.getScales(), quantize.getBlock(), "the input");
  }

  void check(ScaledMatmulOp matmul) {
    Value rhs = matmul.getRhs();
    requireSize(rhs, getType(rhs).getRank() - 1, b.dim(matmul.getLhs(), 1),
                "lhs and rhs to agree on K");
    if (Value groups = matmul.getGroups())
      requireSize(groups, 0, b.dim(rhs, 0), "one size for each matrix of rhs");
    for (int64_t side : {0, 1}) {
      ScaledMatmulOp::Factor factor = matmul.getFactors()[side];
      requireSize(matmul.getOutput(), side, b.dim(factor.values, factor.rowDim),
                  factor.name + " and the result to agree on " +
                      (side == 0 ? "M" : "N"));
      SmallVector<int64_t> block(factor.scales ? factor.rowDim : 0, 1);
      llvm::append_range(block, factor.block);
      checkScales(factor.values, factor.scales, block, factor.name);
    }
  }

  void check(CacheUpdateOp update) {
    Int tokens = b.dim(update.getPlaces(), 0);
    for (auto [index, rows] : llvm::enumerate(update.getRows()))
      requireSize(rows, 0, tokens,
                  "one row for each token in cache #" + Twine(index));
    if (Value starts = update.getStarts())
      requireSize(starts, 0, b.dim(update.getTable(), 0) + 1,
                  "one entry more in starts than the table has rows");
    else if (Value table = update.getTable())
      requireSize(table, 0, tokens, "one row of the table for each token");
  }

  void check(StartOpInterface start) {
    std::optional<int64_t> axis = start.getDimension();
    int64_t members = start.getGroupSize();
    for (auto [index, input] : llvm::enumerate(start.getInputs())) {
      if (axis && start.scatters())
        require((b.dim(input, *axis) % members).equals(0),
                "dimension " + Twine(*axis) +
                    " to be a multiple of the group's " + Twine(members) +
                    " ranks");
      if (start.getBuffers().empty())
        continue;
      for (int64_t dim : llvm::seq(getType(input).getRank())) {
        Int size = b.dim(input, dim);
        if (dim == axis)
          size = start.gathers() ? size * members : size / members;
        requireSize(start.getBuffers()[index], dim, size,
                    "the buffer to fit the result in dimension " + Twine(dim));
      }
    }
  }

  /// Interval arithmetic. The right side of all but a sum is a constant.
  Bounds getBounds(AffineExpr index, ArrayRef<Value> loops) {
    if (auto dim = dyn_cast<AffineDimExpr>(index))
      return {b.index(0), b.wrap(loops[dim.getPosition()]) - 1};
    if (auto constant = dyn_cast<AffineConstantExpr>(index))
      return {b.index(constant.getValue()), b.index(constant.getValue())};
    auto binary = cast<AffineBinaryOpExpr>(index);
    Bounds lhs = getBounds(binary.getLHS(), loops);
    Bounds rhs = getBounds(binary.getRHS(), loops);
    switch (index.getKind()) {
    case AffineExprKind::Add:
      return {lhs.low + rhs.low, lhs.high + rhs.high};
    case AffineExprKind::Mul:
      return order(lhs.low * rhs.low, lhs.high * rhs.low);
    case AffineExprKind::FloorDiv:
      return order(apply<arith::FloorDivSIOp>(lhs.low, rhs.low),
                   apply<arith::FloorDivSIOp>(lhs.high, rhs.low));
    case AffineExprKind::CeilDiv:
      return order(apply<arith::CeilDivSIOp>(lhs.low, rhs.low),
                   apply<arith::CeilDivSIOp>(lhs.high, rhs.low));
    default:
      // A remainder. Taken as unsigned, a negative bound is the largest of all.
      return {b.index(0),
              apply<arith::MaxUIOp>(lhs.low, lhs.high).min(rhs.low - 1)};
    }
  }

  template <typename OpT>
  Int apply(Value lhs, Value rhs) {
    return b.wrap(b.createOrFold<OpT>(lhs, rhs));
  }

  Bounds order(Int x, Int y) {
    return {apply<arith::MinSIOp>(x, y), apply<arith::MaxSIOp>(x, y)};
  }

  void check(linalg::LinalgOp structured) {
    if (!structured.hasDynamicShape())
      return;
    SmallVector<Value> loops(structured.getNumLoops());
    SmallVector<std::tuple<AffineExpr, Int, std::string>> computed;
    for (OpOperand &operand : op->getOpOperands()) {
      AffineMap map = structured.getMatchingIndexingMap(&operand);
      for (unsigned dim : llvm::seq(map.getNumResults())) {
        Int size = b.dim(operand.get(), dim);
        std::string name = llvm::formatv("dimension {0} of operand #{1}", dim,
                                         operand.getOperandNumber());
        auto loop = dyn_cast<AffineDimExpr>(map.getResult(dim));
        if (!loop)
          computed.emplace_back(map.getResult(dim), size, name);
        else if (Value &known = loops[loop.getPosition()]; !known)
          known = size;
        else
          require(size.equals(known), name + " to agree with the others");
      }
    }

    Int isEmpty = b.constant(b.getI1Type(), 0);
    for (Value size : loops)
      isEmpty = isEmpty | b.wrap(size).equals(0);
    for (auto &[index, size, name] : computed) {
      Bounds bounds = getBounds(index, loops);
      require(isEmpty | ((bounds.low < size) & (bounds.high < size)),
              name + " to hold every index that is used");
    }
  }

  void check(tensor::CastOp cast) {
    ShapedType type = cast.getType();
    if (!type.hasRank() || !getType(cast.getSource()).hasRank())
      return;
    for (int64_t dim : llvm::seq(type.getRank()))
      requireSize(cast.getResult(), dim, b.dim(cast.getSource(), dim),
                  "size " + Twine(type.getDimSize(dim)) + " in dimension " +
                      Twine(dim));
  }

  void check(tensor::ConcatOp concat) {
    for (int64_t dim : llvm::seq(concat.getRank())) {
      Int size = b.dim(concat.getInputs().front(), dim);
      for (Value input : concat.getInputs().drop_front()) {
        if (std::cmp_equal(dim, concat.getDim()))
          size = size + b.dim(input, dim);
        else
          requireSize(input, dim, size,
                      "the inputs to agree in dimension " + Twine(dim));
      }
      requireSize(concat.getResult(), dim, size,
                  "the inputs to fill dimension " + Twine(dim));
    }
  }

  void check(tensor::ExpandShapeOp expand) {
    SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
    for (auto [dim, group] :
         llvm::enumerate(expand.getReassociationIndices())) {
      Int product = b.index(1);
      for (int64_t part : group)
        product = product * materialize(sizes[part]);
      requireSize(expand.getSrc(), static_cast<int64_t>(dim), product,
                  "dimension " + Twine(dim) +
                      " to be the product of its parts");
    }
  }

  void check(tensor::ReshapeOp reshape) {
    ShapedType from = getType(reshape.getSource());
    ShapedType to = getType(reshape.getResult());
    if (!from.hasRank() || !to.hasRank())
      return;
    Int before = b.index(1);
    for (int64_t dim : llvm::seq(from.getRank()))
      before = before * b.dim(reshape.getSource(), dim);
    Int after = b.index(1);
    for (int64_t dim : llvm::seq(to.getRank())) {
      Value size = b.createOrFold<tensor::ExtractOp>(reshape.getShape(),
                                                     ValueRange{b.index(dim)});
      after = after * (to.isDynamicDim(dim) ? b.wrap(size).to(b.getIndexType())
                                            : b.index(to.getDimSize(dim)));
    }
    require(before.equals(after), "the number of elements to stay the same");
  }

  void checkSlice(OffsetSizeAndStrideOpInterface slice, Value whole) {
    if (!checksMovingSlices && isMoving(slice))
      return;
    for (int64_t dim : llvm::seq(getType(whole).getRank())) {
      Int first = materialize(slice.getMixedOffsets()[dim]);
      Int size = materialize(slice.getMixedSizes()[dim]);
      Int last = first + (size - 1) * materialize(slice.getMixedStrides()[dim]);
      Int limit = b.dim(whole, dim);
      require(size.equals(0) |
                  ((first < limit) & (last < limit) & (limit >= size)),
              "the slice to lie within dimension " + Twine(dim));
    }
  }

  void check(tensor::ExtractSliceOp slice) {
    checkSlice(slice, slice.getSource());
  }

  void check(tensor::InsertSliceOp slice) {
    checkSlice(slice, slice.getDest());
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    int64_t dim = 0;
    for (auto [index, size] : llvm::enumerate(slice.getMixedSizes())) {
      if (dropped[index])
        continue;
      requireSize(slice.getSource(), dim, materialize(size),
                  "the source to fill the slice in dimension " + Twine(dim));
      ++dim;
    }
  }

  Operation *op;
  KernelBuilder b;
  bool checksMovingSlices;
};

struct CheckShapesPass : sluice::impl::CheckShapesPassBase<CheckShapesPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      Checker(op, checksMovingSlices).run();
      return isa<linalg::LinalgOp, gpu::GPUModuleOp, gpu::LaunchOp>(op)
                 ? WalkResult::skip()
                 : WalkResult::advance();
    });
  }
};

} // namespace
