//===- Conversion.cpp - What host and device lowering share ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Conversion.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace mlir::sluice;

/// LLVM gives an `alloca` in a loop new memory in each iteration.
static void hoistAllocas(LLVM::LLVMFuncOp function) {
  function.walk([&](LLVM::AllocaOp alloca) {
    auto count = alloca.getArraySize().getDefiningOp<LLVM::ConstantOp>();
    Block *entry = &function.front();
    if (!count || alloca->getBlock() == entry)
      return;
    alloca->moveBefore(entry, entry->begin());
    alloca.getArraySizeMutable().assign(
        OpBuilder(alloca).clone(*count)->getResult(0));
  });
}

LogicalResult mlir::sluice::convertToLLVM(Operation *root,
                                          LLVMTypeConverter &converter,
                                          RewritePatternSet patterns) {
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  ConversionTarget target(*root->getContext());
  target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect,
                         ROCDL::ROCDLDialect>();
  target.addLegalOp<UnrealizedConversionCastOp>();
  if (failed(applyPartialConversion(root, target, std::move(patterns))))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  root->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  root->walk(hoistAllocas);
  return success();
}

LogicalResult
mlir::sluice::checkLowered(Operation *root, StringRef where,
                           function_ref<bool(Operation *)> isLegal) {
  // A cast that is left over is usually the symptom of another op.
  Operation *culprit = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == root || isLegal(op))
      return WalkResult::advance();
    culprit = op;
    return isa<UnrealizedConversionCastOp>(op) ? WalkResult::advance()
                                               : WalkResult::interrupt();
  });
  if (!culprit)
    return success();
  return emitError(culprit->getLoc())
         << "cannot compile '" << culprit->getName() << "' of type "
         << FunctionType::get(root->getContext(), culprit->getOperandTypes(),
                              culprit->getResultTypes())
         << " in " << where;
}
