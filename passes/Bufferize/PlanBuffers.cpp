//===- PlanBuffers.cpp - Move results and temporaries to the caller -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Bufferize/Workspace.h"
#include "Support/Caches.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Passes/Bufferize.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "sluice/Passes/Bufferize.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;

static LogicalResult checkArgumentsAreOnlyRead(func::FuncOp function) {
  BufferViewFlowAnalysis aliases(function);
  for (BlockArgument argument : function.getArguments()) {
    if (!isa<MemRefType>(argument.getType()) ||
        getDonatedResult(function, argument.getArgNumber()))
      continue;
    for (Value alias : aliases.resolve(argument))
      for (Operation *user : alias.getUsers())
        if (hasEffect<MemoryEffects::Write>(user, alias))
          return emitError(user->getLoc())
                 << "a compiled function cannot write its argument '"
                 << getArgumentName(function, argument.getArgNumber())
                 << "'; return a new buffer instead";
  }
  return success();
}

/// The allocation that holds exactly the elements of `result`, in order.
static memref::AllocOp findStorage(Value result) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(result.getDefiningOp()))
    result = result.getDefiningOp()->getOperand(0);
  auto allocation = result.getDefiningOp<memref::AllocOp>();
  return allocation && allocation.getType().getLayout().isIdentity()
             ? allocation
             : nullptr;
}

/// Views the contiguous `buffer` with the shape of `allocation`.
static Value reshapeLike(Value buffer, memref::AllocOp allocation) {
  MemRefType type = allocation.getType();
  KernelBuilder b(allocation.getLoc(), allocation);
  SmallVector<OpFoldResult> sizes = allocation.getMixedSizes();
  SmallVector<OpFoldResult> strides(type.getRank());
  SmallVector<int64_t> staticStrides = type.getStridesAndOffset().first;
  Int stride = b.index(1);
  for (int64_t i = type.getRank() - 1; i >= 0; --i) {
    strides[i] = ShapedType::isStatic(staticStrides[i])
                     ? OpFoldResult(b.getIndexAttr(staticStrides[i]))
                     : OpFoldResult(stride);
    stride = stride * getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[i]);
  }
  return memref::ReinterpretCastOp::create(b, type, buffer, b.getIndexAttr(0),
                                           sizes, strides);
}

/// Folds, merges equal values, and drops assertions that say nothing new.
static void simplify(func::FuncOp function) {
  (void)applyPatternsGreedily(function, FrozenRewritePatternSet());
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  (void)applyPatternsGreedily(function, FrozenRewritePatternSet());
  DenseSet<Value> asserted;
  for (auto op : llvm::make_early_inc_range(function.getOps<cf::AssertOp>()))
    if (matchPattern(op.getArg(), m_One()) ||
        !asserted.insert(op.getArg()).second)
      op.erase();
}

namespace {
class BufferPlanner {
public:
  BufferPlanner(func::FuncOp function, FunctionType signature)
      : function(function), signature(signature),
        returnOp(function.front().getTerminator()),
        shapes(func::FuncOp::create(function.getLoc(),
                                    (function.getName() + ".shapes").str(),
                                    getShapesType(signature))),
        slice(function, *shapes->addEntryBlock()),
        donors(signature.getNumResults()) {
    for (BlockArgument argument : function.getArguments())
      if (auto result = getDonatedResult(function, argument.getArgNumber()))
        donors[*result] = argument;
  }

  LogicalResult plan(SymbolTable &symbols) {
    moveAssertions();
    SmallVector<Value> sizes;
    if (failed(computeResultSizes(sizes)))
      return failure();
    SmallVector<Operation *> storage = chooseResultStorage();
    FailureOr<WorkspaceLayout> layout =
        layOutWorkspace(function, storage, slice);
    if (failed(layout))
      return failure();
    sizes.push_back(layout->bytes);
    func::ReturnOp::create(slice.getBuilder(), sizes);

    IRMapping inFunction = repeatShapesInFunction();
    placeResults(storage);
    placeTemporaries(*layout, inFunction);
    function.setFunctionType(getPlannedType(signature));
    resizeAttributes();
    simplify(function);

    simplify(*shapes);
    shapes->setPrivate();
    StringAttr name =
        symbols.insert(shapes.release(), std::next(function->getIterator()));
    function->setAttr(kShapesAttr, FlatSymbolRefAttr::get(name));
    return success();
  }

private:
  /// An assertion that is always reached, and needs no data, can fail before
  /// any work has been done.
  void moveAssertions() {
    for (auto op : llvm::make_early_inc_range(function.getOps<cf::AssertOp>()))
      if (Value condition = slice.getValue(op.getArg())) {
        cf::AssertOp::create(slice.getBuilder(), op.getLoc(), condition,
                             op.getMsg());
        op.erase();
      }
  }

  LogicalResult computeResultSizes(SmallVectorImpl<Value> &sizes) {
    for (auto [index, result] : llvm::enumerate(returnOp->getOperands())) {
      auto type = cast<MemRefType>(result.getType());
      for (int64_t i = 0; i < type.getRank(); ++i) {
        if (!type.isDynamicDim(i))
          continue;
        sizes.push_back(slice.getSize(result, i));
        if (!sizes.back())
          return emitError(result.getLoc())
                 << "dimension " << i << " of result " << index
                 << " depends on data; it must follow from the arguments' "
                    "shapes";
      }
    }
    return success();
  }

  /// For each result, the allocation that its buffer replaces, or null.
  SmallVector<Operation *> chooseResultStorage() {
    SmallVector<Operation *> storage;
    for (auto [result, donor] :
         llvm::zip_equal(returnOp->getOperands(), donors)) {
      Operation *allocation = donor ? nullptr : findStorage(result);
      storage.push_back(llvm::is_contained(storage, allocation) ? nullptr
                                                                : allocation);
    }
    return storage;
  }

  /// The function needs the workspace's offsets too.
  IRMapping repeatShapesInFunction() {
    KernelBuilder b(function.getLoc(), &function.front().front());
    IRMapping mapping;
    unsigned next = 0;
    for (BlockArgument argument : function.getArguments())
      for (auto [index, size] :
           llvm::enumerate(getParameterShape(argument.getType())))
        if (ShapedType::isDynamic(size))
          mapping.map(shapes->getArgument(next++),
                      Value(b.dim(argument, index)));
    for (Operation &op : shapes->front().without_terminator())
      if (!isa<cf::AssertOp>(op))
        b.clone(op, mapping);
    return mapping;
  }

  void placeResults(ArrayRef<Operation *> storage) {
    ImplicitLocOpBuilder b(returnOp->getLoc(), returnOp);
    for (auto [result, allocation, donor] :
         llvm::zip_equal(returnOp->getOpOperands(), storage, donors)) {
      Value buffer =
          function.front().addArgument(result.get().getType(), b.getLoc());
      if (donor && getOrigin(result.get()) == donor)
        continue;
      if (!allocation) {
        auto copy = memref::CopyOp::create(b, result.get(), buffer);
        // Other results may still need what the donated buffer holds.
        if (donor)
          b.setInsertionPoint(copy);
        continue;
      }
      bool isReshaped = result.get() != allocation->getResult(0);
      Value view = isReshaped
                       ? reshapeLike(buffer, cast<memref::AllocOp>(allocation))
                       : buffer;
      allocation->getResult(0).replaceAllUsesWith(view);
      allocation->erase();
    }
    returnOp->setOperands({});
  }

  void placeTemporaries(const WorkspaceLayout &layout,
                        const IRMapping &inFunction) {
    Value workspace = function.front().addArgument(
        getPlannedType(signature).getInputs().back(), function.getLoc());
    for (auto [allocation, offset] : layout.offsets) {
      IRRewriter rewriter(allocation);
      rewriter.replaceOpWithNewOp<memref::ViewOp>(
          allocation, allocation->getResult(0).getType(), workspace,
          inFunction.lookup(offset), allocation->getOperands());
    }
  }

  void resizeAttributes() {
    function.removeResAttrsAttr();
    if (ArrayAttr old = function.getArgAttrsAttr()) {
      SmallVector<Attribute> attributes(old.getValue());
      attributes.resize(function.getNumArguments(),
                        DictionaryAttr::get(function.getContext()));
      function.setAllArgAttrs(attributes);
    }
  }

  func::FuncOp function;
  FunctionType signature;
  Operation *returnOp;
  OwningOpRef<func::FuncOp> shapes;
  ShapeSlice slice;
  /// For each result, the argument whose buffer it has, or null.
  SmallVector<Value> donors;
};
} // namespace

static LogicalResult planBuffers(func::FuncOp function, SymbolTable &symbols) {
  FailureOr<FunctionType> signature = readSignature(function);
  if (failed(signature) || failed(checkArgumentsAreOnlyRead(function)))
    return failure();
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return emitError(function.getLoc(),
                     "expected one block that ends in 'func.return'");
  function.walk([](memref::DeallocOp op) { op.erase(); });
  return BufferPlanner(function, *signature).plan(symbols);
}

namespace {
struct PlanBuffersPass : sluice::impl::PlanBuffersPassBase<PlanBuffersPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (isExported(function) && !function->hasAttr(kShapesAttr) &&
          failed(planBuffers(function, symbols)))
        return signalPassFailure();
  }
};
} // namespace
