//===- GpuModules.cpp - Where kernels go, and what may launch them --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/GpuModules.h"

#include "Support/Attributes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;

gpu::GPUModuleOp mlir::sluice::addGpuModule(SymbolTable &symbols, Location loc,
                                            StringRef name) {
  OpBuilder b(loc.getContext());
  auto module = gpu::GPUModuleOp::create(b, loc, name);
  symbols.insert(module);
  symbols.getOp()->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                           b.getUnitAttr());
  return module;
}

gpu::GPUModuleOp mlir::sluice::addGpuModule(SymbolTable &symbols, Location loc,
                                            StringRef name,
                                            const Target &target) {
  gpu::GPUModuleOp module = addGpuModule(symbols, loc, name);
  module->setAttr(kChipAttr, StringAttr::get(loc.getContext(), target.chip));
  return module;
}

gpu::GPUFuncOp mlir::sluice::addKernel(gpu::GPUModuleOp module, Location loc,
                                       const Twine &name, TypeRange parameters,
                                       int64_t lanes) {
  auto b = OpBuilder::atBlockEnd(module.getBody());
  auto kernel = gpu::GPUFuncOp::create(b, loc, name.str(),
                                       b.getFunctionType(parameters, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel.setKnownBlockSize(ArrayRef{static_cast<int32_t>(lanes), 1, 1});
  return kernel;
}

void mlir::sluice::setResidentWorkgroups(gpu::GPUFuncOp kernel,
                                         const Target &target, int32_t count) {
  if (target.kind == Target::Kind::Nvidia)
    kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                    Builder(kernel).getI32IntegerAttr(count));
}

LogicalResult mlir::sluice::checkIsOnHost(Operation *op) {
  if (isa_and_present<func::FuncOp>(
          op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()) &&
      !op->getParentOfType<gpu::LaunchOp>() &&
      !op->getParentOfType<scf::ParallelOp>() &&
      !op->getParentOfType<linalg::LinalgOp>())
    return success();
  return op->emitOpError("must be in a function's own control flow, and not in "
                         "a kernel or a parallel loop");
}
