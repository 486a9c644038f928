//===- ExpandFp8.cpp - Remove arithmetic on narrow floats -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/FloatCodec.h"
#include "Decompose/Formulas.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "sluice/Passes/Decompose.h"
#include "sluice/Target/Target.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_EXPANDFP8PASS
#include "sluice/Passes/Decompose.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using arith::RoundingMode;

namespace {

/// Rewrites one op so that its narrow floats are only moved and bitcast.
class Expander {
public:
  Expander(Operation *op, const Target &target)
      : op(op), b(op->getLoc(), op),
        onGpu(op->getParentOfType<gpu::GPUModuleOp>()),
        onNvidia(onGpu && target.convertsFp8) {}

  void run() {
    if (!needsExpansion())
      return;
    op->replaceAllUsesWith(expand());
    op->erase();
  }

private:
  /// Whether LLVM lacks the type, or may call a compiler's support library for
  /// it, which a user's process need not have.
  bool isNarrow(Type type) const {
    if (isa<TensorType, MemRefType>(type))
      return false;
    type = getElementTypeOrSelf(type);
    return isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType,
               Float8E5M2FNUZType, Float8E8M0FNUType>(type) ||
           (!onGpu && isa<BFloat16Type, Float16Type>(type));
  }

  bool needsExpansion() const {
    if (isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op))
      return false;
    auto narrow = [&](Type type) { return isNarrow(type); };
    return llvm::any_of(op->getOperandTypes(), narrow) ||
           llvm::any_of(op->getResultTypes(), narrow);
  }

  /// Converts exactly to `f32`, or leaves a wider value as it is.
  Value widen(Value value) {
    Type type = value.getType();
    if (onNvidia && hasNvidiaConvert(type))
      return decodeFloatOnNvidia(b, value);
    if (isNarrow(type))
      return decodeFloat(b, value);
    if (getElementTypeOrSelf(type).getIntOrFloatBitWidth() < 32)
      return b.convertFloat(value, b.getF32Type());
    return value;
  }

  Value convert(Value value, Type type,
                RoundingMode mode = RoundingMode::to_nearest_even) {
    value = widen(value);
    auto elements = cast<FloatType>(getElementTypeOrSelf(type));
    if (!isNarrow(type))
      return b.convertFloat(value, elements);
    if (getElementTypeOrSelf(value).getIntOrFloatBitWidth() > 64)
      value = b.convertFloat(value, b.getF64Type());
    if (onNvidia && hasNvidiaConvert(type) &&
        getElementTypeOrSelf(value).isF32() &&
        mode == RoundingMode::to_nearest_even)
      return encodeFloatOnNvidia(b, value, elements);
    return encodeFloat(b, value, elements, mode);
  }

  /// `input * scale` or `input / scale`. Of a scale, only the exponent counts.
  template <typename OpT>
  Value applyScale(Value input, Value scale, Type type, RoundingMode mode) {
    if (!isa<Float8E8M0FNUType>(getElementTypeOrSelf(scale)))
      scale = encodeFloat(b, widen(scale), b.getType<Float8E8M0FNUType>(),
                          RoundingMode::toward_zero);
    input = widen(input);
    if (getElementTypeOrSelf(type).isF64())
      input = b.convertFloat(input, b.getF64Type());
    scale = convert(scale, input.getType());
    return convert(OpT::create(b, input, scale), type, mode);
  }

  /// Does the op in `f32`. That has more than twice the precision of any narrow
  /// type, so rounding twice gives the basic operations' exact results.
  SmallVector<Value> promote() {
    IRMapping mapping;
    for (Value operand : op->getOperands())
      if (isNarrow(operand.getType()) && !mapping.contains(operand))
        mapping.map(operand, widen(operand));
    SmallVector<Value> results(b.clone(*op, mapping)->getResults());
    for (Value &result : results) {
      Type type = result.getType();
      if (!isNarrow(type))
        continue;
      result.setType(formulas::withElements(type, b.getF32Type()));
      result = convert(result, type);
    }
    return results;
  }

  SmallVector<Value> expand() {
    using Values = SmallVector<Value>;
    constexpr RoundingMode kNearest = RoundingMode::to_nearest_even;
    return TypeSwitch<Operation *, Values>(op)
        .Case([&](arith::ExtFOp ext) -> Values {
          return {convert(ext.getIn(), ext.getType())};
        })
        .Case([&](arith::TruncFOp trunc) -> Values {
          return {convert(trunc.getIn(), trunc.getType(),
                          trunc.getRoundingmode().value_or(kNearest))};
        })
        .Case([&](arith::ScalingExtFOp ext) -> Values {
          return {applyScale<arith::MulFOp>(ext.getIn(), ext.getScale(),
                                            ext.getType(), kNearest)};
        })
        .Case([&](arith::ScalingTruncFOp trunc) -> Values {
          return {applyScale<arith::DivFOp>(
              trunc.getIn(), trunc.getScale(), trunc.getType(),
              trunc.getRoundingmode().value_or(kNearest))};
        })
        .Default([&](Operation *) { return promote(); });
  }

  Operation *op;
  KernelBuilder b;
  bool onGpu;
  bool onNvidia;
};

struct ExpandFp8Pass : sluice::impl::ExpandFp8PassBase<ExpandFp8Pass> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    getOperation()->walk([&](Operation *op) {
      if (isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect()) ||
          isa<vector::FMAOp, vector::ReductionOp>(op))
        Expander(op, *chip).run();
    });
  }
};

} // namespace
