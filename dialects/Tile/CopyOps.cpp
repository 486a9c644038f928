//===- CopyOps.cpp - Copies and scatters ----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

SmallVector<Value> tile::getChoices(Value memory) {
  SetVector<Value> all(llvm::from_range, ArrayRef(memory));
  SmallVector<Value> choices;
  for (size_t i = 0; i < all.size(); ++i) {
    Operation *op = all[i].getDefiningOp();
    if (isa_and_present<arith::SelectOp, memref::CastOp>(op))
      all.insert_range(op->getOperands().take_back(2));
    else
      choices.push_back(all[i]);
  }
  return choices;
}

RowAccess::RowAccess(Value memory, ValueRange operands,
                     ArrayRef<int64_t> wholeDims)
    : memory(memory), indices(operands) {
  for (int64_t dim : wholeDims)
    indices.insert(indices.begin() + dim, Value());
}

SmallVector<Value> RowAccess::getOperands() const {
  return llvm::filter_to_vector(indices, [](Value index) { return index; });
}

SmallVector<int64_t> RowAccess::getWholeDims() const {
  return llvm::filter_to_vector(llvm::seq(std::ssize(indices)),
                                [&](int64_t dim) { return !indices[dim]; });
}

int64_t RowAccess::getWidth() const {
  int64_t width = 1;
  for (int64_t dim : getWholeDims())
    width *= getType().getDimSize(dim);
  return width;
}

int64_t RowAccess::getRun() const {
  int64_t run = 1;
  for (size_t dim = indices.size(); dim > 0 && !indices[dim - 1]; --dim)
    run *= getType().getDimSize(dim - 1);
  return run;
}

static LogicalResult verifyElements(Operation *op, MemRefType memory,
                                    VectorType tile) {
  if (memory.getElementType() != tile.getElementType())
    return op->emitOpError() << "expected a tile of " << memory.getElementType()
                             << ", got " << tile.getElementType();
  return success();
}

template <typename OpT>
static LogicalResult verifyRows(OpT op, MemRefType memory, VectorType tile) {
  ArrayRef<int64_t> wholeDims = op.getWholeDims();
  if (int64_t count = std::ssize(wholeDims) + std::ssize(op.getIndices());
      count != memory.getRank())
    return op.emitOpError()
           << "expected " << memory.getRank() << " indices, got " << count;
  int64_t previous = -1, width = 1;
  for (int64_t dim : wholeDims) {
    if (dim <= std::exchange(previous, dim) || dim >= memory.getRank())
      return op.emitOpError("expected whole dimensions in range and in order");
    int64_t size = memory.getDimSize(dim);
    if (size < 1 || size > llvm::maxIntN(28) / width)
      return op.emitOpError("expected rows of a static size, from 1 to 2^27 - "
                            "1 elements");
    width *= size;
  }
  for (Type type : op.getIndices().getTypes())
    if (auto list = dyn_cast<VectorType>(type);
        list && list.getDimSize(0) != tile.getDimSize(0))
      return op.emitOpError() << "expected lists of " << tile.getDimSize(0)
                              << " indices, got " << list;
  return verifyElements(op, memory, tile);
}

template <typename OpT>
static LogicalResult verifySource(OpT op) {
  auto kernel = op->template getParentOfType<KernelOp>();
  if (!kernel || !llvm::set_is_subset(
                     getChoices(op.getSource()),
                     DenseSet<Value>(llvm::from_range, kernel.getInputs())))
    return op.emitOpError("must copy straight from one of a kernel's `ins`");
  return success();
}

template <typename OpT>
static LogicalResult verifyCopy(OpT op, VectorType tile) {
  if (failed(verifySource(op)))
    return failure();
  MemRefType source = op.getSource().getType();
  if (op.gathers() && op.getMulticast())
    return op.emitOpError("can multicast a block, but not gathered rows");
  if (op.gathers())
    return verifyRows(op, source, tile);
  if (source.getRank() != 2 || op.getIndices().size() != 2)
    return op.emitOpError("needs a matrix, a row and a column to copy a block");
  return verifyElements(op, source, tile);
}

LogicalResult CopyOp::verify() {
  Operation *user = getPending().hasOneUse() ? *(*this)->user_begin() : nullptr;
  if (!isa_and_present<WaitTilesOp>(user) ||
      user->getBlock() != (*this)->getBlock())
    return emitOpError("must have one use: a wait in the same block");
  return verifyCopy(*this, getType().getTile());
}

LogicalResult FillOp::verify() {
  return verifyCopy(*this, getQueue().getType().getTile());
}

VectorType PreloadOp::getTile() {
  if (!getBox())
    return {};
  return VectorType::get(*getBox(), getSource().getType().getElementType());
}

LogicalResult PreloadOp::verify() {
  if (getBox()
          ? getSource().getType().getRank() != 2 || getIndices().size() != 2
          : !getIndices().empty())
    return emitOpError("needs a matrix, a row, a column and a box to fetch a "
                       "block");
  return verifySource(*this);
}

LogicalResult StoreOp::verify() {
  return verifyElements(*this, getDestination().getType(),
                        getShared().getType().getTile());
}

LogicalResult ScatterOp::verify() {
  return verifyRows(*this, getDestination().getType(), getValue().getType());
}
