//===- CacheUpdate.cpp - Where an update puts each token, and its loops ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Comparisons are unsigned unless they say otherwise, so a negative number is
// out of every range.
//
//===----------------------------------------------------------------------===//

#include "Decompose/CacheUpdate.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;

static Value loadElement(KernelBuilder &b, Value array, ValueRange indices) {
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractOp::create(b, array, indices);
  return memref::LoadOp::create(b, array, indices);
}

static Value gatherElements(KernelBuilder &b, Value array,
                            ArrayRef<Int> indices, Int mask) {
  Int offsets = indices.front();
  if (indices.size() == 2) {
    offsets = offsets * b.dim(array, 1).to(b.getI64Type()) + indices[1];
    array = memref::CollapseShapeOp::create(
        b, array, ArrayRef<ReassociationIndices>{{0, 1}});
  }
  auto type =
      cast<VectorType>(offsets.getType()).clone(getElementTypeOrSelf(array));
  return vector::GatherOp::create(b, type, array, ValueRange{b.index(0)},
                                  Value(offsets), Value(mask),
                                  Value(b.constant(type, -1)));
}

Int IndexReader::lookUp(KernelBuilder &b, Value array, ArrayRef<Int> indices,
                        Int mask) {
  auto load = [&] {
    return loadElement(b, array, llvm::map_to_vector(indices, [&](Int index) {
                         return Value(index.to(b.getIndexType()));
                       }));
  };
  auto none = [&] { return b.constant(getElementTypeOrSelf(array), -1); };
  if (isa<VectorType>(mask.getType()))
    return b.wrap(gatherElements(b, array, indices, mask))
        .toSigned(b.getI64Type());
  return b.wrap(b.choose(mask, load, none)).toSigned(b.getI64Type());
}

// A binary search, which finds one bit of the count of such entries in each
// step.
Int formulas::findSequences(KernelBuilder &b, IndexReader &reader, Value starts,
                            Int tokens) {
  Type i64 = b.getI64Type();
  Int size = reader.getSize(b, starts, 0).to(i64), one = b.constant(i64, 1);
  Int bits = b.constant(i64, 64) -
             b.createOrFold<math::CountLeadingZerosOp>(Value(size));
  auto step = [&](Int i, ValueRange count) -> SmallVector<Value> {
    Int bit = b.wrap(arith::ShLIOp::create(b, one, bits - 1 - i));
    Int next = b.wrap(count[0]) + bit;
    Int exists = next - 1 < size;
    Int start = reader.lookUp(b, starts, next - 1, exists);
    return {b.select(exists & start.isSignedBelow(tokens + 1), next, count[0])};
  };
  return b.wrap(b.loop(b.constant(i64, 0), bits, one,
                       Value(b.constant(tokens.getType(), 0)), step)[0]) -
         1;
}

Int formulas::findSlots(KernelBuilder &b, CacheUpdateOp op, IndexReader &reader,
                        int64_t pageSize, Int tokens, Int mask) {
  Int places = reader.lookUp(b, op.getPlaces(), tokens, mask);
  Value table = op.getTable();
  if (!table)
    return places;
  Int row = op.getStarts() ? findSequences(b, reader, op.getStarts(), tokens)
                           : tokens;
  Int column = places / pageSize;
  auto isInside = [&](Int index, int64_t dimension) {
    return index < reader.getSize(b, table, dimension).to(b.getI64Type());
  };
  Int page = reader.lookUp(b, table, {row, column},
                           isInside(row, 0) & isInside(column, 1));
  // No cache has this many pages, and their slots do not overflow.
  int64_t tooMany = std::numeric_limits<int64_t>::max() / pageSize - 1;
  return page.min(tooMany) * pageSize + places % pageSize;
}

SmallVector<Value> formulas::writeRows(KernelBuilder &b, CacheUpdateOp op,
                                       size_t index, Span heads, Span columns) {
  using Values = SmallVector<Value>;
  Value cache = op.getCaches()[index], rows = op.getRows()[index];
  CacheShape shape = op.getCacheShape(index);
  Int one = b.index(1);

  auto writeRow = [&](Int token, Int slot, ValueRange before) {
    Int page = slot / shape.pageSize, inPage = slot % shape.pageSize;
    auto writeHead = [&](Int head, ValueRange carried) {
      auto writeElement = [&](Int column, ValueRange current) -> Values {
        Value element = loadElement(b, rows, {token, head, column});
        Values at = shape.getIndices(b, b.getLoc(), page, inPage, head, column);
        if (!current.empty())
          return {tensor::InsertOp::create(b, element, current[0], at)};
        memref::StoreOp::create(b, element, cache, at);
        return {};
      };
      return b.loop(columns.begin, columns.end, one, carried, writeElement);
    };
    return b.loop(heads.begin, heads.end, one, before, writeHead);
  };

  Int capacity = b.dim(cache, 0) * shape.pageSize;
  auto writeToken = [&](Int token, ValueRange before) -> Values {
    IndexReader reader;
    Int slot =
        findSlots(b, op, reader, shape.pageSize, token.to(b.getI64Type()),
                  /*mask=*/b.constant(b.getI1Type(), 1))
            .to(b.getIndexType());
    auto write = [&](OpBuilder &, Location) {
      scf::YieldOp::create(b, writeRow(token, slot, before));
    };
    auto skip = [&](OpBuilder &, Location) { scf::YieldOp::create(b, before); };
    return scf::IfOp::create(b, slot < capacity, write, skip).getResults();
  };
  return b.loop(b.index(0), b.dim(rows, 0), one,
                isa<TensorType>(cache.getType()) ? Values{cache} : Values(),
                writeToken);
}

LogicalResult formulas::decomposeCacheUpdate(CacheUpdateOp op,
                                             PatternRewriter &rewriter) {
  KernelBuilder b(op.getLoc(), rewriter);
  SmallVector<Value> results;
  for (size_t index : llvm::seq(op.getCaches().size())) {
    CacheShape shape = op.getCacheShape(index);
    results.append(writeRows(b, op, index, {b.index(0), b.index(shape.heads)},
                             {b.index(0), b.index(shape.width)}));
  }
  rewriter.replaceOp(op, results);
  return success();
}
