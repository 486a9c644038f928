//===- TileOps.cpp - Copies, rings and products ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Dialect/Tile/TileOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

//===----------------------------------------------------------------------===//
// Waits and rings
//===----------------------------------------------------------------------===//

RingOp WaitTilesOp::getRing() { return getOperand(0).getDefiningOp<RingOp>(); }

ReleaseOp WaitTilesOp::getRelease() {
  for (Operation *user : getResult(0).getUsers())
    if (auto release = dyn_cast<ReleaseOp>(user))
      return release;
  return {};
}

LogicalResult WaitTilesOp::inferReturnTypes(MLIRContext *,
                                            std::optional<Location> loc,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &types) {
  for (Type type : adaptor.getSources().getTypes()) {
    if (auto pending = dyn_cast<PendingType>(type))
      types.push_back(SharedType::get(pending.getTile()));
    else if (auto queue = dyn_cast<QueueType>(type))
      types.push_back(SharedType::get(queue.getTile()));
    else
      return emitOptionalError(loc, "cannot wait for ", type);
  }
  return success();
}

static LogicalResult verifyReleasedLast(WaitTilesOp wait) {
  Block *block = wait->getBlock();
  ReleaseOp release = wait.getRelease();
  if (!release || release->getBlock() != block)
    return wait.emitOpError("on a ring needs a release in the same block");
  for (Operation *user : wait->getUsers()) {
    Operation *sibling = block->findAncestorOpInBlock(*user);
    if (user != release && (isa<ReleaseOp>(user) || !sibling ||
                            !sibling->isBeforeInBlock(release)))
      return user->emitOpError("uses a tile after its release");
  }
  return success();
}

LogicalResult WaitTilesOp::verify() {
  if (getSources().empty())
    return emitOpError("needs something to wait for");
  for (Operation *user : (*this)->getUsers())
    if (!isa<MmaOp, ReadOp, StoreOp, ReleaseOp>(user))
      return user->emitOpError("cannot take a tile in shared memory");

  auto isCopy = [](Value source) { return source.getDefiningOp<CopyOp>(); };
  if (llvm::all_of(getSources(), isCopy))
    return success();
  if (!getRing() || !llvm::equal(getSources(), getRing().getQueues()))
    return emitOpError("must take copies, or all queues of one ring in order");
  return verifyReleasedLast(*this);
}

LogicalResult ReleaseOp::verify() {
  auto wait = getTiles().empty() ? WaitTilesOp()
                                 : getOperand(0).getDefiningOp<WaitTilesOp>();
  if (!wait || !wait.getRing() || !llvm::equal(getTiles(), wait.getTiles()))
    return emitOpError("must take all results of one wait on a ring, in order");
  return success();
}

LogicalResult RingOp::verify() {
  if (getQueues().empty())
    return emitOpError("needs a queue");
  for (Value queue : getQueues()) {
    Operation *producer = nullptr, *consumer = nullptr;
    for (Operation *user : queue.getUsers()) {
      if (!isa<FillOp, PutOp, WaitTilesOp>(user))
        return user->emitOpError("cannot take a queue");
      Operation *&peer = isa<WaitTilesOp>(user) ? consumer : producer;
      if (peer &&
          (peer->getName() != user->getName() ||
           peer->getParentOfType<RoleOp>() != user->getParentOfType<RoleOp>()))
        return emitOpError("needs one role and one kind of op at each end of "
                           "each queue");
      peer = user;
    }
    if (!producer != !consumer)
      return emitOpError("has a queue with only one end in use, so the kernel "
                         "would hang");
  }
  return success();
}

//===----------------------------------------------------------------------===//
// MmaOp
//===----------------------------------------------------------------------===//

static VectorType getTile(Type operand) {
  if (auto shared = dyn_cast<SharedType>(operand))
    return shared.getTile();
  auto registers = dyn_cast<VectorType>(operand);
  return registers && registers.getRank() == 2 ? registers : VectorType();
}

VectorType MmaOp::getLhsTile() { return getTile(getLhs().getType()); }

Type MmaOp::getRhsElements() {
  if (!getScale())
    return getRhsTile().getElementType();
  Type lhs = getLhsTile().getElementType();
  return lhs.isF16() ? lhs : BFloat16Type::get(getContext());
}

LogicalResult MmaOp::inferReturnTypes(MLIRContext *context,
                                      std::optional<Location> loc,
                                      Adaptor adaptor,
                                      SmallVectorImpl<Type> &types) {
  VectorType lhs = getTile(adaptor.getLhs().getType());
  VectorType rhs = getTile(adaptor.getRhs().getType());
  if (!lhs || !rhs)
    return emitOptionalError(loc, "expected two tiles");
  int64_t columns = rhs.getDimSize(0);
  if (IntegerAttr run = adaptor.getDepthMajorAttr()) {
    if (run.getInt() < 1 || rhs.getDimSize(1) % run.getInt() != 0)
      return emitOptionalError(loc, "expected rows of whole runs of ",
                               run.getInt(), ", got ", rhs.getDimSize(1));
    columns = rhs.getDimSize(1) / run.getInt();
  }
  types.push_back(
      VectorType::get({lhs.getDimSize(0), columns}, Float32Type::get(context)));
  return success();
}

static LogicalResult verifyScale(MmaOp mma) {
  if (!mma.getScale() != !mma.getBlock())
    return mma.emitOpError("needs both a scale and its block, or neither");
  if (!mma.getScale())
    return success();
  VectorType scale = mma.getScale().getType().getTile();
  if (mma.getRhsTile().getElementTypeBitWidth() != 8 ||
      !isa<FloatType>(scale.getElementType()))
    return mma.emitOpError("scales only 8-bit elements, and only by floats");
  Position shape = {mma.getType().getDimSize(1), mma.getDepth()};
  if (mma.getDepthMajor())
    std::swap(shape[0], shape[1]);
  shape[1] = llvm::divideCeilSigned(shape[1], mma.getBlockAttr().getInt());
  if (scale.getDimSize(0) != shape[0] || scale.getDimSize(1) < shape[1])
    return mma.emitOpError()
           << "expected " << shape[0] << " rows of at least " << shape[1]
           << " scales, got " << mma.getScale().getType();
  return success();
}

LogicalResult MmaOp::verify() {
  int64_t depth = getRhsTile().getDimSize(1);
  if (IntegerAttr run = getDepthMajorAttr())
    depth = getRhsTile().getDimSize(0) * std::min(run.getInt(), depth);
  if (getDepth() != depth)
    return emitOpError() << "expected tiles of one depth, got " << getDepth()
                         << " and " << depth;
  if (!getDepths().empty() && getDepths().size() != 2)
    return emitOpError("expected two depths: the first and the end");
  return verifyScale(*this);
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

LogicalResult ReduceOp::verify() {
  VectorType source = getSource().getType();
  if (getType() != VectorType(VectorType::Builder(source).setDim(getDim(), 1)))
    return emitOpError() << "expected one row or one column of " << source
                         << ", got " << getType();
  using enum vector::CombiningKind;
  bool isForFloats =
      llvm::is_contained({MINNUMF, MAXNUMF, MINIMUMF, MAXIMUMF}, getKind());
  if (getKind() != ADD && getKind() != MUL &&
      isForFloats != isa<FloatType>(source.getElementType()))
    return emitOpError() << "cannot combine " << source.getElementType()
                         << " by " << stringifyCombiningKind(getKind());
  return success();
}

//===----------------------------------------------------------------------===//
// TensorMapOp
//===----------------------------------------------------------------------===//

bool TensorMapOp::hasAlignedRows(MemRefType matrix) {
  return matrix.getRank() == 2 && matrix.getLayout().isIdentity() &&
         matrix.getElementType().isIntOrFloat() && !matrix.isDynamicDim(1) &&
         matrix.getDimSize(1) * getElementBytes(matrix) % kAlignment == 0;
}

LogicalResult
TensorMapOp::verifyBox(MemRefType matrix, ArrayRef<int64_t> box,
                       function_ref<InFlightDiagnostic()> emitError) {
  if (!hasAlignedRows(matrix))
    return emitError() << "needs contiguous rows that are a static multiple of "
                       << kAlignment << " bytes, got " << matrix;
  if (box[0] < 1 || box[0] > kMaxRows)
    return emitError() << "moves 1 to " << kMaxRows << " rows, got " << box[0];
  int64_t rowBytes = box[1] * getElementBytes(matrix);
  if (!llvm::is_contained({32, 64, 128}, rowBytes))
    return emitError() << "moves rows of 32, 64 or 128 bytes, got " << rowBytes;
  return success();
}

LogicalResult TensorMapOp::verify() {
  return verifyBox(getMatrix().getType(), getBox(),
                   [&] { return emitOpError(); });
}
