//===- Distribute.cpp - Tile kernels to GPU functions ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"
#include "Distribute/Placement.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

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
class KernelDistributor {
public:
  KernelDistributor(KernelOp kernel, const Target &target);

  /// Replaces the kernel and its launches.
  void run();

private:
  gpu::GPUFuncOp createFunction();
  Value declareSharedMemory(gpu::GPUFuncOp function);
  void buildBody(gpu::GPUFuncOp function);
  void dispatchRoles(const Workgroup &workgroup, Int warp,
                     const IRMapping &mapping);
  std::optional<int64_t> getComputeRegisters();
  void rewriteLaunch(LaunchOp launch, gpu::GPUFuncOp function);

  KernelOp kernel;
  const Target &target;
  SharedMemoryPlan plan;
  KernelBuilder b;
  SmallVector<RoleOp> roles;
  int64_t warps;
};
} // namespace

KernelDistributor::KernelDistributor(KernelOp kernel, const Target &target)
    : kernel(kernel), target(target), plan(kernel, target),
      b(kernel.getLoc(), kernel), roles(kernel.getOps<RoleOp>()),
      warps(kernel.getWarpsAttr().getInt()) {
  if (!roles.empty())
    warps = llvm::divideCeilSigned(warps, kWarpgroupWarps) * kWarpgroupWarps;
}

gpu::GPUFuncOp KernelDistributor::createFunction() {
  kernel->getParentOp()->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                                 b.getUnitAttr());
  auto module = gpu::GPUModuleOp::create(b, kernel.getSymName());
  b.setInsertionPointToStart(module.getBody());

  SmallVector<Type> types(kernel.getBody()->getArgumentTypes());
  unsigned firstMap = types.size();
  types.append(plan.boxes.size(), b.getType<LLVM::LLVMPointerType>());
  auto function = gpu::GPUFuncOp::create(b, kernel.getSymName(),
                                         b.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  function.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(warps * target.warpSize), 1, 1});
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                    b.getI32IntegerAttr(1));

  // A tensor map is 128 opaque bytes, passed by value.
  auto byValue = b.getDictionaryAttr(
      {{LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128))},
       {LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(64)}});
  for (unsigned i = firstMap; i < types.size(); ++i)
    function.setArgAttrs(i, byValue);
  return function;
}

Value KernelDistributor::declareSharedMemory(gpu::GPUFuncOp function) {
  OpBuilder before(function);
  auto global = LLVM::GlobalOp::create(
      before, b.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External,
      (function.getName() + "_shared").str(), Attribute(), kSwizzlePeriod,
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  return LLVM::AddressOfOp::create(b, global);
}

void KernelDistributor::buildBody(gpu::GPUFuncOp function) {
  Block *entry = &function.front();
  b.setInsertionPointToStart(entry);
  Int thread =
      b.wrap(gpu::ThreadIdOp::create(b, gpu::Dimension::x)).to(b.getI32Type());
  // The shuffle shows ptxas that the number is the same in the whole warp.
  Int warp = b.wrap(NVVM::ShflOp::create(
      b, b.getI32Type(), b.i32(-1), thread / target.warpSize, b.i32(0),
      b.i32(target.warpSize - 1), NVVM::ShflKind::idx, nullptr));

  Workgroup workgroup{target, plan, entry, declareSharedMemory(function),
                      thread % target.warpSize};
  IRMapping mapping;
  mapping.map(kernel.getBody()->getArguments(), entry->getArguments());

  Lanes lanes(b, workgroup, warp, mapping);
  b.when(thread.equals(0), [&] {
    for (Value map : entry->getArguments().take_back(plan.boxes.size()))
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
  gpu::ReturnOp::create(b);
}

/// The registers of a computing lane once the loading roles have given theirs
/// up. Nothing if there is no gain, or the roles are not of that kind.
std::optional<int64_t> KernelDistributor::getComputeRegisters() {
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

void KernelDistributor::dispatchRoles(const Workgroup &workgroup, Int warp,
                                      const IRMapping &mapping) {
  auto distributeRole = [&](RoleOp role, Int ownWarp) {
    Lanes lanes(b, workgroup, ownWarp, mapping);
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

void KernelDistributor::rewriteLaunch(LaunchOp launch,
                                      gpu::GPUFuncOp function) {
  b.setLoc(launch.getLoc());
  b.setInsertionPoint(launch);
  SmallVector<Value> operands = launch.getKernelOperands();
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
  Value one = b.index(1);
  gpu::LaunchFuncOp::create(
      b, function, gpu::KernelDim3{launch.getWorkgroups(), one, one},
      gpu::KernelDim3{b.index(warps * target.warpSize), one, one},
      b.i32(plan.totalBytes), operands);
  launch.erase();
}

void KernelDistributor::run() {
  SmallVector<LaunchOp> launches = getLaunches(kernel);
  gpu::GPUFuncOp function = createFunction();
  buildBody(function);
  IRRewriter rewriter(b);
  (void)runRegionDCE(rewriter, function.getBody());
  for (LaunchOp launch : launches)
    rewriteLaunch(launch, function);
  kernel.erase();
}

static LogicalResult distributeKernel(KernelOp kernel, const Target &target) {
  for (LaunchOp launch : getLaunches(kernel))
    if (llvm::any_of(launch->getOperandTypes(), llvm::IsaPred<TensorType>))
      return launch.emitOpError("must be bufferized before its kernel is "
                                "distributed: run --sluice-bufferize");
  moveCopiesToRings(kernel);
  if (failed(verifyDistributable(kernel, target)))
    return failure();
  KernelDistributor(kernel, target).run();
  return success();
}

namespace {
struct Distribute : sluice::impl::DistributePassBase<Distribute> {
  using Base::Base;

  void runOnOperation() override {
    const Target *chip = lookupTileTarget(target, getOperation());
    if (!chip)
      return signalPassFailure();
    for (KernelOp kernel :
         llvm::make_early_inc_range(getOperation().getOps<KernelOp>()))
      if (failed(distributeKernel(kernel, *chip)))
        signalPassFailure();
  }
};
} // namespace
