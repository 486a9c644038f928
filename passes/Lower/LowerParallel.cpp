//===- LowerParallel.cpp - Run parallel loops on threads ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/HostBuilder.h"
#include "Support/KernelBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sluice/Passes/Lower.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_LOWERPARALLELPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Replaces `loop` with a sequential loop over all its iterations, from 0.
static scf::ForOp flatten(scf::ParallelOp loop) {
  KernelBuilder b(loop.getLoc(), loop);
  SmallVector<Value> counts;
  Int total = b.index(1);
  for (auto [lower, upper, step] : llvm::zip_equal(
           loop.getLowerBound(), loop.getUpperBound(), loop.getStep())) {
    Int end = b.wrap(b.createOrFold<arith::MaxSIOp>(lower, upper));
    counts.push_back((end - lower).ceilDiv(step));
    total = total * counts.back();
  }

  Value zero = b.index(0);
  auto flat = scf::ForOp::create(b, zero, total, b.index(1));
  b.setInsertionPointToStart(flat.getBody());
  SmallVector<Value> indices(counts.size());
  Int rest = b.wrap(flat.getInductionVar());
  for (size_t i : llvm::reverse(llvm::seq(counts.size()))) {
    Int position = i == 0 ? rest : rest % counts[i];
    indices[i] = position * loop.getStep()[i] + loop.getLowerBound()[i];
    if (i != 0)
      rest = rest / counts[i];
  }

  IRRewriter rewriter(b);
  rewriter.eraseOp(loop.getBody()->getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(), flat.getBody()->getTerminator(),
                             indices);
  rewriter.eraseOp(loop);
  return flat;
}

static LogicalResult runOnThreads(scf::ForOp loop, HostBuilder &b) {
  SetVector<Value> used;
  used.insert(loop.getStep());
  getUsedValuesDefinedAbove(loop.getRegion(), used);
  SmallVector<Operation *> constants;
  SmallVector<Value> captured;
  for (Value value : used) {
    Operation *op = value.getDefiningOp();
    if (op && op->hasTrait<OpTrait::ConstantLike>())
      constants.push_back(op);
    else if (b.getConverter().convertType(value.getType()))
      captured.push_back(value);
    else
      return emitError(loop.getLoc()) << "cannot pass a value of type "
                                      << value.getType() << " to a thread";
  }

  b.moveBefore(loop);
  Value captures = b.aggregate(llvm::map_to_vector(
      captured, [&](Value value) { return b.toLLVM(value); }));
  auto buildBody = [&](ValueRange arguments) {
    IRMapping mapping;
    for (Operation *constant : constants)
      b.clone(*constant, mapping);
    Value loaded = LLVM::LoadOp::create(b, captures.getType(), arguments[0]);
    for (auto [index, value] : llvm::enumerate(captured)) {
      Value field =
          LLVM::ExtractValueOp::create(b, loaded, static_cast<int64_t>(index));
      mapping.map(value, b.fromLLVM(field, value.getType()));
    }
    Value begin = b.fromLLVM(arguments[1], b.getIndexType());
    Value end = b.fromLLVM(arguments[2], b.getIndexType());
    auto part = cast<scf::ForOp>(b.clone(*loop, mapping));
    part.setLowerBound(begin);
    part.setUpperBound(end);
    return Value();
  };
  LLVM::LLVMFuncOp body = b.defineFunction(
      "sluice.loop", {b.getPointerType(), b.getI64Type(), b.getI64Type()},
      buildBody);

  b.callRuntimeOrReturn("sluiceParallelFor",
                        {LLVM::AddressOfOp::create(b, body), b.spill(captures),
                         b.toLLVM(loop.getUpperBound())});
  loop.erase();
  return success();
}

namespace {
struct LowerParallelPass
    : sluice::impl::LowerParallelPassBase<LowerParallelPass> {
  void runOnOperation() override {
    SmallVector<scf::ParallelOp> loops;
    for (auto function : getOperation().getOps<func::FuncOp>())
      function.walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
        if (loop.getNumReductions() != 0)
          return WalkResult::advance();
        loops.push_back(loop);
        return WalkResult::skip();
      });

    HostBuilder b(getOperation());
    for (scf::ParallelOp loop : loops)
      if (failed(runOnThreads(flatten(loop), b)))
        return signalPassFailure();
  }
};
} // namespace
