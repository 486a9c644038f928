//===- Fusable.cpp - Which ops a kernel can compute in registers ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuse/Fusable.h"
#include "Fuse/BlockOrder.h"
#include "Raise/DeadOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;

/// A kernel chooses among the parts of a tensor by computing them all.
static constexpr unsigned kMaxParts = 8;

bool fusion::isReshape(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ReshapeOp>(op);
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         OpTrait::hasElementwiseMappableTraits(op);
}

static bool fitsRegisters(Type type) {
  return type.isIndex() ||
         (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

/// Whether `type` is a number, or a dense tensor that has some.
static bool holdsNumbers(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return fitsRegisters(type);
  return !tensor.getEncoding() && !llvm::is_contained(tensor.getShape(), 0) &&
         fitsRegisters(tensor.getElementType());
}

bool fusion::worksOnNumbers(Operation *op) {
  return llvm::all_of(op->getOperandTypes(), holdsNumbers) &&
         llvm::all_of(op->getResultTypes(), holdsNumbers);
}

Operation *fusion::findUnfusableScalarOp(Operation *op, bool mayAssert) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return nullptr;
  for (Operation &nested : structured.getBlock()->without_terminator()) {
    bool isKnown = isArithmetic(&nested) || raising::isDivisionGuard(nested) ||
                   (mayAssert && isa<cf::AssertOp>(nested)) ||
                   isa<affine::AffineApplyOp, arith::ConstantOp,
                       linalg::IndexOp, tensor::ExtractOp>(nested);
    if (auto dim = dyn_cast<tensor::DimOp>(nested))
      isKnown = worksOnNumbers(dim) &&
                static_cast<uint64_t>(dim.getConstantIndex().value_or(-1)) <
                    dim.getSource().getType().getShape().size();
    if (!isKnown || !worksOnNumbers(&nested) ||
        llvm::any_of(nested.getResultTypes(), llvm::IsaPred<TensorType>))
      return &nested;
  }
  return nullptr;
}

bool fusion::isFusable(Operation *op, bool mayAssert) {
  if (op->getNumResults() == 0 ||
      !isa<TensorType>(op->getResult(0).getType()) || !worksOnNumbers(op))
    return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](linalg::LinalgOp structured) {
        auto isPermuted = [&](OpResult result) {
          return structured.getIndexingMapMatchingResult(result)
              .isPermutation();
        };
        return structured.getNumReductionLoops() == 0 &&
               llvm::all_of(structured->getResults(), isPermuted) &&
               !findUnfusableScalarOp(structured, mayAssert);
      })
      .Case([](tensor::ConcatOp concat) {
        return concat.getInputs().size() <= kMaxParts &&
               llvm::none_of(concat.getInputs().getTypes(), [&](Type type) {
                 return cast<TensorType>(type).isDynamicDim(concat.getDim());
               });
      })
      .Case([](tensor::FromElementsOp list) {
        return list.getElements().size() <= kMaxParts;
      })
      .Case<tensor::ExtractSliceOp, tensor::SplatOp>([](auto) { return true; })
      .Default([](Operation *other) {
        return isReshape(other) || isArithmetic(other);
      });
}

bool fusion::quantizesRows(Operation *op) {
  auto quantize = dyn_cast<QuantizeOp>(op);
  if (!quantize || !worksOnNumbers(op) || quantize.getBlock().empty())
    return false;
  return llvm::all_of(quantize.getBlock().drop_back(),
                      [](int64_t size) { return size == 1; }) &&
         llvm::all_of(
             ValueRange{quantize.getInput(), quantize.getScales()},
             [](Value tensor) {
               return ShapedType::isStatic(
                   cast<ShapedType>(tensor.getType()).getShape().back());
             });
}

SmallVector<OpOperand *> fusion::getReads(Operation *op) {
  if (isReshape(op))
    return {&op->getOpOperand(0)};
  SmallVector<OpOperand *> reads;
  op->walk([&](Operation *nested) {
    for (OpOperand &use : nested->getOpOperands())
      if (isa<TensorType>(use.get().getType()) && !raising::usesOnlyShape(use))
        reads.push_back(&use);
  });
  return reads;
}

bool fusion::readsInPlace(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op)
    return isReshape(use.getOwner()) || isArithmetic(use.getOwner());
  OpOperand *output = op.getDpsInitOperand(0);
  AffineMap from = op.getMatchingIndexingMap(&use);
  AffineMap to = op.getMatchingIndexingMap(output);
  if (op->getNumResults() != 1 || from.getNumResults() != to.getNumResults())
    return false;
  // An operand that is larger than the loops is refused by the op's verifier,
  // or by the checks of its sizes.
  return llvm::all_of(llvm::seq(to.getNumResults()), [&](unsigned dim) {
    return from.getResult(dim) == to.getResult(dim) ||
           (op.getShape(&use)[dim] == 1 && op.getShape(output)[dim] == 1);
  });
}

bool fusion::readsFrom(Operation *op, const OpSet &ops) {
  return llvm::any_of(getReads(op), [&](OpOperand *read) {
    return ops.contains(read->get().getDefiningOp());
  });
}

static bool isIntegerDivisor(OpOperand &use) {
  return use.getOperandNumber() == 1 &&
         isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
             use.getOwner());
}

/// Whether an element that `read` reads can become an index or an integer
/// divisor. A product's tile is padded with elements for which those may fault.
static bool mayFault(OpOperand &read) {
  auto op = dyn_cast<linalg::LinalgOp>(read.getOwner());
  if (!op)
    return isIntegerDivisor(read);
  SetVector<Value> derived;
  if (read.getOperandNumber() < op.getBlock()->getNumArguments())
    derived.insert(op.getMatchingBlockArgument(&read));
  for (size_t i = 0; i < derived.size(); ++i) {
    for (OpOperand &use : derived[i].getUses()) {
      if (isa<tensor::ExtractOp>(use.getOwner()) || isIntegerDivisor(use))
        return true;
      derived.insert_range(use.getOwner()->getResults());
    }
  }
  return false;
}

bool fusion::followsInPlace(Operation *op, const OpSet &followers) {
  return llvm::all_of(getReads(op), [&](OpOperand *read) {
    return !followers.contains(read->get().getDefiningOp()) ||
           (readsInPlace(*read) && !mayFault(*read));
  });
}

bool fusion::isCheap(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op);
      structured && structured.getNumReductionLoops() != 0)
    return false;
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (element.isIndex() || element.isInteger(32) || element.isInteger(64))
    return true;
  WalkResult walk = op->walk([](Operation *nested) {
    bool computes = isArithmetic(nested) && !isa<CastOpInterface>(nested) &&
                    isa<FloatType>(getElementTypeOrSelf(nested->getResult(0)));
    return computes ? WalkResult::interrupt() : WalkResult::advance();
  });
  return !walk.wasInterrupted() && !isa<QuantizeOp>(op);
}

bool fusion::isView(Operation *op) {
  return op && (fusion::isReshape(op) || isa<tensor::ExtractSliceOp>(op));
}

static bool isWrittenInPlace(OpOperand &use) {
  if (auto update = dyn_cast<CacheUpdateOp>(use.getOwner()))
    return use.getOperandNumber() < update.getCaches().size();
  auto fused = dyn_cast<FusionOp>(use.getOwner());
  return fused &&
         llvm::any_of(
             fused.getBody()->getArgument(use.getOperandNumber()).getUses(),
             isWrittenInPlace);
}

/// The tensors that a kernel reads for `op`: its own, and those from which it
/// extracts the op's scalars again.
static SmallVector<Value> getTensorsRead(Operation *op) {
  auto tensors = llvm::map_to_vector(
      fusion::getReads(op), [](OpOperand *read) { return read->get(); });
  SetVector<Operation *> scalarOps;
  auto addSources = [&](Operation *user) {
    for (Value operand : user->getOperands())
      if (operand.getType().isIntOrIndexOrFloat() && operand.getDefiningOp())
        scalarOps.insert(operand.getDefiningOp());
  };
  op->walk(addSources);
  for (size_t next = 0; next < scalarOps.size();) {
    Operation *scalarOp = scalarOps[next++];
    if (auto extract = dyn_cast<tensor::ExtractOp>(scalarOp))
      tensors.push_back(extract.getTensor());
    addSources(scalarOp);
  }
  return tensors;
}

Operation *fusion::findOverwriter(Operation *op, Operation *end) {
  SmallVector<Value> aliases;
  for (Value whole : getTensorsRead(op)) {
    while (isView(whole.getDefiningOp()))
      whole = whole.getDefiningOp()->getOperand(0);
    aliases.push_back(whole);
  }
  while (!aliases.empty()) {
    for (OpOperand &use : aliases.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (isView(user) && use.getOperandNumber() == 0)
        aliases.push_back(user->getResult(0));
      if (!isWrittenInPlace(use))
        continue;
      Operation *writer = end->getBlock()->findAncestorOpInBlock(*user);
      if (writer && !isBefore(end, writer))
        return user;
    }
  }
  return nullptr;
}
