//===- Bufferize.cpp - Turn functions on tensors into functions on memrefs ===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Passes/Bufferize.h"

#include "Bufferize/Donation.h"
#include "Bufferize/InPlaceProducts.h"
#include "Bufferize/PrepareTensors.h"
#include "Bufferize/Signature.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "sluice/Passes/Bufferize.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

static LogicalResult checkOp(Operation *op) {
  if (!op->isRegistered())
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName()
           << "': it belongs to no dialect that Sluice knows";
  if (op->getNumSuccessors() != 0)
    return emitError(op->getLoc())
           << "cannot compile unstructured control flow, which "
              "--lift-cf-to-scf removes";
  bool hasTensors = false;
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
    for (Type type : types) {
      if (isa<UnrankedTensorType, UnrankedMemRefType>(type))
        return emitError(op->getLoc())
               << "cannot compile " << type << ": its rank is unknown";
      hasTensors |= isa<TensorType>(type);
    }
  if (hasTensors && !isa<bufferization::BufferizableOpInterface>(op))
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName() << "' on tensors";
  return success();
}

/// The body sees each argument as a tensor that it may write only if donated.
static void bufferizeArguments(func::FuncOp function, TypeRange types) {
  auto b = OpBuilder::atBlockBegin(&function.front());
  for (auto [argument, type] :
       llvm::zip_equal(function.getArguments(), types)) {
    Type original = argument.getType();
    if (original == type)
      continue;
    argument.setType(type);
    Location loc = argument.getLoc();
    bool isWritable =
        getDonatedResult(function, argument.getArgNumber()).has_value();
    Operation *view =
        isa<TensorType>(original)
            ? bufferization::ToTensorOp::create(b, loc, original, argument,
                                                /*restrict=*/true, isWritable)
                  .getOperation()
            : memref::CastOp::create(b, loc, original, argument).getOperation();
    argument.replaceAllUsesExcept(view->getResult(0), view);
  }
}

static Value bufferizeResult(ImplicitLocOpBuilder &b, Value value,
                             MemRefType type) {
  if (isa<TensorType>(value.getType()))
    return bufferization::ToBufferOp::create(b, type, value,
                                             /*read_only=*/true);
  if (isa<MemRefType>(value.getType()))
    return *bufferization::castOrReallocMemRefValue(
        b, value, type, bufferization::BufferizationOptions());
  Value buffer = memref::AllocOp::create(b, type);
  memref::StoreOp::create(b, value, buffer, ValueRange());
  return buffer;
}

static void bufferizeBoundary(func::FuncOp function) {
  FunctionType signature = function.getFunctionType();
  FunctionType type = getBufferizedType(signature);
  bufferizeArguments(function, type.getInputs());
  function.walk([&](func::ReturnOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    for (auto [operand, result] :
         llvm::zip_equal(op->getOpOperands(), type.getResults()))
      operand.set(bufferizeResult(b, operand.get(), cast<MemRefType>(result)));
  });
  function.setFunctionType(type);
  function->setAttr(kSignatureAttr, TypeAttr::get(signature));
}

static LogicalResult bufferizeFunction(func::FuncOp function) {
  if (failed(checkSignature(function, function.getFunctionType())))
    return failure();
  IRRewriter rewriter(function.getContext());
  function.walk([&](FusionOp op) { op.inlineRegion(rewriter); });
  markDonatedArguments(function);
  if (failed(prepareTensors(function)))
    return failure();
  // Nothing may fold from here on, or the analysis would miss that a returned
  // argument is read.
  bufferizeBoundary(function);
  auto check = [](Operation *op) { return WalkResult(checkOp(op)); };
  if (function.walk<WalkOrder::PreOrder>(check).wasInterrupted())
    return failure();

  bufferization::OneShotBufferizationOptions options;
  bufferization::BufferizationState state;
  if (failed(bufferization::eliminateEmptyTensors(rewriter, function)) ||
      failed(bringBackCarriedTensors(function)) ||
      failed(bufferization::runOneShotBufferize(function, options, state)))
    return failure();

  multiplyInPlace(function);

  // The ops in such a loop are parallel themselves, and its iterations could
  // not share temporaries if they ran side by side.
  auto serialize = [&](scf::ForallOp loop) {
    return WalkResult(scf::forallToForLoop(rewriter, loop));
  };
  return failure(function.walk(serialize).wasInterrupted());
}

namespace {
struct BufferizePass : sluice::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (isExported(function) && !function->hasAttr(kSignatureAttr) &&
          (failed(bufferizeFunction(function)) ||
           failed(reviewCopies(function))))
        return signalPassFailure();
  }

private:
  LogicalResult reviewCopies(func::FuncOp function) {
    if (!usesCaches(function))
      return success();
    // One-Shot Bufferize leaves copies between equal views for these to erase.
    OpPassManager cleanup(func::FuncOp::getOperationName());
    cleanup.addPass(createCanonicalizerPass());
    cleanup.addPass(createCSEPass());
    if (failed(runPipeline(cleanup, function)))
      return failure();
    eraseSelfCopies(function);
    warnOfCacheCopies(function);
    return success();
  }
};
} // namespace
