//===- Tasks.cpp - Marks around the ops that take time --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Tasks.h"

#include "Bufferize/Signature.h"
#include "Fuse/Fusable.h"
#include "Lower/HostBuilder.h"
#include "Report/Cost.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Passes/Report.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_MARKTASKSPASS
#include "sluice/Passes/Report.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;

static constexpr StringLiteral kBeginTask = "sluiceBeginTask";
static constexpr StringLiteral kEndTask = "sluiceEndTask";

namespace {
/// The parameters of sluiceBeginTask, in Runtime/Program.h.
enum TaskField : uint8_t {
  Name,
  File,
  Line,
  Column,
  Bytes,
  Flops,
  ProductBits,
  IsEstimate,
  NumFields
};

class TaskMarker {
public:
  TaskMarker(ModuleOp module, function_ref<bool(Operation *)> isTask)
      : host(module), isTask(isTask) {}

  void markWithin(Operation *parent);

private:
  /// Gives the mark at the end.
  Operation *mark(Operation *op);

  HostBuilder host;
  SymbolTableCollection symbols;
  function_ref<bool(Operation *)> isTask;
};
} // namespace

static bool callsRuntime(Operation *op, StringRef function) {
  auto call = dyn_cast<LLVM::CallOp>(op);
  return call && call.getCallee() == function;
}

static StringRef nameTask(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return call.getCallee();
  // With its dialect, a search of lowered IR would take the name for an op.
  return op->getName().stripDialect();
}

/// Folding leaves many constants behind. `from` is null at a block's start.
static void eraseUnusedBetween(Operation *from, Operation *to) {
  for (Operation *op = to->getPrevNode(); op != from;) {
    Operation *made = std::exchange(op, op->getPrevNode());
    if (isOpTriviallyDead(made))
      made->erase();
  }
}

Operation *TaskMarker::mark(Operation *op) {
  Operation *next = findLastLaunch(op, symbols)->getNextNode();
  // The sizes of a tensor are known only after its op. Such IR never runs.
  bool givesTensors =
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  Operation *first = givesTensors ? next : op;
  Operation *previous = first->getPrevNode();
  KernelBuilder b(op->getLoc(), first);
  Cost cost = buildCost(b, op, symbols);

  host.setLoc(op->getLoc());
  host.setInsertionPoint(first);
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  std::array<Value, NumFields> fields = {
      host.string(nameTask(op)),
      host.string(place ? place.getFilename().getValue() : ""),
      host.i64(place ? place.getLine() : 0),
      host.i64(place ? place.getColumn() : 0),
      cost.bytes.to(b.getI64Type()),
      cost.flops.to(b.getI64Type()),
      host.i64(cost.productBits),
      host.i64(cost.isEstimate)};
  host.callRuntime(kBeginTask, ArrayRef<Value>(fields), Type());
  eraseUnusedBetween(previous, first);
  host.setInsertionPoint(next);
  host.callRuntime(kEndTask, {}, Type());
  return next->getPrevNode();
}

void TaskMarker::markWithin(Operation *parent) {
  for (Region &region : parent->getRegions()) {
    bool isInTask = false;
    for (Block &block : region) {
      for (auto op = block.begin(); op != block.end(); ++op) {
        if (isInTask || callsRuntime(&*op, kBeginTask))
          isInTask = !callsRuntime(&*op, kEndTask);
        else if (op->getNextNode() && isTask(&*op))
          op = mark(&*op)->getIterator();
        else if (isa<RegionBranchOpInterface>(*op))
          markWithin(&*op);
      }
    }
  }
}

void reporting::markTasks(ModuleOp module,
                          function_ref<bool(Operation *)> isTask) {
  TaskMarker marker(module, isTask);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (isExported(function))
      marker.markWithin(function);
}

std::optional<TaskMark> TaskMark::read(Operation *op, SymbolTable &symbols) {
  if (!callsRuntime(op, kBeginTask) || op->getNumOperands() != NumFields)
    return std::nullopt;
  auto address = op->getOperand(Name).getDefiningOp<LLVM::AddressOfOp>();
  auto global = address
                    ? symbols.lookup<LLVM::GlobalOp>(address.getGlobalName())
                    : nullptr;
  auto name = global ? dyn_cast_if_present<StringAttr>(global.getValueOrNull())
                     : nullptr;
  return TaskMark{name ? name.getValue().rtrim('\0') : "",
                  op->getOperand(Bytes), op->getOperand(Flops),
                  matchPattern(op->getOperand(IsEstimate), m_One())};
}

bool reporting::computesTensors(Operation *op) {
  bool isFree = fusion::isReshape(op) ||
                op->hasTrait<OpTrait::ConstantLike>() ||
                isa<tensor::EmptyOp, tensor::ExtractSliceOp, WaitOp,
                    RegionBranchOpInterface>(op);
  return !isFree &&
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

/// Collectives and the ops on tables are left until they have become launches:
/// how they are lowered depends on what stands between them.
static bool runsKernels(Operation *op) {
  if (llvm::any_of(op->getOperandTypes(),
                   llvm::IsaPred<TensorType, UnrankedMemRefType>))
    return false;
  return isa<CacheUpdateOp, PagedAttentionOp, QuantizeOp, ScaledMatmulOp,
             linalg::LinalgOp, memref::CopyOp, tile::LaunchOp, gpu::LaunchOp,
             gpu::LaunchFuncOp, func::CallOp, scf::ParallelOp>(op);
}

namespace {
struct MarkTasksPass : sluice::impl::MarkTasksPassBase<MarkTasksPass> {
  void runOnOperation() override { markTasks(getOperation(), runsKernels); }
};
} // namespace
