//===- RowKernels.cpp - Pooling, writing and updating a table's rows ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// An item is one *chunk*, of up to 16 bytes, of one bag or of one row. It sums
// alone and in the order of the indices, so each run gives the same bits.
//
//===----------------------------------------------------------------------===//

#include "Tables/Kernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tables;

namespace {
/// Reads and writes chunks as vectors of `f32`.
class Chunks {
public:
  Chunks(KernelBuilder &b, const BatchValues &batch)
      : length(std::gcd(batch.shape.width,
                        128 / batch.element.getIntOrFloatBitWidth())),
        perRow(batch.shape.width / length), b(b), batch(batch) {}

  Int number(int64_t value) { return b.constant(b.getI64Type(), value); }
  Value zeros() { return b.real(getType(b.getF32Type()), 0); }

  Value locateRecord(Int position) {
    return batch.memory.locate(b, loadEntry(b, batch.places, position),
                               batch.shape.getStride());
  }
  /// Of the batch's different rows.
  Value locateRow(Int row) {
    return locateRecord(
        loadEntry(b, batch.positions, loadEntry(b, batch.starts, row)));
  }

  Real load(Value record, Int chunk) {
    Value bits = loadAt(b, getBitsType(), locate(record, chunk));
    return widen(arith::BitcastOp::create(b, getType(batch.element), bits));
  }
  void store(Value value, Value record, Int chunk) {
    storeAt(b,
            arith::BitcastOp::create(b, getBitsType(),
                                     b.convertFloat(value, batch.element)),
            locate(record, chunk));
  }

  Real read(Value matrix, Int row, Int chunk) {
    auto op = vector::LoadOp::create(b, getType(getElementTypeOrSelf(matrix)),
                                     matrix, getIndices(row, chunk));
    op.setAlignment(getAlignment(matrix));
    return widen(op);
  }
  void write(Value value, Value matrix, Int row, Int chunk) {
    Value narrow = b.convertFloat(value, getElementTypeOrSelf(matrix));
    vector::StoreOp::create(b, narrow, matrix, getIndices(row, chunk))
        .setAlignment(getAlignment(matrix));
  }

  Value locateGradient(Int item) {
    return advance(b, batch.gradients, item * length * sizeof(float));
  }
  Real loadGradient(Int item) {
    return b.asReal(loadAt(b, getType(b.getF32Type()), locateGradient(item)));
  }

  Int getOffset(Value offsets, Int bag) {
    return b.wrap(getEntry(offsets, bag))
        .toSigned(b.getI64Type())
        .clamp(0, batch.count);
  }
  Real weigh(Real value, Value weights, Int position) {
    return weights ? value * widen(getEntry(weights, position)) : value;
  }
  Real average(Real sum, Int begin, Int end) {
    Value terms = (end.max(begin) - begin).max(1);
    return sum / arith::UIToFPOp::create(b, b.getF32Type(), terms);
  }
  Real sum(Int begin, Int end, function_ref<Value(Int)> getTerm) {
    auto add = [&](Int i, ValueRange total) -> SmallVector<Value> {
      return {b.asReal(total[0]) + getTerm(i)};
    };
    return b.asReal(b.loop(begin, end, number(1), zeros(), add).front());
  }

  const int64_t length, perRow;

private:
  VectorType getType(Type element) { return VectorType::get(length, element); }
  VectorType getBitsType() {
    return getType(b.getIntegerType(batch.element.getIntOrFloatBitWidth()));
  }
  Real widen(Value value) {
    return b.asReal(b.convertFloat(value, b.getF32Type()));
  }
  Value locate(Value record, Int chunk) {
    return advance(b, record,
                   chunk *
                       (length * batch.element.getIntOrFloatBitWidth() / 8));
  }
  Value getEntry(Value list, Int index) {
    return memref::LoadOp::create(b, list, Value(index.to(b.getIndexType())));
  }
  SmallVector<Value> getIndices(Int row, Int chunk) {
    return {row.to(b.getIndexType()), (chunk * length).to(b.getIndexType())};
  }
  uint64_t getAlignment(Value matrix) const {
    return std::min<uint64_t>(
        length * getElementTypeOrSelf(matrix).getIntOrFloatBitWidth() / 8, 16);
  }

  KernelBuilder &b;
  const BatchValues &batch;
};
} // namespace

static void pool(Chunks &chunks, EmbeddingBagOp op, Int item) {
  Int bag = item / chunks.perRow, chunk = item % chunks.perRow;
  Int begin = chunks.getOffset(op.getOffsets(), bag),
      end = chunks.getOffset(op.getOffsets(), bag + 1);
  Real total = chunks.sum(begin, end, [&](Int position) -> Value {
    return chunks.weigh(chunks.load(chunks.locateRecord(position), chunk),
                        op.getWeights(), position);
  });
  chunks.write(op.getMode() == "mean" ? chunks.average(total, begin, end)
                                      : total,
               op.getBuffer(), bag, chunk);
}

void tables::launchLookups(
    KernelBuilder &b, Launcher &launcher,
    ArrayRef<std::pair<EmbeddingBagOp, BatchValues>> lookups) {
  SmallVector<Int> firsts = {b.constant(b.getI64Type(), 0)};
  for (auto [op, batch] : lookups)
    firsts.push_back(b.dim(op.getBuffer(), 0).to(b.getI64Type()) *
                         Chunks(b, batch).perRow +
                     firsts.back());
  launcher.launch(b, "embedding_bag", firsts.back(), [&](Int item) {
    for (auto [i, lookup] : llvm::enumerate(lookups)) {
      Chunks chunks(b, lookup.second);
      b.when((item >= firsts[i]) & (item < firsts[i + 1]),
             [&] { pool(chunks, lookup.first, item - firsts[i]); });
    }
  });
}

void tables::launchChange(KernelBuilder &b, Launcher &launcher, TableWriteOp op,
                          const BatchValues &batch) {
  Chunks chunks(b, batch);
  launcher.launch(
      b, "table_write", b.wrap(batch.rows) * chunks.perRow, [&](Int item) {
        Int row = item / chunks.perRow, chunk = item % chunks.perRow;
        Int last = loadEntry(b, batch.positions,
                             loadEntry(b, batch.starts, row + 1) - 1);
        chunks.store(chunks.read(op.getRows(), last, chunk),
                     chunks.locateRecord(last), chunk);
      });
}

/// Finds the bag of each of the batch's positions. It is the number of bags, or
/// more, for one that is in none.
static void launchFindBags(KernelBuilder &b, Launcher &launcher, Chunks &chunks,
                           EmbeddingUpdateOp op, const BatchValues &batch) {
  launcher.launch(b, "embedding_find_bags", b.wrap(batch.count), [&](Int i) {
    Int entries = b.dim(op.getOffsets(), 0).to(b.getI64Type());
    Int after =
        countUpTo(b, entries, loadEntry(b, batch.positions, i), [&](Int bag) {
          return chunks.getOffset(op.getOffsets(), bag);
        });
    storeAt(b, after - 1, advance(b, batch.bags, i * sizeof(int64_t)));
  });
}

static Real sumGradients(KernelBuilder &b, Chunks &chunks, EmbeddingUpdateOp op,
                         const BatchValues &batch, Int item) {
  Int row = item / chunks.perRow, chunk = item % chunks.perRow;
  Int bags = b.dim(op.getGrad(), 0).to(b.getI64Type());
  Int begin = loadEntry(b, batch.starts, row);
  Int end =
      b.wrap(b.select(bags >= 1, loadEntry(b, batch.starts, row + 1), begin));
  // Without a branch, the loads of a frequent row's terms can overlap.
  return chunks.sum(begin, end, [&](Int i) {
    Int found = loadEntry(b, batch.bags, i), bag = found.min(bags - 1);
    Real share =
        chunks.weigh(chunks.read(op.getGrad(), bag, chunk), op.getWeights(),
                     loadEntry(b, batch.positions, i));
    if (op.getMode() == "mean") {
      Int first = chunks.getOffset(op.getOffsets(), bag);
      share = chunks.average(share, first,
                             chunks.getOffset(op.getOffsets(), bag + 1));
    }
    return b.select(found < bags, share, chunks.zeros());
  });
}

void tables::launchChange(KernelBuilder &b, Launcher &launcher,
                          EmbeddingUpdateOp op, const BatchValues &batch) {
  Chunks chunks(b, batch);
  Int items = b.wrap(batch.rows) * chunks.perRow;
  launchFindBags(b, launcher, chunks, op, batch);
  auto descend = [&](Int item, Real direction) {
    Value rate = op.getRate();
    if (isa<MemRefType>(rate.getType()))
      rate = memref::LoadOp::create(b, rate, ValueRange());
    Value record = chunks.locateRow(item / chunks.perRow);
    Int chunk = item % chunks.perRow;
    chunks.store(chunks.load(record, chunk) - direction * rate, record, chunk);
  };
  if (op.getOptimizer() == "sgd")
    return launcher.launch(b, "embedding_sgd", items, [&](Int item) {
      descend(item, sumGradients(b, chunks, op, batch, item));
    });

  auto locateSum = [&](Int row) {
    return advance(b, chunks.locateRow(row), batch.shape.getSumOffset());
  };
  launcher.launch(b, "embedding_gradients", items, [&](Int item) {
    storeAt(b, sumGradients(b, chunks, op, batch, item),
            chunks.locateGradient(item));
  });
  launcher.launch(b, "embedding_squares", b.wrap(batch.rows), [&](Int row) {
    Int first = row * chunks.perRow;
    Value squares =
        chunks.sum(first, first + chunks.perRow, [&](Int item) -> Value {
          Real gradient = chunks.loadGradient(item);
          return gradient * gradient;
        });
    Real total = b.asReal(
        vector::ReductionOp::create(b, vector::CombiningKind::ADD, squares));
    Value sum = locateSum(row);
    storeAt(b,
            total / b.f32(static_cast<double>(batch.shape.width)) +
                loadAt(b, b.getF32Type(), sum),
            sum);
  });
  double eps = op.getEps().value_or(APFloat(1e-8F)).convertToFloat();
  launcher.launch(b, "embedding_adagrad", items, [&](Int item) {
    Value sum = loadAt(b, b.getF32Type(), locateSum(item / chunks.perRow));
    descend(item, chunks.loadGradient(item) /
                      (b.f32(eps) + math::SqrtOp::create(b, sum)));
  });
}
