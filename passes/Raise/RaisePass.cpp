//===- RaisePass.cpp - The pass that finds sluice ops ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Passes/Raise.h"

#include "Raise/Collectives.h"
#include "Raise/ForeignOps.h"
#include "Raise/Raiser.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_RAISEPASS
#include "sluice/Passes/Raise.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

using RaisePattern = void (*)(Raiser &, Operation *);

/// The ops that patterns look at, in program order.
static SmallVector<Operation *> collectOps(Region &body) {
  SmallVector<Operation *> ops;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    // The tracer reads the bodies of linalg ops. What the regions of an unknown
    // op mean, we cannot know.
    bool isOpaque = !op->isRegistered() ||
                    isa<FusionOp, linalg::LinalgOp, FunctionOpInterface>(op);
    return isOpaque ? WalkResult::skip() : WalkResult::advance();
  });
  return ops;
}

/// Offers each op to each pattern once. Returns whether any matched.
static bool applyPatterns(Region &body, ArrayRef<RaisePattern> patterns) {
  Raiser raiser(body);
  for (Operation *op : collectOps(body)) {
    raiser.visit(op);
    for (RaisePattern pattern : patterns)
      pattern(raiser, op);
  }
  return raiser.finish();
}

static void raiseFunction(Region &body) {
  llvm::for_each(collectOps(body), expandForeignAttention);
  // Attention goes first, or its two products might be raised one by one.
  bool changed = applyPatterns(body, {raiseCacheUpdate, raiseAttention});
  changed |=
      applyPatterns(body, {raiseQuantize, raiseScaledMatmul, forwardResult});
  // Folding a rounding counts uses, so it waits until the dead ones are gone.
  if (changed)
    applyPatterns(body, {foldResultRounding, forwardResult});
}

namespace {

struct RaisePass : sluice::impl::RaisePassBase<RaisePass> {
  void runOnOperation() override {
    raiseTorchCollectives(getOperation());
    raiseShardCollectives(getOperation());
    getOperation()->walk([](FunctionOpInterface function) {
      if (!function.isExternal())
        raiseFunction(function.getFunctionBody());
    });
  }
};

} // namespace
