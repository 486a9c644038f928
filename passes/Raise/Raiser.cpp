//===- Raiser.cpp - What the raising patterns share -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Raiser.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

bool raising::isNarrow(Type type) {
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 8 &&
         !type.isInteger(1) && !isa<Float8E8M0FNUType>(type);
}

bool raising::isSupportedNarrow(Type type) {
  return type.isSignlessInteger(8) ||
         isa<Float8E4M3FNType, Float8E5M2Type, Float8E4M3FNUZType,
             Float8E5M2FNUZType>(type);
}

bool raising::isWide(Type type) {
  return isa<BFloat16Type, Float16Type, Float32Type>(type);
}

bool raising::isPlainTensor(ShapeFacts &facts, Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return type && !type.getEncoding() &&
         getProduct(facts.getShape(tensor)).getFactor() > 0;
}

/// Whether each element of the op's results comes from one element of each
/// tensor that it reads.
static bool keepsElementsApart(Operation *op) {
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return linalgOp.getNumReductionLoops() == 0;
  return isa_and_present<tensor::TensorDialect>(op->getDialect()) ||
         op->hasTrait<OpTrait::Elementwise>();
}

Raiser::Raiser(Region &body)
    : body(body), facts(&body.front()), rewriter(body.getContext(), this) {}

void Raiser::visit(Operation *op) {
  // An assert must not be decided by the equality that it teaches.
  if (isa<cf::AssertOp>(op) ||
      (isa<arith::SelectOp>(op) && op->getResult(0).getType().isIntOrIndex()))
    if (std::optional<Size> condition = facts.getValue(op->getOperand(0)))
      decided.emplace_back(op, *condition == 1);
  if (isa<arith::MaxSIOp>(op))
    maxima.push_back(op);
  facts.visit(op);

  if (!keepsElementsApart(op))
    return;
  WalkResult reads = op->walk([&](Operation *nested) {
    for (OpOperand &operand : nested->getOpOperands())
      if (isDequantized(operand.get()) && !usesOnlyShape(operand))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  if (reads.wasInterrupted())
    dequantized.insert_range(op->getResults());
}

bool Raiser::isDequantized(Value tensor) const {
  return isa<TensorType>(tensor.getType()) &&
         (isNarrow(getElementTypeOrSelf(tensor)) ||
          dequantized.contains(tensor));
}

ViewBuilder Raiser::after(Operation *op) {
  rewriter.setInsertionPointAfter(op);
  return {op->getLoc(), rewriter, facts};
}

void Raiser::replace(Value tensor, Value replacement) {
  tensor.replaceUsesWithIf(replacement, [](OpOperand &use) {
    return !isa<tensor::DimOp>(use.getOwner());
  });
  maybeDead.insert(tensor.getDefiningOp());
}

void Raiser::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) {
  maybeDead.insert(op);
}

bool Raiser::finish() {
  if (maybeDead.empty())
    return false;
  // What is left of a broadcast to `max(n, 1)` must agree with the raised op,
  // which has `n` tokens, when `n` is zero.
  for (Operation *max : maxima) {
    std::optional<Size> value = facts.getValue(max->getResult(0));
    for (Value operand : max->getOperands())
      if (value && facts.getValue(operand) == value) {
        max->getResult(0).replaceAllUsesWith(operand);
        maybeDead.insert(max);
      }
  }
  for (auto [op, condition] : decided) {
    if (isa<arith::SelectOp>(op)) {
      op->getResult(0).replaceAllUsesWith(op->getOperand(condition ? 1 : 2));
      maybeDead.insert(op);
    } else if (condition) {
      maybeDead.insert(op->getOperand(0).getDefiningOp());
      op->erase();
    }
  }
  eraseDeadOps(rewriter, body, maybeDead);
  return true;
}
