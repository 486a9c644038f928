//===- FoldResults.cpp - Fold what follows a raised op into it ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Raiser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// Only a few views come between a raised op and what folds into it.
static constexpr unsigned kMaxViewSteps = 64;

void raising::forwardResult(Raiser &raiser, Operation *op) {
  ShapeFacts &facts = raiser.getFacts();
  if (!isa<tensor::ExtractSliceOp, linalg::TransposeOp>(op) ||
      op->getNumResults() != 1 || !isPlainTensor(facts, op->getResult(0)))
    return;
  Value result = op->getResult(0);
  Tracer tracer(facts, kMaxViewSteps);
  Origin origin = tracer.follow(tracer.getElement(result));
  if (origin
          .is<QuantizeOp, ScaledMatmulOp, CacheUpdateOp, PagedAttentionOp>() &&
      origin.term.getType() == getElementTypeOrSelf(result) &&
      classifyView(facts, origin.term, facts.getShape(result)) ==
          ViewKind::Reshape)
    raiser.replace(result, raiser.after(op).viewLike(origin.term, result));
}

/// Whether the op that reads a tensor's elements is the only one that does.
static bool hasOneReader(const Term &element) {
  return llvm::count_if(element.value.getUses(), [](OpOperand &use) {
           return !usesOnlyShape(use);
         }) == 1;
}

void raising::foldResultRounding(Raiser &raiser, Operation *op) {

  ShapeFacts &facts = raiser.getFacts();
  if (op->getNumResults() != 1 || !isa<linalg::LinalgOp, arith::TruncFOp>(op))
    return;
  Value result = op->getResult(0);
  Type type = getElementTypeOrSelf(result);
  if (!isa<BFloat16Type, Float16Type>(type) || !isPlainTensor(facts, result))
    return;
  Tracer tracer(facts, kMaxViewSteps);
  Origin origin = tracer.follow(tracer.getElement(result));
  auto isOnlyRounded = [](const Term &element) {
    return element.getType().isF32() && hasOneReader(element);
  };
  if (!origin.is<ScaledMatmulOp, PagedAttentionOp>() ||
      !llvm::all_of(llvm::drop_begin(origin.elements), isOnlyRounded))
    return;
  Shape shape = facts.getShape(result);
  if (classifyRegrouped(facts, origin.term, shape) > ViewKind::Transpose)
    return;

  Operation *raised = origin.term.getOp();
  Value rounded = raiser.after(raised).clone(*raised)->getResult(0);
  rounded.setType(cast<TensorType>(rounded.getType()).clone(type));
  ViewBuilder b = raiser.after(op);
  raiser.replace(result,
                 b.castTo(b.regroup({rounded, origin.term.position}, shape),
                          result.getType()));
}
