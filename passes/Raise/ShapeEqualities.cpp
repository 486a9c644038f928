//===- ShapeEqualities.cpp - Which sizes an op shows to be equal ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/ShapeFacts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::sluice::raising;

/// Calls `callback` with each loop and each operand size that must equal it.
static void forEachLoopSize(ShapeFacts &facts, linalg::LinalgOp op,
                            function_ref<void(unsigned, Size)> callback) {
  for (auto [operand, map] :
       llvm::zip(op->getOperands(), op.getIndexingMapsArray())) {
    if (!isa<RankedTensorType>(operand.getType()))
      continue;
    for (auto [dim, expr] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        callback(loop.getPosition(), facts.getShape(operand)[dim]);
  }
}

Shape ShapeFacts::getLoopShape(linalg::LinalgOp op) {
  // The verifier ensures that each loop indexes some dimension on its own.
  Shape loops(op.getNumLoops());
  SmallVector<bool> found(loops.size());
  forEachLoopSize(*this, op, [&](unsigned loop, const Size &size) {
    if (!std::exchange(found[loop], true) || size.isStatic())
      loops[loop] = size;
  });
  return loops;
}

void ShapeFacts::equate(const Size &lhs, const Size &rhs) {
  Size older = resolve(lhs), newer = resolve(rhs);
  if (older.getSymbols().size() == 1 && newer.getSymbols().size() == 1 &&
      older.getSymbols().front() > newer.getSymbols().front())
    std::swap(older, newer);
  // Solves `side = other` for the only symbol of `side`. Counts of blocks are
  // never solved for, nor with, so that no symbol is defined by itself.
  auto solve = [&](const Size &side, const Size &other) {
    if (side.getSymbols().size() != 1)
      return false;
    unsigned symbol = side.getSymbols().front();
    std::optional<Size> value = other.dividedBy(side.getFactor());
    if (!value || !symbols[symbol].source ||
        llvm::any_of(other.getSymbols(), [&](unsigned used) {
          return used == symbol || !symbols[used].source;
        }))
      return false;
    symbols[symbol].equal = value;
    return true;
  };
  if (!solve(newer, older))
    solve(older, newer);
}

void ShapeFacts::require(Operation *op, const Size &lhs, const Size &rhs) {
  if (op->getBlock() == entry)
    equate(lhs, rhs);
}

bool ShapeFacts::isMaxOfOneAnd(Value integer, const Size &size,
                               unsigned levels) {
  std::optional<Size> value = getValue(integer);
  if (value == Size(1) || value == size)
    return true;
  auto max = integer.getDefiningOp<arith::MaxSIOp>();
  return max && levels != 0 && isMaxOfOneAnd(max.getLhs(), size, levels - 1) &&
         isMaxOfOneAnd(max.getRhs(), size, levels - 1);
}

/// The loop whose index is `index`, or is that unless a size is 1.
static std::optional<unsigned> getBroadcastLoop(Value index) {
  if (auto select = index.getDefiningOp<arith::SelectOp>();
      select && matchPattern(select.getTrueValue(), m_Zero()))
    index = select.getFalseValue();
  auto loop = index.getDefiningOp<linalg::IndexOp>();
  return loop ? std::optional<unsigned>(loop.getDim()) : std::nullopt;
}

/// torch-mlir broadcasts a dimension of size `n` to `max(n, 1)`. That is `n`,
/// or else the broadcast reads an element of an empty tensor.
void ShapeFacts::learnFromBroadcast(linalg::LinalgOp op, ArrayRef<Size> loops) {
  constexpr unsigned kMaxLevels = 8;
  if (llvm::count_if(loops, [](const Size &n) { return !n.isStatic(); }) != 1 ||
      llvm::is_contained(loops, Size(0)))
    return;
  for (auto extract : op.getBlock()->getOps<tensor::ExtractOp>()) {
    for (auto [index, size] :
         llvm::zip_equal(extract.getIndices(), getShape(extract.getTensor()))) {
      std::optional<unsigned> loop = getBroadcastLoop(index);
      if (!loop || loops[*loop].isStatic() || size.isStatic())
        continue;
      unsigned symbol = loops[*loop].getSymbols().front();
      Value source = symbols[symbol].source;
      if (source && source.getDefiningOp<arith::MaxSIOp>() &&
          isMaxOfOneAnd(source, size, kMaxLevels) &&
          getValue(source) != Size(1))
        equate(Size::getSymbol(symbol), size);
    }
  }
}

void ShapeFacts::learnFrom(Operation *op) {
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    if (!linalgOp.hasPureTensorSemantics() || !linalgOp.hasDynamicShape())
      return;
    Shape loops = getLoopShape(linalgOp);
    forEachLoopSize(*this, linalgOp, [&](unsigned loop, const Size &size) {
      equate(loops[loop], size);
    });
    learnFromBroadcast(linalgOp, loops);
  } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    auto cmp = assertion.getArg().getDefiningOp<arith::CmpIOp>();
    if (!cmp || cmp.getPredicate() != arith::CmpIPredicate::eq)
      return;
    std::optional<Size> lhs = getValue(cmp.getLhs());
    std::optional<Size> rhs = getValue(cmp.getRhs());
    if (lhs && rhs)
      equate(*lhs, *rhs);
  } else if (isa<tensor::ExpandShapeOp, tensor::ReshapeOp, tensor::CastOp>(
                 op) ||
             op->hasTrait<OpTrait::Elementwise>()) {
    if (op->getNumOperands() == 0 || op->getNumResults() == 0)
      return;
    Value source = op->getOperand(0), result = op->getResult(0);
    if (!isa<RankedTensorType>(source.getType()) ||
        !isa<RankedTensorType>(result.getType()))
      return;
    if (isa<tensor::ExpandShapeOp, tensor::ReshapeOp>(op))
      return equate(getProduct(getShape(source)), getProduct(getShape(result)));
    for (Value operand : op->getOperands())
      if (isa<RankedTensorType>(operand.getType()))
        for (auto [lhs, rhs] : llvm::zip(getShape(operand), getShape(result)))
          equate(lhs, rhs);
  }
}
