//===- LowerTables.cpp - Ops on tables to calls and kernels ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// A batch becomes the runtime's ticket. The structures mirror those of
// Runtime/Tables/Protocol.h.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Lower/Exports.h"
#include "Support/Caches.h"
#include "Support/GpuModules.h"
#include "Support/PassUtils.h"
#include "Tables/Kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sluice/Passes/Lower.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_LOWERTABLESPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tables;
using runtime::BatchUse, runtime::BatchView;

namespace {
class TableLowering {
public:
  TableLowering(ModuleOp module, const Target &target)
      : host(module), launcher(module, target),
        tables(module.getOps<TableOp>()) {}

  void run(ArrayRef<Operation *> ops);

private:
  int64_t getNumber(FlatSymbolRefAttr table);
  BatchValues use(TableAccessOpInterface op, BatchUse use);
  void lower(PrefetchOp op);
  void lower(ReleaseBatchOp op);
  void lower(TableWriteOp op);
  void lower(EmbeddingUpdateOp op);
  void lower(EmbeddingBagOp op);

  HostBuilder host;
  Launcher launcher;
  SmallVector<TableOp> tables;
  /// Lookups that wait for the next one, to share its launch.
  SmallVector<std::pair<EmbeddingBagOp, BatchValues>> lookups;
  DenseSet<Operation *> joinsNext;
};
} // namespace

int64_t TableLowering::getNumber(FlatSymbolRefAttr table) {
  return llvm::find(tables, host.lookup(table.getValue())) - tables.begin();
}

BatchValues TableLowering::use(TableAccessOpInterface op, BatchUse use) {
  host.moveBefore(op);
  int64_t number = getNumber(op.getTableAttr());
  Value view = host.allocate(sizeof(BatchView));
  host.callRuntimeOrReturn(
      "sluiceUseBatch", {host.describe(op), host.i64(number), op->getOperand(0),
                         host.i64(llvm::to_underlying(use)), view});
  auto load = [&](Type type, size_t offset) -> Value {
    return LLVM::LoadOp::create(
        host, type, host.offset(view, static_cast<int64_t>(offset)));
  };
  Type pointer = host.getPointerType(), i64 = host.getI64Type();
  auto type = cast<ShapedType>(tables[number].getType());
  return {{type.getDimSize(0), type.getDimSize(1), getAbiType(type).code},
          type.getElementType(),
          {load(pointer, offsetof(BatchView, memory.cache)),
           load(pointer, offsetof(BatchView, memory.scratch)),
           load(i64, offsetof(BatchView, memory.lines))},
          load(pointer, offsetof(BatchView, places)),
          load(i64, offsetof(BatchView, count)),
          load(pointer, offsetof(BatchView, starts)),
          load(pointer, offsetof(BatchView, positions)),
          load(i64, offsetof(BatchView, rows)),
          load(pointer, offsetof(BatchView, bags)),
          load(pointer, offsetof(BatchView, gradients))};
}

void TableLowering::lower(PrefetchOp op) {
  host.moveBefore(op);
  KernelBuilder b(op.getLoc(), op);
  Value indices = op.getIndices(), ticket = host.allocate(sizeof(int64_t));
  host.callRuntimeOrReturn(
      "sluiceStartBatch",
      {host.i64(getNumber(op.getTableAttr())), host.getData(indices),
       b.dim(indices, 0).to(b.getI64Type()),
       host.i64(cast<MemRefType>(indices.getType()).getElementTypeBitWidth() /
                8),
       ticket});
  op->replaceAllUsesWith(LLVM::LoadOp::create(host, host.getI64Type(), ticket));
  op.erase();
}

void TableLowering::lower(ReleaseBatchOp op) {
  host.moveBefore(op);
  host.callRuntimeOrReturn("sluiceReleaseBatch", op->getOperand(0));
  op.erase();
}

static void requireRows(KernelBuilder &b, Operation *op, Value array,
                        Value count, StringRef expectation) {
  if (array)
    cf::AssertOp::create(
        b, b.dim(array, 0).to(b.getI64Type()).equals(count),
        (op->getName().getStringRef() + ": expected " + expectation).str());
}

template <typename OpT>
static void checkBags(KernelBuilder &b, OpT op, Value pooled, Value count) {
  requireRows(b, op, op.getOffsets(), b.dim(pooled, 0).to(b.getI64Type()) + 1,
              "one offset more than there are bags");
  requireRows(b, op, op.getWeights(), count, "one weight for each index");
}

void TableLowering::lower(TableWriteOp op) {
  BatchValues batch = use(op, BatchUse::Change);
  KernelBuilder b(op.getLoc(), op);
  requireRows(b, op, op.getRows(), batch.count, "one row for each index");
  launchChange(b, launcher, op, batch);
  op.erase();
}

void TableLowering::lower(EmbeddingUpdateOp op) {
  BatchValues batch =
      use(op, op.getOptimizer() == "sgd" ? BatchUse::Change
                                         : BatchUse::ChangeWithGradients);
  KernelBuilder b(op.getLoc(), op);
  checkBags(b, op, op.getGrad(), batch.count);
  launchChange(b, launcher, op, batch);
  op.erase();
}

void TableLowering::lower(EmbeddingBagOp op) {
  lookups.emplace_back(op, use(op, BatchUse::Read));
  KernelBuilder b(op.getLoc(), op);
  checkBags(b, op, op.getBuffer(), lookups.back().second.count);
  if (joinsNext.contains(op))
    return;
  launchLookups(b, launcher, lookups);
  for (auto &[done, batch] : std::exchange(lookups, {}))
    done.erase();
}

/// Moves the next lookup's preparations above `group`, and the releases below
/// it, if nothing else lies between. Gives that lookup, or null.
static EmbeddingBagOp joinNextLookup(ArrayRef<EmbeddingBagOp> group) {
  SmallVector<Operation *> releases;
  Operation *op = group.back()->getNextNode();
  for (; op && (isMemoryEffectFree(op) ||
                isa<memref::AllocOp, ReleaseBatchOp, cf::AssertOp>(op));
       op = op->getNextNode())
    if (isa<ReleaseBatchOp>(op))
      releases.push_back(op);
  auto next = dyn_cast_if_present<EmbeddingBagOp>(op);
  if (!next || group.size() == EmbeddingBagOp::kMostInLaunch)
    return nullptr;
  // The lookups of a launch run in any order.
  auto writesFor = [](EmbeddingBagOp writer, EmbeddingBagOp other) {
    Value written = getOrigin(writer.getBuffer());
    return llvm::any_of(other->getOperands(), [&](Value operand) {
      return isa<MemRefType>(operand.getType()) &&
             getAncestors(operand).contains(written);
    });
  };
  if (llvm::any_of(group, [&](EmbeddingBagOp earlier) {
        return writesFor(earlier, next) || writesFor(next, earlier);
      }))
    return nullptr;
  for (Operation *release : llvm::reverse(releases))
    release->moveAfter(next);
  return next;
}

void TableLowering::run(ArrayRef<Operation *> ops) {
  SmallVector<EmbeddingBagOp> group;
  for (Operation *op :
       llvm::make_filter_range(ops, llvm::IsaPred<EmbeddingBagOp>)) {
    group.push_back(cast<EmbeddingBagOp>(op));
    if (joinNextLookup(group))
      joinsNext.insert(op);
    else
      group.clear();
  }
  for (Operation *op : ops)
    TypeSwitch<Operation *>(op)
        .Case<PrefetchOp, ReleaseBatchOp, TableWriteOp, EmbeddingUpdateOp,
              EmbeddingBagOp>([&](auto typed) { lower(typed); });

  host.setLoc(tables.front().getLoc());
  defineCacheCode(host, launcher);
  SmallVector<Attribute> described;
  for (TableOp table : tables) {
    described.push_back(table->getAttrDictionary());
    host.erase(table);
  }
  host.getModule()->setAttr(kTablesAttr, host.getArrayAttr(described));
}

/// Gives an op that has indices a batch of its own.
static void giveBatch(TableAccessOpInterface op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value batch = PrefetchOp::create(b, b.getType<BatchType>(), op.getTableAttr(),
                                   op.getIndices());
  op.getIndicesMutable().clear();
  op.getBatchMutable().assign(batch);
  b.setInsertionPointAfter(op);
  ReleaseBatchOp::create(b, batch);
}

static LogicalResult checkPlace(Operation *op) {
  if (failed(checkIsOnHost(op)))
    return failure();
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return op->emitOpError("has not been bufferized");
  return success();
}

static void turnBatchesIntoTickets(ModuleOp module) {
  auto convert = [&](ValueRange values) {
    for (Value value : values)
      if (isa<BatchType>(value.getType()))
        value.setType(IntegerType::get(module.getContext(), 64));
  };
  module.walk([&](Operation *op) { convert(op->getResults()); });
  module.walk([&](Block *block) { convert(block->getArguments()); });
}

namespace {
struct LowerTablesPass
    : mlir::sluice::impl::LowerTablesPassBase<LowerTablesPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    if (!chip)
      return signalPassFailure();
    if (module.getOps<TableOp>().empty())
      return;
    module.walk([](TableAccessOpInterface op) {
      if (op.getIndices())
        giveBatch(op);
    });
    SmallVector<Operation *> ops;
    module.walk([&](Operation *op) {
      if (isa<TableAccessOpInterface, PrefetchOp, ReleaseBatchOp>(op))
        ops.push_back(op);
    });
    if (llvm::any_of(ops, [](Operation *op) { return failed(checkPlace(op)); }))
      return signalPassFailure();
    turnBatchesIntoTickets(module);
    TableLowering(module, *chip).run(ops);
  }
};
} // namespace
