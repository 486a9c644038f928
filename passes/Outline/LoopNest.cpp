//===- LoopNest.cpp - The loops of a linalg op on memrefs -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outline/LoopNest.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::outline;

Int outline::multiply(KernelBuilder &b, ArrayRef<Value> sizes) {
  Int product = b.index(1);
  for (Value size : sizes)
    product = product * size;
  return product;
}

SmallVector<Value> outline::delinearize(KernelBuilder &b, Int linear,
                                        ArrayRef<Value> sizes) {
  SmallVector<Value> indices(sizes.size());
  // Leading sizes of 1 would cost a division to learn nothing.
  size_t first = 0;
  for (; first + 1 < sizes.size() && isOneInteger(sizes[first]); ++first)
    indices[first] = b.index(0);
  for (size_t dim = sizes.size(); dim-- > first;) {
    indices[dim] = dim == first ? linear : linear % sizes[dim];
    if (dim != first)
      linear = linear / sizes[dim];
  }
  return indices;
}

SmallVector<Value> outline::getSizes(KernelBuilder &b, Value array) {
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(cast<MemRefType>(array.getType()).getRank()))
    sizes.push_back(b.dim(array, dim));
  return sizes;
}

/// A static size, if any operand has one for the loop.
static Value getLoopSize(KernelBuilder &b, linalg::LinalgOp op, unsigned loop) {
  Value size;
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<unsigned> dim =
        op.getMatchingIndexingMap(&operand).getResultPosition(
            b.getAffineDimExpr(loop));
    if (dim && (!size || ShapedType::isStatic(op.getShape(&operand)[*dim])))
      size = b.dim(operand.get(), *dim);
  }
  return size;
}

LoopNest::LoopNest(KernelBuilder &b, linalg::LinalgOp op) : b(b), op(op) {
  auto findIn = [&](OpOperand &output, unsigned loop) {
    return op.getMatchingIndexingMap(&output).getResultPosition(
        b.getAffineDimExpr(loop));
  };
  for (auto [index, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    auto loop = static_cast<unsigned>(index);
    sizes.push_back(getLoopSize(b, op, loop));
    bool isIndependent =
        kind == utils::IteratorType::parallel && op.getNumDpsInits() != 0 &&
        llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
          return findIn(output, loop).has_value();
        });
    (isIndependent ? parallel : sequential).push_back(loop);
  }
  indices.assign(sizes.size(), b.index(0));

  auto getRank = [&](unsigned loop) {
    return std::pair(!isOneInteger(sizes[loop]),
                     findIn(*op.getDpsInitOperand(0), loop));
  };
  llvm::sort(parallel,
             [&](unsigned x, unsigned y) { return getRank(x) < getRank(y); });
}

LoopNest::Values LoopNest::getSizesOf(ArrayRef<unsigned> loops) const {
  return llvm::to_vector(
      llvm::map_range(loops, [&](unsigned loop) { return sizes[loop]; }));
}

bool LoopNest::hasContiguousColumns() {
  if (parallel.empty() || isOneInteger(sizes[parallel.back()]))
    return false;
  return llvm::all_of(op.getIndexingMapsArray(), [&](AffineMap map) {
    return map.getNumResults() == 0 || !map.dropResult(map.getNumResults() - 1)
                                            .isFunctionOfDim(parallel.back());
  });
}

LoopNest::Values LoopNest::emitLoops(ArrayRef<unsigned> loops,
                                     ValueRange carried,
                                     function_ref<Values(ValueRange)> body) {
  if (loops.empty())
    return body(carried);
  return b.loop(b.index(0), b.wrap(sizes[loops.front()]), b.index(1), carried,
                [&](Int i, ValueRange next) {
                  indices[loops.front()] = i;
                  return emitLoops(loops.drop_front(), next, body);
                });
}

LoopNest::Values LoopNest::getIndices(OpOperand &operand) {
  Values result;
  for (AffineExpr index : op.getMatchingIndexingMap(&operand).getResults())
    result.push_back(
        affine::expandAffineExpr(b, b.getLoc(), index, indices, {}));
  return result;
}

Value LoopNest::load(OpOperand &operand) {
  if (!isa<MemRefType>(operand.get().getType()))
    return operand.get();
  return memref::LoadOp::create(b, operand.get(), getIndices(operand));
}

LoopNest::Values LoopNest::loadOutputs() {
  Values values;
  for (OpOperand &output : op.getDpsInitsMutable())
    values.push_back(load(output));
  return values;
}

void LoopNest::storeOutputs(ValueRange values) {
  for (auto [output, value] : llvm::zip_equal(op.getDpsInitsMutable(), values))
    memref::StoreOp::create(b, value, output.get(), getIndices(output));
}

LoopNest::Values LoopNest::emitBody(ValueRange outputs) {
  Block *body = op.getBlock();
  IRMapping mapping;
  for (auto [argument, operand] :
       llvm::zip(body->getArguments(), op->getOpOperands())) {
    int64_t output = operand.getOperandNumber() - op.getNumDpsInputs();
    mapping.map(argument, output < 0 ? load(operand) : outputs[output]);
  }
  Block *block = b.getInsertionBlock();
  for (Operation &inner : body->without_terminator())
    b.clone(inner, mapping);
  auto results = llvm::map_to_vector<6>(
      body->getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });

  block->walk([&](linalg::IndexOp index) {
    // One that is still in a linalg op belongs to that op.
    if (index->getParentOfType<linalg::LinalgOp>())
      return;
    llvm::replace(results, Value(index), indices[index.getDim()]);
    index.replaceAllUsesWith(indices[index.getDim()]);
    index.erase();
  });
  return results;
}

void LoopNest::emitPoint(ArrayRef<Value> point) {
  for (auto [loop, index] : llvm::zip_equal(parallel, point))
    indices[loop] = index;
  auto staysPut = [&](OpOperand &output) {
    return llvm::none_of(sequential, [&](unsigned loop) {
      return op.getMatchingIndexingMap(&output).isFunctionOfDim(loop);
    });
  };
  if (llvm::all_of(op.getDpsInitsMutable(), staysPut)) {
    storeOutputs(emitLoops(sequential, loadOutputs(),
                           [&](ValueRange next) { return emitBody(next); }));
    return;
  }
  emitLoops(sequential, {}, [&](ValueRange) {
    storeOutputs(emitBody(loadOutputs()));
    return Values();
  });
}

void LoopNest::emitColumns(ArrayRef<Value> row, Int begin, Int end) {
  for (auto [loop, index] : llvm::zip(parallel, row))
    indices[loop] = index;
  emitLoops(sequential, {}, [&](ValueRange) {
    b.loop(begin, end, b.index(1), [&](Int column) {
      indices[parallel.back()] = column;
      storeOutputs(emitBody(loadOutputs()));
    });
    return Values();
  });
}
