//===- Legality.cpp - What a kernel must be like to be distributed --------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Placement.h"
#include "Tile/ChipModel.h"
#include "Tile/PassDetail.h"
#include "Tile/WarpProducts.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static constexpr int64_t kMaxLanes = 1024;

static LogicalResult verifyHasLayouts(Operation *op, const Target &target) {
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    auto tile = dyn_cast<VectorType>(value.getType());
    if (!tile)
      continue;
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
                                      Value column, VectorType tile) {
  // The user wrote a copy, whatever op it has become.
  auto emitError = [&] { return mlir::emitError(op->getLoc(), "a copy "); };
  if (failed(
          TensorMapOp::verifyBox(source.getType(), tile.getShape(), emitError)))
    return failure();
  int64_t factor = TensorMapOp::kAlignment / getElementBytes(tile);
  if (!isMultipleOf(column, factor))
    return emitError() << "needs a column that is visibly a multiple of "
                       << factor;
  return success();
}

static LogicalResult verifyWgmma(MmaOp mma, const Target &target) {
  VectorType lhs = mma.getLhs().getType().getTile();
  VectorType rhs = mma.getRhs().getType().getTile();
  const WarpgroupInstruction &matrix = *target.warpgroup;
  if (!matrix.multiplies(lhs.getElementType(), rhs.getElementType()))
    return mma.emitOpError()
           << "cannot multiply " << lhs.getElementType() << " and "
           << rhs.getElementType() << " on " << target.chip;
  if (!isSwizzled(lhs))
    return mma.emitOpError("expected rows of 32, 64 or 128 bytes, got ")
           << getRowBytes(lhs);
  LayoutAttr layout = getProductLayout(mma.getContext(), matrix,
                                       lhs.getDimSize(0), rhs.getDimSize(0));
  if (!layout)
    return mma.emitOpError() << "expected a multiple of " << matrix.rows
                             << " rows and a multiple of " << matrix.columnStep
                             << " columns up to " << matrix.maxColumns
                             << ", got " << mma.getType();
  if (!hasProductLayout(mma, mma.getType(), target))
    return mma.emitOpError("expected its result to have ")
           << layout << ", got " << getLayout(mma, mma.getType());
  return success();
}

static LogicalResult verifyPortableMma(MmaOp mma, const Target &target) {
  VectorType lhs = mma.getLhs().getType().getTile();
  VectorType rhs = mma.getRhs().getType().getTile();
  const MatrixUnit &unit = *target.matrixUnit;
  for (VectorType tile : {lhs, rhs})
    if (!isSwizzled(tile))
      return mma.emitOpError("expected rows of 32, 64 or 128 bytes, got ")
             << getRowBytes(tile);
  if (!chooseInstruction(unit, lhs.getElementType(), rhs.getElementType(),
                         lhs.getDimSize(1)))
    return mma.emitOpError()
           << "cannot multiply " << lhs.getElementType() << " and "
           << rhs.getElementType() << " to a depth of " << lhs.getDimSize(1)
           << " on " << target.chip;
  LayoutAttr layout = getLayout(mma, mma.getType());
  if (ProductMap::get(unit, layout))
    return success();
  LayoutAttr example = getPortableLayout(
      mma.getContext(), unit, {lhs.getDimSize(0), rhs.getDimSize(0)},
      rhs.getDimSize(0), getWarpsRunning(mma));
  if (!example)
    return mma.emitOpError()
           << "expected a multiple of " << unit.rows << " rows and of "
           << unit.columns << " columns, up to 256 for each lane, got "
           << mma.getType();
  return mma.emitOpError("expected its result to have a layout that ")
         << target.chip << " can compute, such as " << example << ", got "
         << layout;
}

static LogicalResult verifyView(Operation *view) {
  if (isa<VectorType>(view->getOperand(0).getType()) && !selectRegisters(view))
    return view->emitOpError("would move elements between lanes");
  return success();
}

static LogicalResult verifyTransfer(VectorTransferOpInterface transfer) {
  if (transfer.getMask() || !isa<MemRefType>(transfer.getShapedType()) ||
      !transfer.getShapedType().getElementType().isIntOrFloat())
    return transfer.emitOpError("must have no mask, and a memref of scalars");
  return success();
}

/// Whether every lane can run `op` by itself, and all get the same scalars.
static bool isLaneLocal(Operation *op) {
  if (isa<scf::ForOp, scf::IfOp, scf::YieldOp, memref::LoadOp, memref::DimOp,
          gpu::BlockIdOp, gpu::GridDimOp, affine::AffineApplyOp,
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
      .Case<RoleOp, RingOp, WaitOp, PutOp, ReadOp, ReleaseOp>(
          [](auto) { return success(); })
      .Case([&](FillOp fill) {
        if (portable)
          return success();
        return verifyTensorCopy(fill, fill.getSource(), fill.getColumn(),
                                fill.getQueue().getType().getTile());
      })
      .Case([&](MmaOp mma) {
        return portable ? verifyPortableMma(mma, target)
                        : verifyWgmma(mma, target);
      })
      .Case<vector::BroadcastOp, vector::ExtractStridedSliceOp>(verifyView)
      .Case<vector::TransferReadOp, vector::TransferWriteOp>(verifyTransfer)
      .Case([](vector::ExtractOp extract) -> LogicalResult {
        if (extract.getSourceVectorType().getNumElements() != 1)
          return extract.emitOpError("needs a 1x1 tile, which all lanes hold");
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
