//===- MemoryAnalysis.cpp - Which reads may run at another time -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/MemoryAnalysis.h"

#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "sluice/Dialect/Tile/TileOps.h"

using namespace mlir;
using namespace mlir::sluice::tile;

bool mlir::sluice::tile::isWorkgroupMemory(Value memory) {
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(memory.getType()))
    return pointer.getAddressSpace() == NVVM::NVVMMemorySpace::Shared;
  auto memref = dyn_cast<MemRefType>(memory.getType());
  if (!memref)
    return false;
  if (auto space = dyn_cast_if_present<NVVM::NVVMMemorySpaceAttr>(
          memref.getMemorySpace()))
    return space.getValue() == NVVM::NVVMMemorySpace::Shared ||
           space.getValue() == NVVM::NVVMMemorySpace::SharedCluster;
  return nvgpu::NVGPUDialect::hasSharedMemoryAddressSpace(memref);
}

//===----------------------------------------------------------------------===//
// Footprint
//===----------------------------------------------------------------------===//

/// Upstream gives these ops no effects, which means "any", but they change
/// nothing outside workgroup memory.
static bool onlySynchronizes(Operation *op) {
  return isa_and_present<nvgpu::NVGPUDialect>(op->getDialect()) ||
         isa<gpu::BarrierOp, gpu::ShuffleOp, gpu::SubgroupReduceOp,
             NVVM::Barrier0Op, NVVM::BarrierOp, NVVM::CpAsyncCommitGroupOp,
             NVVM::CpAsyncOp, NVVM::CpAsyncWaitGroupOp, NVVM::ElectSyncOp,
             NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp,
             NVVM::ClusterWaitOp, NVVM::CpAsyncBulkCommitGroupOp,
             NVVM::CpAsyncBulkWaitGroupOp,
             NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
             NVVM::FenceMbarrierInitOp, NVVM::FenceProxyOp,
             NVVM::MBarrierArriveExpectTxOp, NVVM::MBarrierArriveOp,
             NVVM::MBarrierInitOp, NVVM::MBarrierTryWaitParityOp,
             NVVM::SetMaxRegisterOp, NVVM::ShflOp, NVVM::SyncWarpOp,
             NVVM::WgmmaFenceAlignedOp, NVVM::WgmmaGroupSyncAlignedOp,
             NVVM::WgmmaWaitGroupSyncOp>(op);
}

/// The function, kernel or launch that `value` is an argument of, or null.
static Operation *getOwner(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return nullptr;
  Operation *owner = argument.getOwner()->getParentOp();
  return isa<FunctionOpInterface, KernelOp, gpu::LaunchOp>(owner) ? owner
                                                                  : nullptr;
}

/// What stands for the memory behind a pointer or a tensor map when aliases are
/// sought. Null if it may be any.
static Value getReferent(Value handle) {
  if (auto map = handle.getDefiningOp<nvgpu::TmaCreateDescriptorOp>())
    return map.getTensor();
  return getOwner(handle) ? handle : Value();
}

Footprint::Footprint(Operation *root) {
  root->walk([&](Operation *op) { add(op); });
}

void Footprint::add(Operation *op) {
  if (isa<cf::AssertOp>(op)) {
    hasOtherEffects = mayAbort = true;
    return;
  }
  auto interface = dyn_cast<MemoryEffectOpInterface>(op);
  if (!interface) {
    if (op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
      return;
    hasOtherEffects = true;
    if (!onlySynchronizes(op)) {
      writes.emplace_back(op, Value());
      mayAbort = true;
    }
    return;
  }

  SmallVector<MemoryEffects::EffectInstance> effects;
  interface.getEffects(effects);
  for (const MemoryEffects::EffectInstance &effect : effects) {
    Value target = effect.getValue();
    bool isMemRef = target && isa<BaseMemRefType>(target.getType());
    if (isa<MemoryEffects::Read>(effect.getEffect()) && isMemRef) {
      reads.push_back(target);
      continue;
    }
    hasOtherEffects = true;
    if (!isa<MemoryEffects::Write, MemoryEffects::Free>(effect.getEffect()) ||
        effect.getResource() == SharedTiles::get())
      continue;
    if (!target || isMemRef)
      writes.emplace_back(op, target);
    else if (!isWorkgroupMemory(target))
      writes.emplace_back(op, getReferent(target));
  }
}

//===----------------------------------------------------------------------===//
// MemoryAnalysis
//===----------------------------------------------------------------------===//

namespace {
/// Adds what arguments, globals and memory spaces promise to upstream's rules.
class KernelAliasAnalysis : public LocalAliasAnalysis {
protected:
  AliasResult aliasImpl(Value lhs, Value rhs) override {
    if (lhs != rhs && isOrigin(lhs) && isOrigin(rhs) && areDistinct(lhs, rhs))
      return AliasResult::NoAlias;
    return LocalAliasAnalysis::aliasImpl(lhs, rhs);
  }

private:
  /// Whether `value` is a buffer of its own, not one derived from another.
  static bool isOrigin(Value value) {
    return getOwner(value) ||
           isa_and_present<memref::AllocOp, memref::AllocaOp,
                           memref::GetGlobalOp, gpu::DynamicSharedMemoryOp>(
               value.getDefiningOp());
  }

  static bool isExclusive(Value value) {
    Operation *owner = getOwner(value);
    if (auto kernel = dyn_cast_if_present<KernelOp>(owner))
      return llvm::is_contained(kernel.getOutputs(), value);
    auto function = dyn_cast_if_present<FunctionOpInterface>(owner);
    if (!function)
      return false;
    unsigned index = cast<BlockArgument>(value).getArgNumber();
    return index < function.getNumArguments() &&
           function.getArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName());
  }

  static bool areDistinct(Value lhs, Value rhs) {
    if (isWorkgroupMemory(lhs) != isWorkgroupMemory(rhs) || isExclusive(lhs) ||
        isExclusive(rhs))
      return true;
    auto lhsGlobal = lhs.getDefiningOp<memref::GetGlobalOp>();
    auto rhsGlobal = rhs.getDefiningOp<memref::GetGlobalOp>();
    return lhsGlobal && rhsGlobal && lhsGlobal.getName() != rhsGlobal.getName();
  }
};
} // namespace

MemoryAnalysis::MemoryAnalysis(Operation *op) {
  while (!isa<FunctionOpInterface, KernelOp, gpu::LaunchOp>(op) &&
         op->getParentOp())
    op = op->getParentOp();
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      llvm::append_range(writes, Footprint(&nested).writes);

  // A cast hides that its result is workgroup memory, which loads may change.
  op->walk([&](Operation *cast) {
    if (isa<memref::MemorySpaceCastOp, UnrealizedConversionCastOp>(cast) &&
        llvm::any_of(cast->getOperands(), isWorkgroupMemory))
      for (Value result : cast->getResults())
        if (isa<BaseMemRefType>(result.getType()) && !isWorkgroupMemory(result))
          writes.emplace_back(cast, result);
  });
}

Operation *MemoryAnalysis::findWriter(Value memory) const {
  KernelAliasAnalysis aliases;
  for (auto [writer, target] : writes)
    for (Value choice : getChoices(memory))
      if (!target || !aliases.alias(target, choice).isNo())
        return writer;
  return nullptr;
}

bool MemoryAnalysis::isRepeatable(Operation *op) const {
  Footprint footprint(op);
  return !footprint.hasOtherEffects &&
         llvm::none_of(footprint.reads, [&](Value memory) {
           return isWorkgroupMemory(memory) || findWriter(memory);
         });
}
