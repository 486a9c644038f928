//===- ControlFlow.cpp - What could hang or end the host's process --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulate/Models.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::sluice;

static void check(CallBuilder &b, Value hasFailed, StringRef problem) {
  if (isa<VectorType>(hasFailed.getType()))
    hasFailed = LLVM::vector_reduce_or::create(b, b.getI1Type(), hasFailed);
  b.call("sluiceSimCheck", {b.resize(hasFailed, 32), b.string(problem)});
}

static Value equals(CallBuilder &b, Value value, const APInt &number) {
  Attribute constant =
      b.getIntegerAttr(getElementTypeOrSelf(value.getType()), number);
  if (auto vector = dyn_cast<VectorType>(value.getType()))
    constant = DenseElementsAttr::get(vector, constant);
  return LLVM::ICmpOp::create(
      b, LLVM::ICmpPredicate::eq, value,
      LLVM::ConstantOp::create(b, value.getType(), constant));
}

static void guardDivision(Operation *op, bool isSigned, CallBuilder &b) {
  Value divisor = op->getOperand(1);
  APInt known;
  if (matchPattern(divisor, m_ConstantInt(&known)) &&
      known.isStrictlyPositive())
    return;
  unsigned bits = getElementTypeOrSelf(divisor).getIntOrFloatBitWidth();
  Value hasFailed = equals(b, divisor, APInt::getZero(bits));
  if (isSigned) {
    Value isLowest =
        equals(b, op->getOperand(0), APInt::getSignedMinValue(bits));
    Value overflows = LLVM::AndOp::create(
        b, isLowest, equals(b, divisor, APInt::getAllOnes(bits)));
    hasFailed = LLVM::OrOp::create(b, hasFailed, overflows);
  }
  check(b, hasFailed,
        isSigned ? "divides by zero, or overflows" : "divides by zero");
}

void mlir::sluice::guardControlFlow(LLVM::LLVMFuncOp function, CallBuilder &b) {
  DenseSet<Block *> earlier;
  for (Block &block : function) {
    earlier.insert(&block);
    for (Operation &op : block) {
      b.start(&op);
      if (isa<LLVM::SDivOp, LLVM::SRemOp, LLVM::UDivOp, LLVM::URemOp>(op))
        guardDivision(&op, isa<LLVM::SDivOp, LLVM::SRemOp>(op), b);
      else if (isa<LLVM::Trap, LLVM::DebugTrap, LLVM::UBSanTrap,
                   LLVM::UnreachableOp>(op))
        check(b, b.i32(1), "is reached");
      // Every cycle has an edge that does not lead forwards.
      else if (llvm::any_of(op.getSuccessors(), [&](Block *next) {
                 return earlier.contains(next);
               }))
        b.call("sluiceSimRepeat");
    }
  }
}
