//===- HopperKernel.cpp - Tensor maps, barriers and roles -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Distributor.h"
#include "Distribute/Hopper/HopperLanes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// A lane's registers: the most it can have, and enough for a loading role.
static constexpr int64_t kMaxRegisters = 256;
static constexpr int64_t kLoadingRegisters = 40;
/// Registers are granted in multiples of this, to four warps at a time.
static constexpr int64_t kRegisterStep = 8;
static constexpr int64_t kWarpgroupWarps = 4;

namespace {
class HopperDistributor final : public Distributor {
public:
  HopperDistributor(KernelOp kernel, const Target &target)
      : Distributor(kernel, target), plan(kernel, target),
        roles(kernel.getOps<RoleOp>()) {
    if (!roles.empty())
      warps = llvm::divideCeilSigned(warps, kWarpgroupWarps) * kWarpgroupWarps;
  }

private:
  int64_t getSharedBytes() override { return plan.totalBytes; }
  void extendFunction(gpu::GPUFuncOp function) override;
  void extendLaunch(LaunchOp launch, SmallVector<Value> &operands) override;
  void buildBody(const Workgroup &workgroup, Int warp,
                 const IRMapping &arguments) override;
  void dispatchRoles(const Workgroup &workgroup, Int warp,
                     const IRMapping &mapping);
  std::optional<int64_t> getComputeRegisters();

  SharedMemoryPlan plan;
  SmallVector<RoleOp> roles;
};
} // namespace

void HopperDistributor::extendFunction(gpu::GPUFuncOp function) {
  // A tensor map is 128 opaque bytes, passed by value.
  auto byValue = b.getDictionaryAttr(
      {{LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128))},
       {LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(64)}});
  for (size_t i = 0; i < plan.boxes.size(); ++i)
    (void)function.insertArgument(function.getNumArguments(),
                                  b.getType<LLVM::LLVMPointerType>(), byValue,
                                  b.getLoc());
}

void HopperDistributor::extendLaunch(LaunchOp launch,
                                     SmallVector<Value> &operands) {
  Int isIdle = b.wrap(launch.getWorkgroups()).equals(0);
  for (auto [argument, box] : plan.boxes) {
    Value matrix = operands[cast<BlockArgument>(argument).getArgNumber()];
    // No tensor map can describe an empty matrix.
    Int size = b.dim(matrix, 0).min(b.dim(matrix, 1));
    cf::AssertOp::create(b, isIdle | (size >= 1),
                         "sluice_tile.launch: expected no empty matrix where "
                         "the kernel copies tiles");
    operands.push_back(
        TensorMapOp::create(b, b.getType<LLVM::LLVMPointerType>(), matrix,
                            ArrayRef<int64_t>{box.first, box.second}));
  }
}

void HopperDistributor::buildBody(const Workgroup &workgroup, Int warp,
                                  const IRMapping &arguments) {
  HopperLanes lanes(b, workgroup, warp, arguments, plan);
  b.when((warp | workgroup.lane).equals(0), [&] {
    for (Value map :
         workgroup.entry->getArguments().take_back(plan.boxes.size()))
      NVVM::PrefetchOp::create(b, /*cacheLevel=*/nullptr,
                               /*evictPriority=*/nullptr, map,
                               /*predicate=*/Value(), /*tensormap=*/true);
    for (RingOp ring : kernel.getOps<RingOp>())
      lanes.initializeBarriers(ring);
    NVVM::FenceMbarrierInitOp::create(b);
  });
  NVVM::Barrier0Op::create(b);

  lanes.distribute(*kernel.getBody());
  lanes.finishStores();
  if (!roles.empty())
    dispatchRoles(workgroup, warp, lanes.getMapping());
}

/// The registers of a computing lane once the loading roles have given theirs
/// up. Nothing if there is no gain, or the roles are not of that kind.
std::optional<int64_t> HopperDistributor::getComputeRegisters() {
  auto roundDown = [](int64_t count) { return count - count % kRegisterStep; };
  int64_t computeWarps = roles.front().getWarpsAttr().getInt();
  int64_t atEntry = roundDown(target.registers / (warps * target.warpSize));
  auto isLight = [](RoleOp role) {
    return llvm::all_of(
        role.getLayouts().getAsRange<LayoutAttr>(), [](LayoutAttr layout) {
          return getNumValues(layout.getRegisters()) <= kRegisterStep;
        });
  };
  if (atEntry >= kMaxRegisters || computeWarps == warps ||
      computeWarps % kWarpgroupWarps != 0 ||
      !llvm::all_of(llvm::drop_begin(roles), isLight))
    return std::nullopt;
  int64_t pool = atEntry * warps - kLoadingRegisters * (warps - computeWarps);
  return std::min(roundDown(pool / computeWarps), kMaxRegisters);
}

void HopperDistributor::dispatchRoles(const Workgroup &workgroup, Int warp,
                                      const IRMapping &mapping) {
  auto distributeRole = [&](RoleOp role, Int ownWarp) {
    HopperLanes lanes(b, workgroup, ownWarp, mapping, plan);
    lanes.distribute(*role.getBody());
    lanes.finishStores();
  };
  std::optional<int64_t> registers = getComputeRegisters();
  int64_t first = roles.front().getWarpsAttr().getInt();

  // ptxas moves registers only between the two arms of one branch.
  auto branch = scf::IfOp::create(b, warp < first, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  if (registers)
    NVVM::SetMaxRegisterOp::create(b, *registers,
                                   NVVM::SetMaxRegisterAction::increase);
  distributeRole(roles.front(), warp);

  b.setInsertionPointToStart(branch.elseBlock());
  if (registers)
    NVVM::SetMaxRegisterOp::create(b, kLoadingRegisters,
                                   NVVM::SetMaxRegisterAction::decrease);
  for (RoleOp role : llvm::drop_begin(roles)) {
    Int ownWarp = warp - first;
    b.when(ownWarp < role.getWarps(), [&] { distributeRole(role, ownWarp); });
    first += role.getWarpsAttr().getInt();
  }
}

void tile::distributeForHopper(KernelOp kernel, const Target &target) {
  HopperDistributor(kernel, target).run();
}
