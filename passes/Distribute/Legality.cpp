//===- Legality.cpp - What a kernel must be like to be distributed --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Legality.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static constexpr int64_t kMaxLanes = 1024;
static constexpr int64_t kMaxListLength = 4096;

static LogicalResult verifyHasLayouts(Operation *op, const Target &target) {
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    auto tile = dyn_cast<VectorType>(value.getType());
    if (!tile)
      continue;
    if (Type element = tile.getElementType();
        !element.isIndex() &&
        !(element.isIntOrFloat() && element.getIntOrFloatBitWidth() <= 64))
      return op->emitOpError("has elements that no register holds: ")
             << element;
    if (isList(tile)) {
      if (tile.getDimSize(0) > kMaxListLength)
        return op->emitOpError() << "expected a list of at most "
                                 << kMaxListLength << " elements, got " << tile;
      continue;
    }
    LayoutAttr layout = getLayout(op, tile);
    if (!layout)
      return op->emitOpError("has no layout for ")
             << tile << ": none that its warps state can be cropped to it";
    if (getNumValues(layout.getLanes()) != target.warpSize)
      return op->emitOpError()
             << "has a layout for " << getNumValues(layout.getLanes())
             << " lanes, but " << target.chip << " has " << target.warpSize;
  }
  return success();
}

static LogicalResult verifyTensorCopy(Operation *op,
                                      TypedValue<MemRefType> source,
                                      Value column, VectorType tile,
                                      StringRef what) {
  auto emitError = [&] { return mlir::emitError(op->getLoc(), what) << " "; };
  if (failed(
          TensorMapOp::verifyBox(source.getType(), tile.getShape(), emitError)))
    return failure();
  int64_t factor = TensorMapOp::kAlignment / getElementBytes(tile);
  if (!isMultipleOf(column, factor))
    return emitError() << "needs a column that is visibly a multiple of "
                       << factor;
  return success();
}

static LogicalResult verifyGatherInRole(FillOp fill) {
  if (!fill.gathers())
    return emitError(fill.getLoc(),
                     "roles cannot both gather rows and copy blocks");
  if (!gathersWords(fill.getAccess()) ||
      !isSwizzled(getPanel(fill.getQueue().getType().getTile())))
    return emitError(fill.getLoc(),
                     "a role gathers only runs of a multiple of 4 bytes, into "
                     "rows of a multiple of 32");
  return success();
}

static LogicalResult verifyView(Operation *view) {
  auto source = dyn_cast<VectorType>(view->getOperand(0).getType());
  auto result = cast<VectorType>(view->getResult(0).getType());
  if (!source || (isList(source) && source.getDimSize(0) == 1))
    return success();
  bool isCast = isa<vector::ShapeCastOp>(view);
  if (isList(source) && !isList(result)) {
    int64_t length = source.getDimSize(0);
    if (result.getDimSize(1) == length ||
        (isCast && result.getDimSize(0) == length))
      return success();
  } else if (!isCast && !isList(result) && selectRegisters(view)) {
    return success();
  }
  return view->emitOpError("would move elements between lanes");
}

static LogicalResult verifyReduce(ReduceOp reduce) {
  unsigned dim = reduce.getDim();
  LayoutAttr source = getLayout(reduce, reduce.getSource().getType());
  if (llvm::any_of(source.getWarps(),
                   [&](Digit digit) { return digit.step[dim] != 0; }))
    return reduce.emitOpError("would combine the elements of several warps");
  if (!source.crop(reduce.getType().getShape())
           .isEquivalent(getLayout(reduce, reduce.getType())))
    return reduce.emitOpError("has a result whose layout is not its source's");
  return success();
}

static LogicalResult verifyListLoad(Operation *load) {
  auto memory = dyn_cast<MemRefType>(load->getOperand(0).getType());
  if (!isList(load->getResult(0).getType()) || !memory ||
      memory.getRank() == 0 || !memory.getElementType().isIntOrFloat())
    return load->emitOpError(
        "must read a list along a memref's last dimension");
  return success();
}

static LogicalResult verifyGather(vector::GatherOp gather) {
  if (isList(gather.getType()))
    return verifyListLoad(gather);
  auto memory = dyn_cast<MemRefType>(gather.getBaseType());
  if (!memory || memory.getRank() != 1 ||
      !memory.getElementType().isIntOrFloat())
    return gather.emitOpError("must read a tile from a memref of rank 1");
  return success();
}

static LogicalResult verifyTransfer(VectorTransferOpInterface transfer) {
  if (isList(transfer.getVectorType()))
    return transfer.emitOpError("takes no list: use vector.gather or "
                                "sluice_tile.scatter");
  if (transfer.getMask() || !isa<MemRefType>(transfer.getShapedType()) ||
      !transfer.getShapedType().getElementType().isIntOrFloat())
    return transfer.emitOpError("must have no mask, and a memref of scalars");
  return success();
}

/// Whether every lane can run `op` by itself, and all get the same scalars.
static bool isLaneLocal(Operation *op) {
  if (isa<scf::ForOp, scf::IfOp, scf::YieldOp, cf::AssertOp, memref::LoadOp,
          memref::DimOp, gpu::BlockIdOp, gpu::GridDimOp, affine::AffineApplyOp,
          affine::AffineMinOp, affine::AffineMaxOp>(op))
    return true;
  if (isa<ViewLikeOpInterface>(op))
    return isa<memref::MemRefDialect>(op->getDialect());
  if (!isMemoryEffectFree(op))
    return false;
  return OpTrait::hasElementwiseMappableTraits(op) ||
         (isa<arith::ConstantOp, ub::PoisonOp>(op) &&
          !isa<VectorType>(op->getResult(0).getType()));
}

static LogicalResult verifyOp(Operation *op, const Target &target,
                              bool portable) {
  // A splat is made anew in each layout that uses it.
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isa<VectorType>(constant.getType())) {
    if (!isa<SplatElementsAttr>(constant.getValue()))
      return op->emitOpError("must be a splat in a tile kernel");
    return success();
  }
  if (failed(verifyHasLayouts(op, target)))
    return failure();
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<RoleOp, RingOp, WaitTilesOp, PreloadOp, PutOp, ReadOp, ReleaseOp,
            vector::StepOp, vector::ReductionOp>([](auto) { return success(); })
      .Case([&](FillOp fill) -> LogicalResult {
        if (portable)
          return success();
        if (gathersRows(fill->getParentOfType<KernelOp>()))
          return verifyGatherInRole(fill);
        // The user wrote a copy, whatever op it has become.
        return verifyTensorCopy(fill, fill.getSource(), fill.getColumn(),
                                fill.getQueue().getType().getTile(), "a copy");
      })
      .Case([](StoreOp store) -> LogicalResult {
        if (!store->getParentOfType<RoleOp>() || getWarpsRunning(store) != 1)
          return store.emitOpError("needs a role of one warp");
        return verifyTensorCopy(
            store, store.getDestination(), store.getColumn(),
            store.getShared().getType().getTile(), "a store");
      })
      .Case([&](MmaOp mma) { return verifyProduct(mma, target, portable); })
      .Case([](ScatterOp scatter) -> LogicalResult {
        if (!llvm::is_contained(
                {8, 16, 32, 64},
                scatter.getValue().getType().getElementTypeBitWidth()))
          return scatter.emitOpError("needs elements of 8, 16, 32 or 64 bits");
        return success();
      })
      .Case<ReduceOp>(verifyReduce)
      .Case<vector::GatherOp>(verifyGather)
      .Case<vector::LoadOp, vector::MaskedLoadOp>(verifyListLoad)
      .Case([&](PrefixSumOp sum) -> LogicalResult {
        if (sum.getType().getDimSize(0) % target.warpSize != 0)
          return sum.emitOpError()
                 << "expected a multiple of " << target.warpSize
                 << " elements on " << target.chip << ", got " << sum.getType();
        return success();
      })
      .Case<vector::BroadcastOp, vector::ExtractStridedSliceOp,
            vector::ShapeCastOp>(verifyView)
      .Case<vector::TransferReadOp, vector::TransferWriteOp>(verifyTransfer)
      .Case([](vector::ExtractOp extract) -> LogicalResult {
        VectorType source = extract.getSourceVectorType();
        if (isa<VectorType>(extract.getType()) ||
            (!isList(source) && source.getNumElements() != 1))
          return extract.emitOpError("needs a list or a 1x1 tile, which every "
                                     "warp holds, and gives a scalar");
        return success();
      })
      .Default([](Operation *other) -> LogicalResult {
        if (!isLaneLocal(other))
          return other->emitOpError("is not supported in a tile kernel");
        return success();
      });
}

LogicalResult tile::verifyDistributable(KernelOp kernel, const Target &target) {
  if (int64_t bytes = getRingBytes(kernel, target);
      bytes > target.sharedMemoryBytes)
    return kernel.emitOpError()
           << "needs " << bytes << " bytes of shared memory, but "
           << target.chip << " has " << target.sharedMemoryBytes;

  if (int64_t lanes = kernel.getWarpsAttr().getInt() * target.warpSize;
      lanes > kMaxLanes)
    return kernel.emitOpError()
           << "has " << lanes << " lanes on " << target.chip
           << ", but a workgroup has at most " << kMaxLanes;

  bool portable = isPortable(kernel, target);
  int64_t firstWarp = 0;
  for (RoleOp role : kernel.getOps<RoleOp>()) {
    if (portable)
      return role.emitOpError("needs Hopper's schedule, but this kernel takes "
                              "the portable one on ")
             << target.chip;
    if (holds<MmaOp>(role) && firstWarp % target.warpgroup->warps != 0)
      return role.emitOpError()
             << "multiplies, so its first warp must be a multiple of "
             << target.warpgroup->warps << ", got " << firstWarp;
    firstWarp += role.getWarpsAttr().getInt();
  }

  WalkResult result =
      kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
        return WalkResult(verifyOp(op, target, portable));
      });
  return failure(result.wasInterrupted());
}
