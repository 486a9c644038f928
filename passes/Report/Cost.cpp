//===- Cost.cpp - The bytes and FLOPs of an op ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Cost.h"

#include "Report/KernelUses.h"
#include "Support/PassUtils.h"
#include "Tile/Attention/Attention.h"
#include "Tile/Matmul.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;

static bool isArray(Value value) {
  return isa<RankedTensorType, MemRefType>(value.getType());
}

static int64_t getRank(Value array) {
  return cast<ShapedType>(array.getType()).getRank();
}

static int64_t getElementBits(Value array) {
  Type element = getElementTypeOrSelf(array);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
}

/// The page size if `op` launches one of attention's kernels, else zero.
static int64_t findPageSize(tile::LaunchOp op, tile::KernelOp kernel) {
  constexpr size_t kLeastOperands = 6;
  auto size = kernel->getAttrOfType<IntegerAttr>(tile::kPageSizeAttr);
  OperandRange inputs = op.getInputs();
  bool fits = size && inputs.size() >= kLeastOperands &&
              llvm::all_of(inputs.take_front(kLeastOperands), isArray) &&
              getRank(inputs[1]) > 0 && getRank(inputs[3]) == 2;
  return fits ? size.getValue().trySExtValue().value_or(0) : 0;
}

static tile::KernelOp findKernel(tile::LaunchOp op,
                                 SymbolTableCollection &symbols) {
  return symbols.lookupNearestSymbolFrom<tile::KernelOp>(op,
                                                         op.getKernelAttr());
}

namespace {
class CostBuilder {
public:
  explicit CostBuilder(KernelBuilder &b) : b(b), cost{b.index(0), b.index(0)} {}

  Cost getCost() const { return cost; }

  void add(linalg::LinalgOp op);
  void add(ScaledMatmulOp op);
  void add(CacheUpdateOp op);
  void add(PagedAttentionOp op);
  void add(tensor::InsertSliceOp op);
  void add(tile::LaunchOp op, tile::KernelOp kernel);
  /// An op that reads its operands and writes its results, whole.
  void addOpaque(Operation *op);

private:
  /// The product of the sizes from dimension `first` on.
  Int countElements(Value array, int64_t first = 0) {
    Int count = b.index(1);
    for (int64_t dimension = first; dimension < getRank(array); ++dimension)
      count = count * b.dim(array, dimension);
    return count;
  }

  void touch(Value array, Int elements) {
    cost.bytes =
        cost.bytes + elements * llvm::divideCeil(getElementBits(array), 8);
  }

  void touchAll(ValueRange values) {
    for (Value value : values)
      if (isArray(value))
        touch(value, countElements(value));
  }

  void multiply(Value lhs, Value rhs, Int terms) {
    cost.flops = cost.flops + terms * 2;
    cost.productBits =
        std::max({cost.productBits, getElementBits(lhs), getElementBits(rhs)});
  }

  /// Of a matrix, or a batch of them, with the rows of another.
  void multiplyRows(Value lhs, Value rhs) {
    Int terms = countElements(lhs);
    for (int64_t dimension : llvm::seq(getRank(rhs) - 1))
      terms = terms * b.dim(rhs, dimension);
    multiply(lhs, rhs, terms);
  }

  Int countIterations(linalg::LinalgOp op);
  /// `operands` start with those of a `sluice.paged_attention`.
  void addAttention(ValueRange operands, int64_t pageSize);

  KernelBuilder &b;
  Cost cost;
};
} // namespace

Int CostBuilder::countIterations(linalg::LinalgOp op) {
  Int count = b.index(1);
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    Value array;
    unsigned dimension = 0;
    if (succeeded(
            op.mapIterationSpaceDimToOperandDim(loop, array, dimension)) &&
        isArray(array))
      count = count * b.dim(array, dimension);
  }
  return count;
}

void CostBuilder::add(linalg::LinalgOp op) {
  SetVector<Value> read;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (op.payloadUsesValueFromOperand(operand))
      read.insert(operand->get());
  touchAll(read.getArrayRef());
  touchAll(op.getDpsInits());

  // The body may look elements up in arrays that are no operands.
  llvm::MapVector<Value, int64_t> lookups;
  op->walk([&](Operation *nested) {
    if (isa<memref::LoadOp, tensor::ExtractOp>(nested) &&
        nested->getOperand(0).getParentRegion()->isAncestor(
            op->getParentRegion()))
      ++lookups[nested->getOperand(0)];
  });
  for (auto [array, count] : lookups)
    if (!read.contains(array))
      touch(array, countElements(array).min(countIterations(op) * count));

  if (linalg::isaContractionOpInterface(op))
    multiply(op.getDpsInputs()[0], op.getDpsInputs()[1], countIterations(op));
}

void CostBuilder::add(ScaledMatmulOp op) {
  addOpaque(op);
  multiply(op.getLhs(), op.getRhs(),
           countElements(op.getLhs()) * b.dim(op.getOutput(), 1));
  // Groups may be empty.
  cost.isEstimate = op.getGroups() != nullptr;
}

void CostBuilder::add(CacheUpdateOp op) {
  touchAll(op.getRows());
  touchAll(op.getRows());
  touchAll(op.getPlaces());
}

void CostBuilder::addAttention(ValueRange operands, int64_t pageSize) {
  Value query = operands[0], keys = operands[1], table = operands[3];
  // The second query stands for the result, whatever that is rounded to.
  touchAll({query, query, table, operands[4], operands[5]});
  // The lengths are on the device, so each sequence is taken to fill its table.
  Int pages = countElements(table).min(b.dim(keys, 0));
  for (Value cache : operands)
    if (isArray(cache) && getRank(cache) > getRank(query))
      touch(cache, pages * countElements(cache, 1));
  multiply(query, keys, countElements(query) * b.dim(table, 1) * pageSize * 2);
  cost.isEstimate = true;
}

void CostBuilder::add(PagedAttentionOp op) {
  addAttention(op->getOperands(), op.getCaches()[0].shape.pageSize);
}

void CostBuilder::add(tensor::InsertSliceOp op) {
  touchAll({op.getSource(), op.getSource()});
}

void CostBuilder::add(tile::LaunchOp op, tile::KernelOp kernel) {
  if (int64_t pageSize = findPageSize(op, kernel))
    return addAttention(op.getInputs(), pageSize);
  KernelUses uses(kernel);
  auto getOperand = [&](BlockArgument argument) {
    return op.getKernelOperands()[argument.getArgNumber()];
  };
  if (kernel->hasAttr(tile::kGroupedAttr) && !uses.products.empty()) {
    auto [lhs, rhs] = uses.products.front();
    Value output = op.getKernelOperands().back();
    touchAll(op.getKernelOperands());
    multiply(getOperand(lhs), getOperand(rhs),
             countElements(output) * countElements(getOperand(lhs), 1));
    cost.isEstimate = true;
    return;
  }
  for (auto [lhs, rhs] : uses.products)
    multiplyRows(getOperand(lhs), getOperand(rhs));

  SetVector<Value> read, written, lookedUp;
  Int longest = b.index(0);
  for (auto [argument, use] : uses.arrays) {
    Value array = getOperand(argument);
    if (use.isIndexedByData) {
      lookedUp.insert(array);
      continue;
    }
    if (use.isRead)
      read.insert(array);
    if (use.isWritten)
      written.insert(array);
    if (!use.isFactor)
      longest = longest.max(countElements(array));
  }
  touchAll(read.getArrayRef());
  touchAll(written.getArrayRef());
  // A kernel looks up about one element for each that passes through it.
  for (Value array : lookedUp)
    touch(array, countElements(array).min(longest));
  cost.isEstimate = !lookedUp.empty();
}

void CostBuilder::addOpaque(Operation *op) {
  // torch-mlir's scatter takes updates, indices and what it updates in place.
  if (op->getName().getStringRef() == "tm_tensor.scatter" &&
      op->getNumOperands() == 3)
    return touchAll({op->getOperand(0), op->getOperand(0), op->getOperand(1)});
  SetVector<Value> read = getUsedValues(op);
  read.remove_if(
      [](Value value) { return !!value.getDefiningOp<tensor::EmptyOp>(); });
  touchAll(read.getArrayRef());
  touchAll(op->getResults());
}

Operation *reporting::findLastLaunch(Operation *op,
                                     SymbolTableCollection &symbols) {
  // Attention's kernels share their query, and a matmul's variants the result
  // that one of them writes.
  auto getShared = [&](Operation *candidate) -> Value {
    auto launch = dyn_cast<tile::LaunchOp>(candidate);
    if (!launch)
      return nullptr;
    if (findPageSize(launch, findKernel(launch, symbols)))
      return launch.getInputs().front();
    bool isVariant = launch.getWorkgroups().getDefiningOp<arith::SelectOp>() &&
                     !launch.getOutputs().empty();
    return isVariant ? launch.getOutputs().front() : nullptr;
  };
  Value shared = getShared(op);
  // The kernels differ, which tells them from those of the next op.
  DenseSet<Attribute> kernels;
  Operation *last = op;
  for (Operation *next = op; shared && next; next = next->getNextNode()) {
    if (isMemoryEffectFree(next) || isa<memref::AllocOp>(next))
      continue;
    if (getShared(next) != shared ||
        !kernels.insert(cast<tile::LaunchOp>(next).getKernelAttr()).second)
      break;
    last = next;
  }
  return last;
}

Cost reporting::buildCost(KernelBuilder &b, Operation *op,
                          SymbolTableCollection &symbols) {
  CostBuilder builder(b);
  TypeSwitch<Operation *>(op)
      .Case<linalg::LinalgOp, ScaledMatmulOp, CacheUpdateOp, PagedAttentionOp,
            tensor::InsertSliceOp>([&](auto known) { builder.add(known); })
      .Case([&](tile::LaunchOp launch) {
        builder.add(launch, findKernel(launch, symbols));
      })
      // Nothing says how much of their arrays these touch.
      .Case<gpu::LaunchOp, gpu::LaunchFuncOp, LoopLikeOpInterface,
            CallOpInterface, StartOpInterface, TableAccessOpInterface>(
          [](auto) {})
      .Default([&](Operation *other) { builder.addOpaque(other); });
  return builder.getCost();
}
