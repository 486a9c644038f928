//===- InlineCalls.cpp - Inline every call in a public function -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Upstream's inliner asks each dialect for permission and leaves what it cannot
// inline. Here inlining is a must, of foreign ops too, and its failure an
// error.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "sluice/Passes/Bufferize.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_INLINECALLSPASS
#include "sluice/Passes/Bufferize.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

/// Limits that turn runaway inlining into an error.
static constexpr int64_t kMaxInlinedOps = 1000000;
static constexpr size_t kMaxCallDepth = 256;

static SmallVector<func::CallOp> findCalls(func::FuncOp function) {
  SmallVector<func::CallOp> calls;
  function.walk([&](func::CallOp call) { calls.push_back(call); });
  return calls;
}

static void inlineCall(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  for (Operation &op : callee.front().without_terminator())
    builder.clone(op, mapping);
  Operation *terminator = callee.front().getTerminator();
  for (auto [result, returned] :
       llvm::zip_equal(call.getResults(), terminator->getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
}

/// Upstream's symbol DCE fails on an unregistered op with a region, such as a
/// foreign scatter, since that might be a symbol table. Here any mention of a
/// name keeps its symbol.
static void eraseUnusedSymbols(ModuleOp module) {
  SymbolTable symbols(module);
  SetVector<Operation *> live;
  for (Operation &op : module.getOps()) {
    auto symbol = dyn_cast<SymbolOpInterface>(op);
    if (!symbol || symbol.isPublic() || !op.use_empty())
      live.insert(&op);
  }
  for (size_t next = 0; next < live.size(); ++next)
    live[next]->walk([&](Operation *op) {
      op->getAttrDictionary().walk([&](SymbolRefAttr name) {
        if (Operation *symbol = symbols.lookup(name.getRootReference()))
          live.insert(symbol);
      });
    });
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (!live.contains(&op))
      op.erase();
}

namespace {
class CallInliner {
public:
  explicit CallInliner(ModuleOp module) : symbols(module) {}

  /// Inlines from the leaves up, so that each function is visited once.
  LogicalResult flatten(func::FuncOp function) {
    if (sizes.contains(function))
      return success();
    active.insert(function);
    for (func::CallOp call : findCalls(function)) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (failed(checkCallee(call, callee)) || failed(flatten(callee)))
        return failure();
      numInlinedOps += sizes.lookup(callee);
      if (numInlinedOps > kMaxInlinedOps)
        return emitError(call.getLoc())
               << "inlining makes more than " << kMaxInlinedOps << " ops";
      inlineCall(call, callee);
    }
    active.erase(function);
    int64_t &size = sizes[function];
    function.walk([&](Operation *) { ++size; });
    return success();
  }

private:
  LogicalResult checkCallee(func::CallOp call, func::FuncOp callee) const {
    auto refuse = [&] {
      return emitError(call.getLoc())
             << "cannot compile the call of '" << call.getCallee() << "': ";
    };
    if (!callee || callee.isExternal())
      return refuse() << "the function has no body";
    if (active.contains(callee))
      return refuse() << "it is recursive";
    if (active.size() >= kMaxCallDepth)
      return refuse() << "calls nest more than " << kMaxCallDepth << " deep";
    if (!callee.getBody().hasOneBlock() ||
        !isa<func::ReturnOp>(callee.front().back()))
      return refuse() << "the function has unstructured control flow, which "
                         "--lift-cf-to-scf removes";
    return success();
  }

  SymbolTable symbols;
  DenseSet<Operation *> active;
  DenseMap<Operation *, int64_t> sizes;
  int64_t numInlinedOps = 0;
};

struct InlineCallsPass : sluice::impl::InlineCallsPassBase<InlineCallsPass> {
  void runOnOperation() override {
    CallInliner inliner(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (isExported(function) && !function->hasAttr(kShapesAttr) &&
          failed(inliner.flatten(function)))
        return signalPassFailure();
    eraseUnusedSymbols(getOperation());
  }
};
} // namespace
