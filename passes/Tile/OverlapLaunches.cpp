//===- OverlapLaunches.cpp - Starting kernels early -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A preload is only a hint, so it is safe whatever the caller's earlier kernels
// are writing, and even the first kernel of a function can have one. But
// a tile that was preloaded comes little faster than one from memory, so a
// later kernel copies its weights at once.
//
//===----------------------------------------------------------------------===//

#include "Support/KernelBuilder.h"
#include "Tile/ChipModel.h"
#include "Tile/EarlyReads.h"
#include "Tile/PassDetail.h"
#include "Tile/Slice.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::sluice {
#define GEN_PASS_DEF_OVERLAPLAUNCHESPASS
#include "sluice/Passes/Tile.h.inc"
} // namespace mlir::sluice

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

/// Scales and a norm's weights are smaller, and tables that are read in part
/// larger.
static constexpr int64_t kMostPreloadedBytes = 64 << 10;

/// The inputs of `kernel` that are none of `written` in any of its launches.
static SetVector<Value> findSteadyInputs(KernelOp kernel,
                                         const DenseSet<Value> &written) {
  SetVector<Value> steady(llvm::from_range, kernel.getInputs());
  for (LaunchOp launch : getLaunches(kernel))
    for (auto [input, operand] :
         llvm::zip_equal(kernel.getInputs(), launch.getInputs()))
      if (!isa<MemRefType>(operand.getType()) ||
          written.contains(getWholeBuffer(operand)))
        steady.remove(input);
  return steady;
}

/// Ends `loop` after at most `steps`.
static void shorten(scf::ForOp loop, int64_t steps) {
  KernelBuilder b(loop.getLoc(), loop);
  Int end = b.wrap(loop.getStep()) * steps + loop.getLowerBound();
  loop.setUpperBound(
      loop.getUnsignedCmp()
          ? b.createOrFold<arith::MinUIOp>(end, loop.getUpperBound())
          : b.createOrFold<arith::MinSIOp>(end, loop.getUpperBound()));
}

/// Whether `slice` places its copies by scalar arithmetic alone. A position
/// that is read from memory is not known before the wait.
static bool needsNoMemory(const Slice &slice) {
  return llvm::all_of(slice.getOps(),
                      [](Operation *op) {
                        return op->getNumRegions() != 0 || isa<FillOp>(op) ||
                               canRunEarly(op);
                      }) &&
         llvm::none_of(slice.getValues(), [](Value value) {
           return isa<VectorType>(value.getType());
         });
}

static SmallVector<FillOp> getNontemporalFills(RoleOp role) {
  SmallVector<FillOp> fills;
  role.walk([&](FillOp fill) {
    if (fill.getNontemporal())
      fills.push_back(fill);
  });
  return fills;
}

/// Preloads the weights that `role` copies first into each queue from `steady`
/// inputs. Those are its nontemporal tiles if it has any, and else the tiles of
/// static matrices. Activations are shared, and would be fetched many times.
static void preloadTiles(KernelBuilder &b, RoleOp role,
                         const SetVector<Value> &steady) {
  MemoryAnalysis memory(role);
  Slice slice(role.getRegion(), memory);
  DenseSet<Value> queues;
  DenseSet<Operation *> fills;
  bool streams = !getNontemporalFills(role).empty();
  auto isWanted = [&](FillOp fill) {
    return streams
               ? fill.getNontemporal()
               : llvm::all_of(getChoices(fill.getSource()), [](Value source) {
                   return cast<MemRefType>(source.getType()).hasStaticShape();
                 });
  };
  WalkResult walk = role.walk([&](FillOp fill) -> WalkResult {
    if (!isWanted(fill) || fill.gathers() ||
        !queues.insert(fill.getQueue()).second ||
        !llvm::all_of(getChoices(fill.getSource()),
                      [&](Value source) { return steady.contains(source); }))
      return success();
    fills.insert(fill);
    return success(succeeded(slice.addControlOf(fill)) &&
                   succeeded(slice.addValues(fill->getOperands())));
  });
  if (walk.wasInterrupted() || !needsNoMemory(slice))
    return;

  IRMapping mapping;
  llvm::MapVector<scf::ForOp, int64_t> steps;
  slice.clone(b, mapping, [&](Operation *op) {
    if (!fills.contains(op))
      return;
    auto fill = cast<FillOp>(op);
    auto preload = PreloadOp::create(
        b, mapping.lookupOrDefault(fill.getSource()),
        ValueRange{mapping.lookupOrDefault(fill.getRow()),
                   mapping.lookupOrDefault(fill.getColumn())},
        b.getDenseI64ArrayAttr(fill.getQueue().getType().getTile().getShape()));
    int64_t count =
        fill.getQueue().getDefiningOp<RingOp>().getSlotsAttr().getInt();
    for (auto loop = preload->getParentOfType<scf::ForOp>(); loop;
         loop = loop->getParentOfType<scf::ForOp>())
      steps.try_emplace(loop, std::exchange(count, 1));
  });
  for (auto [loop, count] : steps)
    shorten(loop, count);
}

/// Moves the nontemporal copies of `role` to a new one that is early, unless
/// one of them needs what the previous kernel may write.
static LogicalResult copyEarly(RoleOp role) {
  KernelOp kernel = role.getParentOp();
  MemoryAnalysis memory(role);
  Slice slice(role.getRegion(), memory);
  SmallVector<FillOp> fills = getNontemporalFills(role);
  auto canMove = [&](FillOp fill) {
    return !fill.gathers() && succeeded(slice.addRoot(fill)) &&
           llvm::all_of(fill.getQueue().getUsers(),
                        [&](Operation *user) {
                          return isa<WaitTilesOp>(user) ||
                                 llvm::is_contained(fills, user);
                        }) &&
           !findUnsteadyLaunch(fill);
  };
  if (fills.empty() || !hasSpareWarp(kernel) || !llvm::all_of(fills, canMove) ||
      !needsNoMemory(slice))
    return failure();

  auto b = OpBuilder::atBlockEnd(kernel.getBody());
  auto early = RoleOp::create(b, role.getLoc(), "stream", /*warps=*/1,
                              b.getArrayAttr({}), /*early=*/true);
  b.createBlock(&early.getRegion());
  IRMapping mapping;
  slice.clone(b, mapping);
  for (FillOp fill : fills)
    fill.erase();
  kernel.setWarps(kernel.getWarps() + 1);
  IRRewriter rewriter(b);
  (void)runRegionDCE(rewriter, kernel.getRegion());
  return success();
}

static void preloadIfSmall(KernelBuilder &b, Value array) {
  auto type = dyn_cast<MemRefType>(array.getType());
  if (!type || array.use_empty())
    return;
  Int bytes = b.index(getElementBytes(type));
  for (int64_t dim : llvm::seq(type.getRank()))
    bytes = bytes * b.dim(array, dim);
  Value isSmall = bytes < kMostPreloadedBytes + 1;
  if (!isZeroInteger(isSmall))
    b.when(isSmall,
           [&] { PreloadOp::create(b, array, ValueRange(), /*box=*/nullptr); });
}

static void overlap(KernelOp kernel, const DenseSet<Value> &written,
                    bool mayBeFirst) {
  if (kernel.getEarly())
    return;
  kernel.setEarly(true);
  SetVector<Value> steady = findSteadyInputs(kernel, written);
  Block *body = kernel.getBody();
  KernelBuilder b(kernel.getLoc(), body, body->begin());
  for (Value array : steady)
    preloadIfSmall(b, array);
  auto roles = llvm::to_vector(kernel.getOps<RoleOp>());
  for (RoleOp role : roles) {
    if (!mayBeFirst && succeeded(copyEarly(role)))
      continue;
    b.setInsertionPoint(roles.front());
    preloadTiles(b, role, steady);
  }
}

namespace {
struct OverlapLaunches
    : sluice::impl::OverlapLaunchesPassBase<OverlapLaunches> {
  void runOnOperation() override {
    DenseSet<Value> written;
    // The kernels of launches that take nothing from an earlier one.
    DenseSet<StringRef> first;
    getOperation().walk([&](LaunchOp launch) {
      if (llvm::none_of(launch.getInputs(), [&](Value input) {
            return written.contains(getWholeBuffer(input));
          }))
        first.insert(launch.getKernel());
      written.insert_range(
          llvm::map_range(launch.getOutputs(), getWholeBuffer));
    });
    for (auto kernel : getOperation().getOps<KernelOp>())
      overlap(kernel, written, first.contains(kernel.getSymName()));
  }
};
} // namespace
