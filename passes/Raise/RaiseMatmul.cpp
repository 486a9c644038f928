//===- RaiseMatmul.cpp - Rewrite contractions to sluice.scaled_matmul -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Contraction.h"
#include "Raise/Raiser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// The operand's scales as one tensor, of a type that the op takes.
static Value buildScales(ViewBuilder &b, const ScaledOperand &operand) {
  SmallVector<Value> tensors;
  for (const ScaledOperand::Scale &scale : operand.scales)
    tensors.push_back(scale.term.isElement()
                          ? b.view(scale.term, operand.grid)
                          : b.fill(operand.grid, scale.term.value));
  auto createCoefficient = [&]() -> Value {
    return arith::ConstantOp::create(
        b, b.getF32FloatAttr(static_cast<float>(operand.coefficient)));
  };
  if (tensors.empty())
    return b.fill(operand.grid, createCoefficient());
  bool startsAsFirst = operand.coefficient == 1 && !operand.scales[0].isDivisor;
  if (startsAsFirst && tensors.size() == 1 &&
      isa<Float32Type, Float8E8M0FNUType>(getElementTypeOrSelf(tensors[0])))
    return tensors[0];

  return b.map(tensors, b.getF32Type(), [&](ValueRange scalars) {
    Value product = startsAsFirst ? Value() : createCoefficient();
    for (auto [scalar, scale] : llvm::zip_equal(scalars, operand.scales)) {
      Value factor = b.convertFloat(scalar, b.getF32Type());
      if (!product)
        product = factor;
      else if (scale.isDivisor)
        product = arith::DivFOp::create(b, product, factor);
      else
        product = arith::MulFOp::create(b, product, factor);
    }
    return product;
  });
}

static Value buildProduct(ViewBuilder &b, const Contraction &contraction,
                          Type elementType) {
  struct Operands {
    Value values, scales;
    DenseI64ArrayAttr block;
  };
  auto build = [&](const ScaledOperand &operand) -> Operands {
    Value values = b.view(operand.values, operand.shape);
    if (!operand.isScaled())
      return {values, {}, {}};
    return {values, buildScales(b, operand),
            b.getDenseI64ArrayAttr(operand.block)};
  };
  Operands lhs = build(contraction.lhs);
  Operands rhs = build(contraction.rhs);
  Type type = getTensorType(
      {contraction.lhs.shape[0], contraction.rhs.shape[0]}, elementType);
  return ScaledMatmulOp::create(b, type, lhs.values, lhs.scales, rhs.values,
                                rhs.scales, /*groups=*/Value(),
                                /*buffer=*/Value(), lhs.block, rhs.block,
                                /*tile=*/DenseI64ArrayAttr())
      .getResult();
}

/// That is a norm's, whose kernel takes it in.
static bool sumsSquaresOfRow(const Contraction &contraction) {
  auto isOneRow = [](const ScaledOperand &operand) {
    return !operand.isScaled() && operand.shape[0] == Size(1);
  };
  return contraction.lhs.values.value == contraction.rhs.values.value &&
         isOneRow(contraction.lhs) && isOneRow(contraction.rhs);
}

void raising::raiseScaledMatmul(Raiser &raiser, Operation *op) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  std::optional<Contraction> contraction =
      linalgOp ? matchContraction(raiser, linalgOp) : std::nullopt;
  if (!contraction || sumsSquaresOfRow(*contraction))
    return;

  ViewBuilder b = raiser.after(op);
  Value result = op->getResult(0), accumulator = contraction->accumulator;
  Type resultType = getElementTypeOrSelf(result);
  // With an accumulator, the sum is rounded once, after that is added.
  Value product =
      buildProduct(b, *contraction, accumulator ? b.getF32Type() : resultType);
  product = b.viewLike({product, contraction->resultPosition}, result);
  if (accumulator)
    product = b.map({product, accumulator}, resultType, [&](ValueRange terms) {
      Value sum = arith::AddFOp::create(
          b, terms[0], b.convertFloat(terms[1], b.getF32Type()));
      return b.convertFloat(sum, resultType);
    });
  raiser.replace(result, b.castTo(product, result.getType()));
}
