//===- Launcher.cpp - Kernels of independent items, for any target --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tables/Launcher.h"

#include "Support/GpuModules.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tables;

static constexpr int64_t kWorkgroupLanes = 128;

/// Makes parameters of the host's values in `kernel`, and gives those.
static SmallVector<Value> capture(gpu::GPUFuncOp kernel) {
  SetVector<Value> used;
  kernel.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!kernel.getBody().isAncestor(operand.getParentRegion()))
        used.insert(operand);
  });
  SmallVector<Value> arguments;
  auto b = OpBuilder::atBlockBegin(&kernel.front());
  for (Value value : used) {
    Value own =
        matchPattern(value, m_Constant())
            ? Value(b.clone(*value.getDefiningOp())->getResult(0))
            : kernel.front().addArgument(
                  arguments.emplace_back(value).getType(), value.getLoc());
    replaceAllUsesInRegionWith(value, own, kernel.getBody());
  }
  kernel.setType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));
  return arguments;
}

void Launcher::launch(KernelBuilder &b, StringRef name, Int count,
                      function_ref<void(Int)> body) {
  Type i64 = b.getI64Type(), index = b.getIndexType();
  Value zero = b.index(0), one = b.index(1);
  if (!target.isGpu()) {
    auto loop = scf::ParallelOp::create(b, zero, Value(count.to(index)), one);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    return body(b.wrap(loop.getInductionVars().front()).to(i64));
  }

  gpu::GPUFuncOp kernel;
  {
    OpBuilder::InsertionGuard guard(b);
    if (!gpuModule) {
      SymbolTable symbols(module);
      gpuModule = addGpuModule(symbols, b.getLoc(), "tables", target);
    }
    kernel = addKernel(gpuModule, b.getLoc(), name + "_" + Twine(kernels++), {},
                       kWorkgroupLanes);
    setResidentWorkgroups(kernel, target, 8);
    b.setInsertionPointToStart(&kernel.front());
    Int workgroup =
        b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(i64);
    Int item = workgroup * kWorkgroupLanes +
               b.wrap(gpu::ThreadIdOp::create(b, gpu::Dimension::x)).to(i64);
    b.when(item < count, [&] { body(item); });
    gpu::ReturnOp::create(b);
  }
  SmallVector<Value> arguments = capture(kernel);
  Value workgroups = count.ceilDiv(kWorkgroupLanes).to(index);
  gpu::LaunchFuncOp::create(b, kernel, gpu::KernelDim3{workgroups, one, one},
                            gpu::KernelDim3{b.index(kWorkgroupLanes), one, one},
                            /*dynamicSharedMemorySize=*/nullptr, arguments);
}

Value tables::advance(KernelBuilder &b, Value pointer, Int::Operand bytes) {
  Value offset =
      bytes.value ? bytes.value : b.constant(b.getI64Type(), bytes.number);
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{offset});
}

/// Nothing is aligned to more.
static unsigned getAlignment(Type type) {
  return std::min<unsigned>(DataLayout().getTypeSize(type), 16);
}

Value tables::loadAt(KernelBuilder &b, Type type, Value pointer) {
  return LLVM::LoadOp::create(b, type, pointer, getAlignment(type));
}

void tables::storeAt(KernelBuilder &b, Value value, Value pointer) {
  LLVM::StoreOp::create(b, value, pointer, getAlignment(value.getType()));
}

Int tables::loadEntry(KernelBuilder &b, Value list, Int index) {
  return b.wrap(
      loadAt(b, b.getI64Type(), advance(b, list, index * sizeof(int64_t))));
}

Int tables::countUpTo(KernelBuilder &b, Int count, Int key,
                      function_ref<Int(Int)> get) {
  Type i64 = b.getI64Type();
  SmallVector<Value> bounds = {b.constant(i64, 0), count};
  auto search = scf::WhileOp::create(
      b, TypeRange{i64, i64}, bounds,
      [&](OpBuilder &, Location, ValueRange range) {
        scf::ConditionOp::create(b, b.wrap(range[0]) < range[1], range);
      },
      [&](OpBuilder &, Location, ValueRange range) {
        Int middle = (b.wrap(range[0]) + range[1]) / 2;
        Value isAbove = key.isSignedBelow(get(middle));
        scf::YieldOp::create(b,
                             ValueRange{b.select(isAbove, range[0], middle + 1),
                                        b.select(isAbove, middle, range[1])});
      });
  return b.wrap(search.getResult(0));
}

Value PlaceMap::locate(KernelBuilder &b, Int place, Int::Operand stride) const {
  Value isLine = place < lines;
  Value first = LLVM::SelectOp::create(b, isLine, cache, scratch);
  return advance(b, first,
                 b.wrap(b.select(isLine, place, place - lines)) * stride);
}
