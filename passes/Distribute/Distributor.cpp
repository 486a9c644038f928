//===- Distributor.cpp - A tile kernel's function and launches ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Distributor.h"

#include "Support/Attributes.h"
#include "Support/GpuModules.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// LLVM's address space of shared memory, for NVIDIA and AMD alike.
static constexpr unsigned kSharedSpace = 3;

gpu::GPUFuncOp Distributor::createFunction() {
  kernel->getParentOp()->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                                 b.getUnitAttr());
  auto module = gpu::GPUModuleOp::create(b, kernel.getSymName());
  module->setAttr(kChipAttr, b.getStringAttr(target.chip));
  gpu::GPUFuncOp function =
      addKernel(module, b.getLoc(), kernel.getSymName(),
                kernel.getBody()->getArgumentTypes(), warps * target.warpSize);
  setResidentWorkgroups(function, target, 1);
  extendFunction(function);
  return function;
}

Value Distributor::declareSharedMemory(gpu::GPUFuncOp function) {
  OpBuilder before(function);
  auto global = LLVM::GlobalOp::create(
      before, b.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External,
      (function.getName() + "_shared").str(), Attribute(), kSwizzlePeriod,
      kSharedSpace);
  return LLVM::AddressOfOp::create(b, global);
}

void Distributor::rewriteLaunch(LaunchOp launch, gpu::GPUFuncOp function) {
  b.setLoc(launch.getLoc());
  b.setInsertionPoint(launch);
  SmallVector<Value> operands = launch.getKernelOperands();
  for (auto [operand, type] : llvm::zip(operands, function.getArgumentTypes()))
    if (operand.getType() != type)
      operand = memref::CastOp::create(b, type, operand);
  extendLaunch(launch, operands);
  Value one = b.index(1);
  auto launched = gpu::LaunchFuncOp::create(
      b, function, gpu::KernelDim3{launch.getWorkgroups(), one, one},
      gpu::KernelDim3{b.index(warps * target.warpSize), one, one},
      b.i32(getSharedBytes()), operands);
  if (startsEarly(kernel, target)) {
    launched->setAttr(kEarlyAttr, b.getUnitAttr());
    if (hasEarlyRole(kernel))
      launched->setAttr(kReadsEarlyAttr, b.getUnitAttr());
  }
  launch.erase();
}

void Distributor::run() {
  SmallVector<LaunchOp> launches = getLaunches(kernel);
  gpu::GPUFuncOp function = createFunction();
  Block *entry = &function.front();
  b.setInsertionPointToStart(entry);
  Int thread =
      b.wrap(gpu::ThreadIdOp::create(b, gpu::Dimension::x)).to(b.getI32Type());
  Int warp = thread / target.warpSize;
  // NVIDIA's shuffle delays the first loads, which only a main loop repays.
  if (target.kind == Target::Kind::Amd || holds<RingOp, RoleOp>(kernel))
    warp = makeUniform(b, target, warp);
  Workgroup workgroup{target, entry, declareSharedMemory(function),
                      thread % target.warpSize};
  IRMapping arguments;
  arguments.map(kernel.getBody()->getArguments(), entry->getArguments());
  buildBody(workgroup, warp, arguments);
  gpu::ReturnOp::create(b);

  IRRewriter rewriter(b);
  (void)runRegionDCE(rewriter, function.getBody());
  for (LaunchOp launch : launches)
    rewriteLaunch(launch, function);
  kernel.erase();
}
