//===- HopperKernel.cpp - Tensor maps, barriers and roles -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Distributor.h"
#include "Distribute/Hopper/HopperLanes.h"
#include "Distribute/Hopper/ProductOrder.h"
#include "Tile/ChipModel.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// A lane's registers: the most it can have, and enough for a loading role
/// that reads a few values at a time, or several.
static constexpr int64_t kMaxRegisters = 256;
static constexpr int64_t kFewValues = 6, kRegistersForFew = 40;
static constexpr int64_t kSeveralValues = 24, kRegistersForSeveral = 56;
/// Registers are granted in multiples of this, to four warps at a time.
static constexpr int64_t kRegisterStep = 8;

namespace {
class HopperDistributor final : public Distributor {
public:
  HopperDistributor(KernelOp kernel, const Target &target)
      : Distributor(kernel, target), plan(kernel, target), appends(kernel),
        roles(kernel.getOps<RoleOp>()) {
    if (!roles.empty())
      warps = llvm::divideCeilSigned(warps, kWarpgroupWarps) * kWarpgroupWarps;
  }

private:
  struct Registers {
    int64_t computing, loading;
  };

  int64_t getSharedBytes() override { return plan.totalBytes; }
  void extendFunction(gpu::GPUFuncOp function) override;
  void extendLaunch(LaunchOp launch, SmallVector<Value> &operands) override;
  void buildBody(const Workgroup &workgroup, Int warp,
                 const IRMapping &arguments) override;
  void dispatchRoles(const Workgroup &workgroup, Int warp,
                     const IRMapping &mapping);
  std::optional<Registers> shareRegisters();

  SharedMemoryPlan plan;
  AppendRuns appends;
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
  if (multicasts(kernel))
    function->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(),
                      b.getDenseI32ArrayAttr({kPair, 1, 1}));
}

void HopperDistributor::extendLaunch(LaunchOp launch,
                                     SmallVector<Value> &operands) {
  Int isIdle = b.wrap(launch.getWorkgroups()).equals(0);
  if (multicasts(kernel))
    cf::AssertOp::create(b, (b.wrap(launch.getWorkgroups()) % kPair).equals(0),
                         "sluice_tile.launch: expected an even number of "
                         "workgroups where the kernel multicasts");
  for (auto [argument, box] : plan.boxes) {
    Value matrix = operands[cast<BlockArgument>(argument).getArgNumber()];
    // No tensor map can describe an empty matrix, and only a store looks first.
    if (llvm::is_contained(kernel.getInputs(), argument)) {
      Int size = b.dim(matrix, 0).min(b.dim(matrix, 1));
      cf::AssertOp::create(b, isIdle | (size >= 1),
                           "sluice_tile.launch: expected no empty matrix where "
                           "the kernel copies tiles");
    }
    operands.push_back(
        TensorMapOp::create(b, b.getType<LLVM::LLVMPointerType>(), matrix,
                            ArrayRef<int64_t>{box.first, box.second}));
  }
}

void HopperDistributor::buildBody(const Workgroup &workgroup, Int warp,
                                  const IRMapping &arguments) {
  HopperLanes lanes(b, workgroup, warp, arguments, plan, appends);
  b.when((warp | workgroup.lane).equals(0), [&] {
    for (Value map :
         workgroup.entry->getArguments().take_back(plan.boxes.size()))
      NVVM::PrefetchOp::create(b, /*cacheLevel=*/nullptr,
                               /*evictPriority=*/nullptr, map,
                               /*predicate=*/Value(), /*tensormap=*/true);
    for (RingOp ring : kernel.getOps<RingOp>())
      lanes.initializeBarriers(ring);
    if (plan.turn)
      lanes.initializeTurns();
    NVVM::FenceMbarrierInitOp::create(b);
  });
  if (multicasts(kernel)) {
    NVVM::ClusterArriveRelaxedOp::create(b, /*aligned=*/nullptr);
    NVVM::ClusterWaitOp::create(b, /*aligned=*/nullptr);
  } else {
    NVVM::Barrier0Op::create(b);
  }

  lanes.distributeKernel(kernel);
  lanes.finishCopies();
  if (!roles.empty())
    dispatchRoles(workgroup, warp, lanes.getMapping());
}

/// The registers that a lane of `role` reads from global memory into.
static int64_t countValuesRead(RoleOp role) {
  int64_t values = 0;
  role.walk([&](Operation *op) {
    if (auto read = dyn_cast<vector::TransferReadOp>(op))
      values += getNumValues(getLayout(read, read.getType()).getRegisters());
    values += isa<memref::LoadOp>(op);
  });
  return values;
}

/// The registers of a lane once the loading roles have given theirs
/// up. Nothing if there is no gain, or the roles are not of that kind.
std::optional<HopperDistributor::Registers>
HopperDistributor::shareRegisters() {
  auto roundDown = [](int64_t count) { return count - count % kRegisterStep; };
  int64_t computeWarps = roles.front().getWarpsAttr().getInt();
  int64_t atEntry = roundDown(target.registers / (warps * target.warpSize));
  int64_t mostValues = 0;
  auto isLight = [&](RoleOp role) {
    mostValues = std::max(mostValues, countValuesRead(role));
    return mostValues <= kSeveralValues &&
           llvm::all_of(role.getLayouts().getAsRange<LayoutAttr>(),
                        [](LayoutAttr layout) {
                          return getNumValues(layout.getRegisters()) <=
                                 kRegisterStep;
                        });
  };
  if (atEntry >= kMaxRegisters || computeWarps == warps ||
      computeWarps % kWarpgroupWarps != 0 ||
      !llvm::all_of(llvm::drop_begin(roles), isLight))
    return std::nullopt;
  int64_t loading = mostValues <= kFewValues && !gathersRows(kernel)
                        ? kRegistersForFew
                        : kRegistersForSeveral;
  int64_t pool = atEntry * warps - loading * (warps - computeWarps);
  return Registers{std::min(roundDown(pool / computeWarps), kMaxRegisters),
                   loading};
}

void HopperDistributor::dispatchRoles(const Workgroup &workgroup, Int warp,
                                      const IRMapping &mapping) {
  auto distributeRole = [&](RoleOp role, Int ownWarp) {
    HopperLanes lanes(b, workgroup, ownWarp, mapping, plan, appends);
    lanes.distributeRole(role);
    lanes.finishCopies();
  };
  std::optional<Registers> registers = shareRegisters();
  int64_t first = roles.front().getWarpsAttr().getInt();

  // ptxas moves registers only between the two arms of one branch.
  auto branch = scf::IfOp::create(b, warp < first, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  if (registers)
    NVVM::SetMaxRegisterOp::create(b, registers->computing,
                                   NVVM::SetMaxRegisterAction::increase);
  distributeRole(roles.front(), warp);

  b.setInsertionPointToStart(branch.elseBlock());
  if (registers)
    NVVM::SetMaxRegisterOp::create(b, registers->loading,
                                   NVVM::SetMaxRegisterAction::decrease);
  for (RoleOp role : llvm::drop_begin(roles)) {
    Int ownWarp = warp - first;
    b.when(ownWarp < role.getWarps(), [&] { distributeRole(role, ownWarp); });
    first += role.getWarpsAttr().getInt();
  }
}

void tile::distributeForHopper(KernelOp kernel, const Target &target) {
  shortenGapsBetweenProducts(kernel);
  HopperDistributor(kernel, target).run();
}
