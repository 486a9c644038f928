//===- ExpandOps.cpp - Expand ops that LLVM lacks -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"
#include "Support/KernelBuilder.h"
#include "Support/PassUtils.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Passes/Lower.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_EXPANDOPSPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

static LogicalResult expandLog10(math::Log10Op op, PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOpWithNewOp<arith::MulFOp>(
      op, math::LogOp::create(b, op.getOperand()),
      b.real(op.getType(), llvm::numbers::log10e));
  return success();
}

static LogicalResult expandIsInf(math::IsInfOp op, PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  Value magnitude = math::AbsFOp::create(b, op.getOperand());
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(
      op, arith::CmpFPredicate::OEQ, magnitude,
      b.real(magnitude.getType(), INFINITY));
  return success();
}

static LogicalResult expandIntegerPower(math::FPowIOp op,
                                        PatternRewriter &rewriter) {
  Value exponent =
      arith::SIToFPOp::create(rewriter, op.getLoc(), op.getType(), op.getRhs());
  rewriter.replaceOpWithNewOp<math::PowFOp>(op, op.getLhs(), exponent);
  return success();
}

/// Upstream's expansion gives NaN for every negative base.
static LogicalResult expandPower(math::PowFOp op, PatternRewriter &rewriter) {
  using Predicate = arith::CmpFPredicate;
  KernelBuilder b(op.getLoc(), rewriter);
  auto real = [&](double number) { return b.real(op.getType(), number); };
  auto is = [&](Value lhs, Predicate predicate, Value rhs) -> Value {
    return arith::CmpFOp::create(b, predicate, lhs, rhs);
  };
  auto isWhole = [&](Value value) {
    return is(math::FloorOp::create(b, value), Predicate::OEQ, value);
  };
  auto select = [&](Value condition, Value ifTrue, Value ifFalse) -> Value {
    return arith::SelectOp::create(b, condition, ifTrue, ifFalse);
  };

  Value base = op.getLhs();
  Value exponent = op.getRhs();
  Value magnitude = math::AbsFOp::create(b, base);
  Value power = math::ExpOp::create(
      b, arith::MulFOp::create(b, exponent, math::LogOp::create(b, magnitude)));
  power = select(is(magnitude, Predicate::OEQ, real(1)), magnitude, power);
  Value isEven = isWhole(arith::MulFOp::create(b, exponent, real(0.5)));
  Value ofWhole =
      select(isEven, power, math::CopySignOp::create(b, power, base));
  Value ofFraction =
      select(is(base, Predicate::OLT, real(0)), real(NAN), power);
  rewriter.replaceOp(op,
                     select(is(exponent, Predicate::OEQ, real(0)), real(1),
                            select(isWhole(exponent), ofWhole, ofFraction)));
  return success();
}

/// Upstream's expansion crashes on two dynamic sizes in one group.
static LogicalResult expandSplit(memref::ExpandShapeOp op,
                                 PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [group, innermost] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Int stride = b.wrap(innermost);
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = Value(stride);
      stride =
          stride * getValueOrCreateConstantIndexOp(b, op.getLoc(), sizes[dim]);
    }
  }
  // The result's type decides which of the numbers are static.
  auto [knownStrides, knownOffset] = op.getType().getStridesAndOffset();
  auto prefer = [&](int64_t known, OpFoldResult value) -> OpFoldResult {
    return ShapedType::isStatic(known) ? b.getIndexAttr(known) : value;
  };
  for (size_t dim : llvm::seq(sizes.size())) {
    sizes[dim] = prefer(op.getType().getDimSize(dim), sizes[dim]);
    strides[dim] = prefer(knownStrides[dim], strides[dim]);
  }
  rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
      op, op.getType(), source.getBaseBuffer(),
      prefer(knownOffset, source.getOffset()), sizes, strides);
  return success();
}

static void addGpuMathPatterns(RewritePatternSet &patterns) {
  patterns.add(expandLog10).add(expandIntegerPower).add(expandPower);
  math::populateExpansionPatterns(
      patterns, {"sinh", "cosh", "tan", "asinh", "acosh", "atanh", "exp2"});
  // That of `rsqrt` is for vectors on x86.
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return name != math::RsqrtOp::getOperationName();
  });
}

static void addCpuMathPatterns(RewritePatternSet &patterns) {
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return name == math::ExpOp::getOperationName() ||
           name == math::TanhOp::getOperationName() ||
           name == math::ErfOp::getOperationName();
  });
}

static void addVectorPatterns(RewritePatternSet &patterns) {
  using namespace vector;
  populateVectorToVectorCanonicalizationPatterns(patterns);
  populateVectorMultiReductionLoweringPatterns(
      patterns, VectorMultiReductionLowering::InnerReduction);
  populateVectorContractLoweringPatterns(patterns,
                                         VectorContractLowering::OuterProduct);
  populateVectorTransposeLoweringPatterns(patterns,
                                          VectorTransposeLowering::EltWise);
  populateVectorBitCastLoweringPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorInterleaveLoweringPatterns(patterns);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorFromElementsUnrollPatterns(patterns);
  populateVectorToElementsUnrollPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  populateVectorMaskMaterializationPatterns(patterns,
                                            /*force32BitVectorIndices=*/false);
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorToSCFConversionPatterns(
      patterns, VectorTransferToSCFOptions().enableFullUnroll());
}

namespace {
struct ExpandOpsPass : sluice::impl::ExpandOpsPassBase<ExpandOpsPass> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();

    // Exact special cases, such as squares, come before any approximation.
    RewritePatternSet exact(&getContext());
    populateMathAlgebraicSimplificationPatterns(exact);
    exact.add(expandSplit);

    RewritePatternSet patterns(&getContext());
    if (chip->isGpu())
      addGpuMathPatterns(patterns);
    else
      addCpuMathPatterns(patterns);
    patterns.add(expandIsInf);
    math::populateExpansionPatterns(patterns, {"clampf"});
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    affine::populateAffineExpandIndexOpsPatterns(patterns);
    memref::populateExpandStridedMetadataPatterns(patterns);
    addVectorPatterns(patterns);

    // What a rewrite leaves undone is reported by the conversions that follow.
    (void)applyPatternsGreedily(getOperation(), std::move(exact));
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
  }
};
} // namespace
