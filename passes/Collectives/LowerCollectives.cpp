//===- LowerCollectives.cpp - Collectives to calls and kernels ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The runtime chooses the engine, so a start becomes:
//
//   sluiceBeginStart(&collective, &arguments)
//   launch the kernel, on no workgroups unless arguments.runs
//   sluiceEndStart(&ticket)
//
// The structures mirror those of Runtime/Collectives/Protocol.h.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"
#include "Collectives/ExchangeBuilder.h"
#include "Lower/HostBuilder.h"
#include "Support/GpuModules.h"
#include "Support/PassUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sluice/Passes/Lower.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_LOWERCOLLECTIVESPASS
#include "sluice/Passes/Lower.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::collectives;
using runtime::KernelArguments;

static_assert(StartOpInterface::kMostRank == SLUICE_MAX_RANK);
static_assert(static_cast<int>(shard::ReductionKind::BitwiseXor) ==
              static_cast<int>(runtime::Reduction::Xor));

namespace {
class CollectiveLowering {
public:
  CollectiveLowering(ModuleOp module, const Target &target, bool mayBeMinimal)
      : host(module), target(target), mayBeMinimal(mayBeMinimal) {}

  void lower(StartOpInterface start, bool isOverlapped);
  void lower(shard::ProcessLinearIndexOp op);

private:
  Value describe(KernelBuilder &b, StartOpInterface start,
                 const KernelPlan &plan, bool hasKernel, bool isOverlapped);
  void launch(KernelBuilder &b, StartOpInterface start, const KernelPlan &plan,
              Value arguments);
  gpu::GPUFuncOp createKernel(StartOpInterface start, const KernelPlan &plan);

  HostBuilder host;
  const Target &target;
  bool mayBeMinimal;
  gpu::GPUModuleOp gpuModule;
  llvm::StringMap<gpu::GPUFuncOp> kernels;
};
} // namespace

Value CollectiveLowering::describe(KernelBuilder &b, StartOpInterface start,
                                   const KernelPlan &plan, bool hasKernel,
                                   bool isOverlapped) {
  ArrayRef<int64_t> grid = start.getGridOp().getShape();
  SmallVector<int64_t> strides = computeStrides(grid);
  SmallVector<Value> axes, messages;
  for (shard::GridAxis axis : start.getGridAxes())
    axes.append({host.i64(grid[axis]), host.i64(strides[axis])});
  for (auto [input, output] :
       llvm::zip_equal(start.getInputs(), start.getBuffers())) {
    int64_t rank = cast<MemRefType>(input.getType()).getRank();
    messages.append({host.getData(input),
                     host.i32(getAbiType(input.getType()).code),
                     host.i32(rank)});
    for (int64_t dim : llvm::seq(StartOpInterface::kMostRank))
      messages.push_back(dim < rank ? b.dim(input, dim).to(b.getI64Type())
                                    : host.i64(0));
    messages.push_back(host.getData(output));
  }
  return host.spill(host.aggregate(
      {host.describe(start), host.i32(llvm::to_underlying(plan.kind)),
       host.i32(llvm::to_underlying(plan.reduction)),
       host.i64(start.getDimension().value_or(0)),
       axes.empty() ? host.null() : host.spill(host.aggregate(axes)),
       host.i64(std::ssize(start.getGridAxes())),
       host.spill(host.aggregate(messages)), host.i64(std::ssize(plan.pieces)),
       host.i64(hasKernel ? plan.getEncoding() : 0), host.i64(isOverlapped)}));
}

gpu::GPUFuncOp CollectiveLowering::createKernel(StartOpInterface start,
                                                const KernelPlan &plan) {
  KernelBuilder b(start.getLoc(), start.getContext());
  if (!gpuModule) {
    SymbolTable symbols(host.getModule());
    gpuModule = addGpuModule(symbols, b.getLoc(), "collectives", target);
  }
  Operands parameters(plan);
  SmallVector<Type> types;
  parameters.forEach(b, [&](Value &, Type type) { types.push_back(type); });
  StringRef stem = start->getName().stripDialect();
  stem.consume_back("_start");
  gpu::GPUFuncOp kernel = addKernel(gpuModule, b.getLoc(),
                                    (plan.isMinimal ? "minimal_" : "generic_") +
                                        stem + "_" + Twine(kernels.size() - 1),
                                    types, kLanes);
  // Two on a multiprocessor let eight ranks share a GPU.
  setResidentWorkgroups(kernel, target, plan.members <= 8 ? 2 : 1);

  unsigned next = 0;
  parameters.forEach(
      b, [&](Value &value, Type) { value = kernel.getArgument(next++); });
  b.setInsertionPointToStart(&kernel.front());
  ExchangeBuilder exchange(b, plan, parameters, target);
  (plan.isMinimal ? buildMinimalKernel : buildGenericKernel)(exchange);
  gpu::ReturnOp::create(b);
  return kernel;
}

/// The units of a piece, and of one of its rows.
static std::pair<Int, Int> countUnits(KernelBuilder &b, StartOpInterface start,
                                      size_t index, const Piece &piece) {
  // Of the two, this one has the piece's shape.
  Value narrow =
      start.scatters() ? start.getBuffers()[index] : start.getInputs()[index];
  auto type = cast<MemRefType>(narrow.getType());
  Int rows = b.index(1),
      rowBytes = b.index(llvm::divideCeil(type.getElementTypeBitWidth(), 8));
  for (int64_t dim : llvm::seq(type.getRank())) {
    Int &product = dim < start.getDimension().value_or(0) ? rows : rowBytes;
    product = product * b.dim(narrow, dim);
  }
  Int rowUnits = rowBytes / piece.getUnitBytes();
  return {(rows * rowUnits).to(b.getI64Type()), rowUnits.to(b.getI64Type())};
}

void CollectiveLowering::launch(KernelBuilder &b, StartOpInterface start,
                                const KernelPlan &plan, Value arguments) {
  Type i64 = b.getI64Type(), pointer = host.getPointerType();
  auto load = [&](Type type, size_t offset) -> Value {
    return LLVM::LoadOp::create(
        b, type, host.offset(arguments, static_cast<int64_t>(offset)));
  };
  Operands operands(plan);
  operands.position =
      b.wrap(load(i64, offsetof(KernelArguments, position))).to(b.getI32Type());
  operands.signature = b.wrap(load(i64, offsetof(KernelArguments, signature)))
                           .to(b.getI32Type());
  operands.patience = load(i64, offsetof(KernelArguments, patience));
  operands.hasFailed = load(pointer, offsetof(KernelArguments, hasFailed));
  operands.report = load(pointer, offsetof(KernelArguments, report));
  for (size_t peer : llvm::seq(operands.inboxes.size())) {
    operands.inboxes[peer] = load(pointer, offsetof(KernelArguments, inboxes) +
                                               peer * sizeof(void *));
    operands.outboxes[peer] = load(
        pointer, offsetof(KernelArguments, outboxes) + peer * sizeof(void *));
  }
  Int workgroups = b.constant(i64, plan.isMinimal ? plan.getWorkgroups() : 1);
  for (auto [index, tensors] : llvm::enumerate(operands.tensors)) {
    tensors = {host.getData(start.getInputs()[index]),
               host.getData(start.getBuffers()[index])};
    if (plan.isMinimal)
      continue;
    std::tie(tensors.units, tensors.rowUnits) =
        countUnits(b, start, index, plan.pieces[index]);
    workgroups = workgroups.max(
        b.wrap(tensors.units).ceilDiv(kLanes).min(runtime::kChannels));
  }

  gpu::GPUFuncOp &kernel = kernels[plan.getKey()];
  if (!kernel)
    kernel = createKernel(start, plan);
  SmallVector<Value> values;
  operands.forEach(b, [&](Value &value, Type) { values.push_back(value); });
  Value grid = (workgroups * load(i64, offsetof(KernelArguments, runs)))
                   .to(b.getIndexType());
  Value one = b.index(1);
  gpu::LaunchFuncOp::create(b, kernel, gpu::KernelDim3{grid, one, one},
                            gpu::KernelDim3{b.index(kLanes), one, one},
                            /*dynamicSharedMemorySize=*/nullptr, values);
}

void CollectiveLowering::lower(StartOpInterface start, bool isOverlapped) {
  host.moveBefore(start);
  KernelBuilder b(start.getLoc(), start);
  KernelPlan plan(start, mayBeMinimal);
  bool hasKernel = target.isGpu() && plan.members <= runtime::kMostKernelRanks;
  Value arguments = host.allocate(sizeof(KernelArguments)),
        ticket = host.allocate(sizeof(int64_t));
  host.callRuntimeOrReturn(
      "sluiceBeginStart",
      {describe(b, start, plan, hasKernel, isOverlapped), arguments});
  if (hasKernel)
    launch(b, start, plan, arguments);
  host.callRuntimeOrReturn("sluiceEndStart", ticket);

  WaitOp wait = start.getWait();
  host.moveBefore(wait);
  host.callRuntimeOrReturn("sluiceWait", Value(LLVM::LoadOp::create(
                                             host, host.getI64Type(), ticket)));
  wait.erase();
  start.erase();
}

void CollectiveLowering::lower(shard::ProcessLinearIndexOp op) {
  host.moveBefore(op);
  Value rank = host.callRuntime("sluiceRank", {}, host.getI64Type());
  op.replaceAllUsesWith(
      arith::IndexCastOp::create(host, op.getType(), rank).getResult());
  op.erase();
}

/// Whether the device has anything to do before the wait.
static bool hasWorkBeforeWait(StartOpInterface start) {
  for (Operation *op = start; op != start.getWait(); op = op->getNextNode())
    if (!isMemoryEffectFree(op) &&
        !isa<StartOpInterface, WaitOp, cf::AssertOp>(op))
      return true;
  return false;
}

/// Notes on the function around `op` how many ranks its grid has.
static LogicalResult recordRanks(Operation *op, FlatSymbolRefAttr gridName) {
  if (failed(checkIsOnHost(op)))
    return failure();
  auto function = op->getParentOfType<func::FuncOp>();
  if (!function->hasAttr(kShapesAttr))
    return op->emitOpError("must be in an exported function");
  std::optional<int64_t> ranks = countRanks(
      SymbolTable::lookupNearestSymbolFrom<shard::GridOp>(op, gridName));
  if (!ranks)
    return op->emitOpError("needs a static grid of 1 to ")
           << kMostRanks << " ranks";
  auto count = Builder(op).getI64IntegerAttr(*ranks);
  if (auto other = function->getAttrOfType<IntegerAttr>(kRanksAttr);
      other && other != count)
    return op->emitOpError("has a grid of ")
           << *ranks << " ranks, but its function also has one of "
           << other.getValue().getSExtValue();
  function->setAttr(kRanksAttr, count);
  return success();
}

namespace {
struct LowerCollectivesPass
    : mlir::sluice::impl::LowerCollectivesPassBase<LowerCollectivesPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *chip = lookupTarget(target, module);
    SmallVector<std::pair<StartOpInterface, bool>> starts;
    SmallVector<shard::ProcessLinearIndexOp> queries;
    WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
      if (auto query = dyn_cast<shard::ProcessLinearIndexOp>(op))
        return recordRanks(queries.emplace_back(query), query.getGridAttr());
      auto start = dyn_cast<StartOpInterface>(op);
      if (!start)
        return success();
      if (start.getBuffers().empty())
        return op->emitOpError("has not been bufferized");
      starts.emplace_back(start, hasWorkBeforeWait(start));
      return recordRanks(op, start.getGridAttr());
    });
    if (!chip || walk.wasInterrupted())
      return signalPassFailure();

    CollectiveLowering lowering(module, *chip, minimal);
    for (auto [start, isOverlapped] : starts)
      lowering.lower(start, isOverlapped);
    for (shard::ProcessLinearIndexOp query : queries)
      lowering.lower(query);
    for (auto grid : llvm::make_early_inc_range(module.getOps<shard::GridOp>()))
      if (grid.symbolKnownUseEmpty(module))
        grid.erase();
  }
};
} // namespace
