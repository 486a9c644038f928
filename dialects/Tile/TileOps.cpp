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
// Copies
//===----------------------------------------------------------------------===//

static LogicalResult verifyCopySource(Operation *op,
                                      TypedValue<MemRefType> source,
                                      VectorType tile) {
  auto kernel = op->getParentOfType<KernelOp>();
  if (!kernel || !llvm::is_contained(kernel.getInputs(), source))
    return op->emitOpError("must copy straight from one of a kernel's `ins`");
  if (source.getType().getElementType() != tile.getElementType())
    return op->emitOpError()
           << "expected a tile of " << source.getType().getElementType()
           << ", got " << tile.getElementType();
  return success();
}

LogicalResult CopyOp::verify() {
  Operation *user = getPending().hasOneUse() ? *(*this)->user_begin() : nullptr;
  if (!isa_and_present<WaitOp>(user) || user->getBlock() != (*this)->getBlock())
    return emitOpError("must have one use: a wait in the same block");
  return verifyCopySource(*this, getSource(), getType().getTile());
}

LogicalResult FillOp::verify() {
  return verifyCopySource(*this, getSource(), getQueue().getType().getTile());
}

//===----------------------------------------------------------------------===//
// Waits and rings
//===----------------------------------------------------------------------===//

RingOp WaitOp::getRing() { return getOperand(0).getDefiningOp<RingOp>(); }

ReleaseOp WaitOp::getRelease() {
  for (Operation *user : getResult(0).getUsers())
    if (auto release = dyn_cast<ReleaseOp>(user))
      return release;
  return {};
}

LogicalResult WaitOp::inferReturnTypes(MLIRContext *,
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

static LogicalResult verifyReleasedLast(WaitOp wait) {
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

LogicalResult WaitOp::verify() {
  if (getSources().empty())
    return emitOpError("needs something to wait for");
  for (Operation *user : (*this)->getUsers())
    if (!isa<MmaOp, ReadOp, ReleaseOp>(user))
      return user->emitOpError("cannot take a tile in shared memory");

  auto isCopy = [](Value source) { return source.getDefiningOp<CopyOp>(); };
  if (llvm::all_of(getSources(), isCopy))
    return success();
  if (!getRing() || !llvm::equal(getSources(), getRing().getQueues()))
    return emitOpError("must take copies, or all queues of one ring in order");
  return verifyReleasedLast(*this);
}

LogicalResult ReleaseOp::verify() {
  auto wait =
      getTiles().empty() ? WaitOp() : getOperand(0).getDefiningOp<WaitOp>();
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
      if (!isa<FillOp, PutOp, WaitOp>(user))
        return user->emitOpError("cannot take a queue");
      Operation *&peer = isa<WaitOp>(user) ? consumer : producer;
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

LogicalResult MmaOp::inferReturnTypes(MLIRContext *context,
                                      std::optional<Location> loc,
                                      Adaptor adaptor,
                                      SmallVectorImpl<Type> &types) {
  auto lhs = dyn_cast<SharedType>(adaptor.getLhs().getType());
  auto rhs = dyn_cast<SharedType>(adaptor.getRhs().getType());
  if (!lhs || !rhs)
    return emitOptionalError(loc, "expected two tiles in shared memory");
  types.push_back(VectorType::get(
      {lhs.getTile().getDimSize(0), rhs.getTile().getDimSize(0)},
      Float32Type::get(context)));
  return success();
}

LogicalResult MmaOp::verify() {
  int64_t lhs = getLhs().getType().getTile().getDimSize(1);
  int64_t rhs = getRhs().getType().getTile().getDimSize(1);
  if (lhs != rhs)
    return emitOpError() << "expected tiles of one depth, got " << lhs
                         << " and " << rhs;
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
  if (box[0] < 1 || box[0] > 256)
    return emitError() << "moves 1 to 256 rows, got " << box[0];
  int64_t rowBytes = box[1] * getElementBytes(matrix);
  if (!llvm::is_contained({32, 64, 128}, rowBytes))
    return emitError() << "moves rows of 32, 64 or 128 bytes, got " << rowBytes;
  return success();
}

LogicalResult TensorMapOp::verify() {
  return verifyBox(getMatrix().getType(), getBox(),
                   [&] { return emitOpError(); });
}
