//===- Collectives.cpp - Raising collectives ------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Collectives.h"

#include "Raise/Raiser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Shard/Transforms/Simplifications.h"
#include "mlir/Dialect/Shard/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;
using Kind = Collective::Kind;

static StringRef getStartName(Kind kind) {
  if (kind == Kind::AllGather)
    return AllGatherStartOp::getOperationName();
  return kind == Kind::AllReduce ? AllReduceStartOp::getOperationName()
                                 : ReduceScatterStartOp::getOperationName();
}

static bool isReducible(Type type) {
  return isWide(type) || type.isF64() ||
         (type.isSignlessInteger() &&
          llvm::is_contained({8U, 16U, 32U, 64U},
                             type.getIntOrFloatBitWidth()));
}

/// C2.
static LogicalResult checkTypes(const Collective &collective,
                                const NearMissReporter &decline) {
  auto type = dyn_cast<RankedTensorType>(collective.input.getType());
  if (!type || type.getEncoding() ||
      type.getRank() > StartOpInterface::kMostRank)
    return decline("C2", "{0} is not a dense tensor of rank at most {1}",
                   collective.input.getType(), StartOpInterface::kMostRank);
  if (collective.kind != Kind::AllReduce &&
      (collective.dimension < 0 || collective.dimension >= type.getRank()))
    return decline("C2", "{0} has no axis {1}", type, collective.dimension);
  Type from = type.getElementType(),
       to = collective.elements ? collective.elements : from;
  if (collective.kind == Kind::AllGather) {
    if (isReducible(to) || isSupportedNarrow(to) || to.isSignlessInteger(1) ||
        isa<Float8E8M0FNUType>(to))
      return success();
    return decline("C2", "it cannot carry {0}", to);
  }
  using enum shard::ReductionKind;
  bool isBitwise = llvm::is_contained({BitwiseAnd, BitwiseOr, BitwiseXor},
                                      collective.reduction);
  if (!from.isSignlessIntOrFloat() || !isReducible(to) ||
      collective.reduction == Generic || (isBitwise && !to.isInteger()))
    return decline("C2", "it has no reduction '{0}' of {1} to {2}",
                   shard::stringifyReductionKind(collective.reduction), from,
                   to);
  return success();
}

/// Integers are signed, but for `i1`.
static Value convertElements(KernelBuilder &b, Value tensor, Type to) {
  Type from = getElementTypeOrSelf(tensor);
  Type type = cast<TensorType>(tensor.getType()).clone(to);
  if (from.isInteger(1))
    return to.isInteger() ? Value(b.wrap(tensor).to(to))
                          : arith::UIToFPOp::create(b, type, tensor);
  if (from.isInteger())
    return to.isInteger() ? Value(b.wrap(tensor).toSigned(to))
                          : arith::SIToFPOp::create(b, type, tensor);
  return to.isInteger() ? arith::FPToSIOp::create(b, type, tensor)
                        : b.convertFloat(tensor, to);
}

Value raising::buildCollective(Operation *source,
                               const Collective &collective) {
  auto [kind, input, grid, axes, reduction, dimension, elements] = collective;
  NearMissReporter decline(source->getLoc(), getStartName(kind));
  if (!countRanks(grid)) {
    decline("C1", "its grid does not have a static size from 1 to {0}",
            kMostRanks);
    return nullptr;
  }
  if (failed(checkTypes(collective, decline)))
    return nullptr;
  int64_t members = shard::collectiveProcessGroupSize(axes, grid);
  auto type = cast<TensorType>(input.getType());
  if (kind == Kind::ReduceScatter && !type.isDynamicDim(dimension) &&
      type.getDimSize(dimension) % members != 0) {
    decline("C2", "{0} ranks cannot share {1}", members, type);
    return nullptr;
  }

  KernelBuilder b(source->getLoc(), source);
  if (elements && elements != type.getElementType())
    input = convertElements(b, input, elements);
  auto future = b.getType<FutureType>(ArrayRef<Type>());
  APInt axis(64, dimension);
  StartOpInterface start;
  if (kind == Kind::AllGather)
    start = AllGatherStartOp::create(b, future, input, ValueRange(),
                                     grid.getSymName(), axes, axis);
  else if (kind == Kind::AllReduce)
    start = AllReduceStartOp::create(b, future, input, ValueRange(),
                                     grid.getSymName(), axes, reduction);
  else
    start =
        ReduceScatterStartOp::create(b, future, input, ValueRange(),
                                     grid.getSymName(), axes, reduction, axis);
  Value result = start->getResult(0);
  result.setType(b.getType<FutureType>(
      Type(start.getResultType(input.getType(), members))));
  return WaitOp::create(b, result).getResult(0);
}

template <typename OpT>
static void raiseShardOp(OpT op, Kind kind, shard::ReductionKind reduction,
                         int64_t dimension) {
  Value result = op.getResult();
  auto grid =
      SymbolTable::lookupNearestSymbolFrom<shard::GridOp>(op, op.getGridAttr());
  Value raised = buildCollective(
      op, {kind, op.getInput(), grid, llvm::to_vector(op.getGridAxes()),
           reduction, dimension, getElementTypeOrSelf(result)});
  if (!raised)
    return;
  result.replaceAllUsesWith(OpBuilder(op).createOrFold<tensor::CastOp>(
      op.getLoc(), result.getType(), raised));
  op.erase();
}

void raising::raiseShardCollectives(Operation *root) {
  root->walk([](Operation *found) {
    TypeSwitch<Operation *>(found)
        .Case([](shard::AllGatherOp op) {
          raiseShardOp(op, Kind::AllGather, shard::ReductionKind::Sum,
                       op.getGatherAxisAttr().getInt());
        })
        .Case([](shard::AllReduceOp op) {
          raiseShardOp(op, Kind::AllReduce, op.getReduction(), 0);
        })
        .Case([](shard::ReduceScatterOp op) {
          raiseShardOp(op, Kind::ReduceScatter, op.getReduction(),
                       op.getScatterAxisAttr().getInt());
        });
  });
}

void raising::expandGridQueries(Operation *root) {
  SmallVector<Operation *> queries;
  root->walk([&](Operation *op) {
    if (isa<shard::AllSliceOp, shard::GridShapeOp, shard::ProcessMultiIndexOp>(
            op))
      queries.push_back(op);
  });
  if (!queries.empty()) {
    SymbolTableCollection symbols;
    RewritePatternSet patterns(root->getContext());
    shard::populateAllOpLoweringPatterns(patterns, symbols);
    shard::populateFoldingPatterns(patterns, symbols);
    (void)applyOpPatternsGreedily(
        queries, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
  }
  // Only the host knows the rank, so a kernel's body must take it from outside.
  root->walk([](shard::ProcessLinearIndexOp op) {
    auto function = dyn_cast_if_present<FunctionOpInterface>(
        op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
    if (function)
      op->moveBefore(&function.front(), function.front().begin());
  });
}
