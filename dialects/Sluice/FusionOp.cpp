//===- FusionOp.cpp - The sluice.fusion op --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/PatternMatch.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

using namespace mlir;
using namespace mlir::sluice;

SmallVector<Operation *> FusionOp::getAnchors() {
  return llvm::filter_to_vector(
      llvm::make_pointer_range(*getBody()),
      llvm::IsaPred<ScaledMatmulOp, CacheUpdateOp, PagedAttentionOp>);
}

void FusionOp::inlineRegion(RewriterBase &rewriter) {
  Operation *yield = getBody()->getTerminator();
  rewriter.inlineBlockBefore(getBody(), *this, getInputs());
  rewriter.replaceOp(*this, yield->getOperands());
  rewriter.eraseOp(yield);
}

LogicalResult FusionOp::verifyRegions() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getOperandTypes()))
    return emitOpError("expected its block's arguments to have the types of "
                       "its operands");
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), getResultTypes()))
    return emitOpError("expected its region to end in a 'sluice.yield' of its "
                       "results' types");
  for (Operation &op : getBody()->without_terminator())
    if (op.getDialect() == (*this)->getDialect() && op.getNumResults() == 0)
      return emitOpError("expected its '")
             << op.getName() << "' to work on tensors";
  return success();
}
