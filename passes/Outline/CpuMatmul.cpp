//===- CpuMatmul.cpp - The CPU kernel of scaled_matmul --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A task computes one tile of the product. Both operands are contiguous along
// K, so vectors run along K and nothing is transposed:
//
//   for each chunk of K:
//     dequantise the tile's rows of lhs into a panel          (stays in L2)
//     for each group of 4 rows of rhs:
//       dequantise them into a panel                          (stays in L1)
//       for each group of 3 rows of lhs:
//         take 3 x 4 dot products, in 12 vector registers
//
// Element types and scales matter only to the dequantising steps. The panels
// are on the stack, and their size does not depend on the matrices'.
//
//===----------------------------------------------------------------------===//

#include "Outline/CpuKernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;
using namespace mlir::sluice::outline;

static constexpr int64_t kTileRows = 66;
static constexpr int64_t kTileColumns = 96;
static constexpr int64_t kLongestChunk = 640;
/// With one register for each row of lhs and one for rhs, these fill 16.
static constexpr int64_t kGroupRows = 3;
static constexpr int64_t kGroupColumns = 4;

/// Cuts K evenly, into whole vectors.
static int64_t chooseChunk(ScaledMatmulOp op) {
  int64_t depth = cast<MemRefType>(op.getRhs().getType()).getDimSize(1);
  if (depth <= 0)
    return kLongestChunk;
  int64_t chunks = llvm::divideCeilSigned(depth, kLongestChunk);
  return llvm::divideCeilSigned(depth, chunks * kCpuLanes) * kCpuLanes;
}

/// The sum of the lanes of each of four vectors.
static Value sumLanes(KernelBuilder &b, ValueRange vectors) {
  static_assert(kCpuLanes == 8 && kGroupColumns == 4);
  auto addShuffles = [&](Value x, Value y, ArrayRef<int64_t> first,
                         ArrayRef<int64_t> second) -> Value {
    Value lhs = vector::ShuffleOp::create(b, x, y, first);
    Value rhs = vector::ShuffleOp::create(b, x, y, second);
    return arith::AddFOp::create(b, lhs, rhs);
  };
  // No lane changes its half of the vector, which would be slow.
  auto addNeighbours = [&](Value x, Value y) {
    return addShuffles(x, y, {0, 2, 8, 10, 4, 6, 12, 14},
                       {1, 3, 9, 11, 5, 7, 13, 15});
  };
  Value low = addNeighbours(vectors[0], vectors[1]);
  Value high = addNeighbours(vectors[2], vectors[3]);
  Value halves = addNeighbours(low, high);
  return addShuffles(halves, halves, {0, 1, 2, 3}, {4, 5, 6, 7});
}

namespace {

class TileMultiplier {
public:
  TileMultiplier(KernelBuilder &b, ScaledMatmulOp op, Span rows, Span columns)
      : b(b), op(op), rows(rows), columns(columns),
        height(rows.end - rows.begin), width(columns.end - columns.begin),
        chunk(chooseChunk(op)),
        vectorType(VectorType::get(kCpuLanes, b.getF32Type())),
        lhsPanel(allocate(kTileRows, chunk + kCpuLanes)),
        rhsPanel(allocate(kGroupColumns, chunk + kCpuLanes)),
        sums(allocate(kTileRows, kTileColumns)) {}

  void emit() {
    forEachSum(b.index(kTileColumns), [&](Int row, Int column) {
      memref::StoreOp::create(b, b.real(b.getF32Type(), 0), sums,
                              ValueRange{row, column});
    });
    Int depth = b.dim(op.getRhs(), 1);
    b.loop(b.index(0), depth, b.index(chunk),
           [&](Int k) { addChunk({k, (k + chunk).min(depth)}); });
    forEachSum(width, [&](Int row, Int column) {
      Value sum = b.convertFloat(read(b, sums, {row, column}),
                                 getElementTypeOrSelf(op.getBuffer()));
      memref::StoreOp::create(
          b, sum, op.getBuffer(),
          ValueRange{rows.begin + row, columns.begin + column});
    });
  }

private:
  Value allocate(int64_t numRows, int64_t numColumns) {
    auto type = MemRefType::get({numRows, numColumns}, b.getF32Type());
    return memref::AllocaOp::create(b, type, b.getI64IntegerAttr(64));
  }

  void forEachSum(Int numColumns, function_ref<void(Int, Int)> body) {
    b.loop(b.index(0), height, b.index(1), [&](Int row) {
      b.loop(b.index(0), numColumns, b.index(1),
             [&](Int column) { body(row, column); });
    });
  }

  void addChunk(Span ks) {
    b.loop(b.index(0), height, b.index(1), [&](Int row) {
      dequantize(op.getFactors()[0], rows.begin + row, ks, lhsPanel, row);
    });
    Int length = ks.end - ks.begin;
    Int grouped = height - height % kGroupRows;
    b.loop(b.index(0), width, b.index(kGroupColumns), [&](Int column) {
      // Past the edge, the last row stands in. Those sums are never stored.
      b.loop(b.index(0), b.index(kGroupColumns), b.index(1), [&](Int i) {
        Int source = (columns.begin + column + i).min(columns.end - 1);
        dequantize(op.getFactors()[1], source, ks, rhsPanel, i);
      });
      b.loop(b.index(0), grouped, b.index(kGroupRows),
             [&](Int row) { addGroup(row, kGroupRows, column, length); });
      b.loop(grouped, height, b.index(1),
             [&](Int row) { addGroup(row, 1, column, length); });
    });
  }

  /// Copies the elements `ks` of one row, scaled, to a row of `panel`. Zeros
  /// after them complete the last vector.
  void dequantize(const ScaledMatmulOp::Factor &factor, Int row, Span ks,
                  Value panel, Int panelRow) {
    auto copy = [&](Span part, Value scale) {
      for (auto [span, type] : splitIntoVectors(b, part)) {
        b.loop(span.begin, span.end, b.index(type.getNumElements()),
               [&](Int k) {
                 Value x = readVector(b, type, factor.values, {row, k});
                 if (scale)
                   x = arith::MulFOp::create(
                       b, x, vector::BroadcastOp::create(b, type, scale));
                 vector::StoreOp::create(b, x, panel,
                                         ValueRange{panelRow, k - ks.begin});
               });
      }
    };
    vector::StoreOp::create(b, b.real(vectorType, 0), panel,
                            ValueRange{panelRow, ks.end - ks.begin});
    if (!factor.scales)
      return copy(ks, nullptr);

    Int rowBlock = getBlockIndex(b, row, factor.block[0]);
    Int first = getBlockIndex(b, ks.begin, factor.block[1]);
    Int end = countBlocks(b, ks.end, factor.block[1]);
    b.loop(first, end, b.index(1), [&](Int block) {
      Span part = getBlockSpan(b, block, factor.block[1], ks.end);
      part.begin = b.wrap(arith::MaxUIOp::create(b, part.begin, ks.begin));
      copy(part, read(b, factor.scales, {rowBlock, block}));
    });
  }

  /// Adds the products of `numRows` rows of one panel with all of the other.
  void addGroup(Int row, int64_t numRows, Int column, Int length) {
    auto step = [&](Int k, ValueRange partial) {
      SmallVector<Value> next(partial);
      SmallVector<Value> lhs;
      for (int64_t i : llvm::seq(numRows))
        lhs.push_back(readVector(b, vectorType, lhsPanel, {row + i, k}));
      for (int64_t j : llvm::seq(kGroupColumns)) {
        Value rhs = readVector(b, vectorType, rhsPanel, {b.index(j), k});
        for (int64_t i : llvm::seq(numRows)) {
          Value &sum = next[i * kGroupColumns + j];
          sum = vector::FMAOp::create(b, lhs[i], rhs, sum);
        }
      }
      return next;
    };
    SmallVector<Value> partial(numRows * kGroupColumns, b.real(vectorType, 0));
    partial = b.loop(b.index(0), length, b.index(kCpuLanes), partial, step);

    for (int64_t i : llvm::seq(numRows)) {
      Value added = sumLanes(
          b, ValueRange(partial).slice(i * kGroupColumns, kGroupColumns));
      SmallVector<Value> at = {row + i, column};
      Value before = readVector(b, cast<VectorType>(added.getType()), sums, at);
      vector::StoreOp::create(b, arith::AddFOp::create(b, before, added), sums,
                              at);
    }
  }

  KernelBuilder &b;
  ScaledMatmulOp op;
  Span rows;
  Span columns;
  Int height;
  Int width;
  int64_t chunk;
  VectorType vectorType;
  Value lhsPanel;
  Value rhsPanel;
  Value sums;
};

} // namespace

void outline::emitCpuMatmul(KernelBuilder &b, ScaledMatmulOp op) {
  Int rows = b.dim(op.getLhs(), 0);
  Int columns = b.dim(op.getRhs(), 0);
  Int rowTiles = rows.ceilDiv(kTileRows);
  // Neighbouring tasks share their rows of rhs, the larger operand.
  forEachTask(b, rowTiles * columns.ceilDiv(kTileColumns), [&](Int task) {
    Span rowSpan = getBlockSpan(b, task % rowTiles, kTileRows, rows);
    Span columnSpan = getBlockSpan(b, task / rowTiles, kTileColumns, columns);
    TileMultiplier(b, op, rowSpan, columnSpan).emit();
  });
}
