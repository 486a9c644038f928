//===- InPlaceProducts.cpp - Products that are inserted into a tensor -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// On tensors the op has no destination, so One-Shot Bufferize cannot do this.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/InPlaceProducts.h"

#include "Support/Caches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;

/// The product that `copy` reads, if no op between the two touches memory.
static ScaledMatmulOp findProduct(memref::CopyOp copy) {
  Operation *op = copy->getPrevNode();
  while (op && (isMemoryEffectFree(op) || isa<memref::AllocOp>(op)))
    op = op->getPrevNode();
  auto matmul = dyn_cast_if_present<ScaledMatmulOp>(op);
  return matmul && matmul.getBuffer() == copy.getSource() ? matmul : nullptr;
}

static void forward(memref::CopyOp copy) {
  auto temporary = copy.getSource().getDefiningOp<memref::AllocOp>();
  auto rows = copy.getTarget().getDefiningOp<memref::SubViewOp>();
  ScaledMatmulOp matmul = temporary && rows ? findProduct(copy) : nullptr;
  if (!matmul || !isUsableInPlace(rows) || !temporary.getResult().hasNUses(2) ||
      rows.getType().getShape() != temporary.getType().getShape())
    return;
  // The product must not read the buffer that it will write.
  Value whole = getOrigin(rows.getSource());
  if (!whole.getDefiningOp<memref::AllocOp>() ||
      llvm::any_of(matmul->getOperands(), [&](Value operand) {
        return getAncestors(operand).contains(whole);
      }))
    return;
  OpBuilder b(copy);
  matmul.getBufferMutable().assign(
      RebaseOp::create(b, copy.getLoc(), temporary.getType(), rows));
  matmul->moveBefore(copy);
  copy.erase();
  temporary.erase();
}

void mlir::sluice::multiplyInPlace(func::FuncOp function) {
  function.walk(forward);
}
