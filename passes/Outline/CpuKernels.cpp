//===- CpuKernels.cpp - CPU kernels for quantize and linalg ops -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outline/CpuKernels.h"

#include "Decompose/CacheUpdate.h"
#include "Outline/LoopNest.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;
using namespace mlir::sluice::outline;

/// Steps of an elementwise loop that repay handing a task to another thread.
static constexpr int64_t kStepsPerTask = 1 << 15;

void outline::forEachTask(KernelBuilder &b, Int count,
                          function_ref<void(Int)> body) {
  auto loop = scf::ParallelOp::create(
      b, ValueRange{b.index(0)}, ValueRange{count}, ValueRange{b.index(1)});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  body(b.wrap(loop.getInductionVars().front()));
}

std::array<std::pair<Span, VectorType>, 2>
outline::splitIntoVectors(KernelBuilder &b, Span span) {
  Int middle = span.end - (span.end - span.begin) % kCpuLanes;
  return {{{{span.begin, middle}, VectorType::get(kCpuLanes, b.getF32Type())},
           {{middle, span.end}, VectorType::get(1, b.getF32Type())}}};
}

Value outline::readVector(KernelBuilder &b, VectorType type, Value array,
                          ValueRange indices) {
  VectorType stored = type.clone(getElementTypeOrSelf(array));
  return widen(b, vector::LoadOp::create(b, stored, array, indices));
}

static Int max(KernelBuilder &b, Value lhs, Value rhs) {
  return b.wrap(b.createOrFold<arith::MaxUIOp>(lhs, rhs));
}

/// Cuts `count` items of `steps` steps each into tasks of at least `fewest`.
static void forEachSpan(KernelBuilder &b, Int count, Int steps, int64_t fewest,
                        function_ref<void(Span)> body) {
  Int items = b.index(kStepsPerTask) / max(b, steps, b.index(1));
  items = max(b, items, b.index(fewest));
  forEachTask(b, count.ceilDiv(items), [&](Int task) {
    Int begin = task * items;
    body({begin, (begin + items).min(count)});
  });
}

//===----------------------------------------------------------------------===//
// quantize
//===----------------------------------------------------------------------===//

namespace {

/// Quantises one block: one pass for its largest magnitude, one to convert.
class BlockQuantizer {
public:
  BlockQuantizer(KernelBuilder &b, QuantizeOp op, ArrayRef<Value> block)
      : b(b), op(op), block(block) {
    for (auto [index, size, dim] :
         llvm::zip_equal(block, op.getBlock(), getSizes(b, op.getInput())))
      spans.push_back(getBlockSpan(b, b.wrap(index), size, b.wrap(dim)));
  }

  void emit() {
    Value amax = forEachRow({}, b.real(b.getF32Type(), 0),
                            [&](ArrayRef<Value> row, ValueRange carried) {
                              return Values{scanRow(row, carried[0])};
                            })[0];
    Value scale = computeScale(b, op, amax);
    memref::StoreOp::create(b, scale, op.getScales(), block);
    scale = widen(b, scale);
    forEachRow({}, {}, [&](ArrayRef<Value> row, ValueRange) {
      convertRow(row, scale);
      return Values();
    });
  }

private:
  using Values = SmallVector<Value>;

  static Values append(ArrayRef<Value> indices, Value last) {
    Values longer(indices);
    longer.push_back(last);
    return longer;
  }

  Values forEachRow(ArrayRef<Value> row, ValueRange carried,
                    function_ref<Values(ArrayRef<Value>, ValueRange)> body) {
    if (row.size() + 1 >= spans.size())
      return body(row, carried);
    Span span = spans[row.size()];
    return b.loop(span.begin, span.end, b.index(1), carried,
                  [&](Int i, ValueRange next) {
                    return forEachRow(append(row, i), next, body);
                  });
  }

  Value scanRow(ArrayRef<Value> row, Value amax) {
    if (spans.empty())
      return updateAmax(b, amax, read(b, op.getInput(), {}));
    for (auto [span, type] : splitIntoVectors(b, spans.back())) {
      auto scan = [&](Int i, ValueRange lanes) {
        Value x = readVector(b, type, op.getInput(), append(row, i));
        return Values{updateAmax(b, lanes[0], x)};
      };
      Value lanes = b.loop(span.begin, span.end, b.index(type.getNumElements()),
                           b.real(type, 0), scan)[0];
      amax = vector::ReductionOp::create(b, vector::CombiningKind::MAXIMUMF,
                                         lanes, amax);
    }
    return amax;
  }

  void convertRow(ArrayRef<Value> row, Value scale) {
    if (spans.empty()) {
      Value q = quantize(b, op, read(b, op.getInput(), {}), scale);
      memref::StoreOp::create(b, q, op.getValues(), ValueRange());
      return;
    }
    for (auto [span, type] : splitIntoVectors(b, spans.back())) {
      Value scales = vector::BroadcastOp::create(b, type, scale);
      b.loop(span.begin, span.end, b.index(type.getNumElements()), [&](Int i) {
        Value x = readVector(b, type, op.getInput(), append(row, i));
        vector::StoreOp::create(b, quantize(b, op, x, scales), op.getValues(),
                                append(row, i));
      });
    }
  }

  KernelBuilder &b;
  QuantizeOp op;
  ArrayRef<Value> block;
  SmallVector<Span> spans;
};

} // namespace

static void emitQuantize(KernelBuilder &b, QuantizeOp op) {
  SmallVector<Value> counts = getSizes(b, op.getScales());
  Int blocks = multiply(b, counts);
  Int steps =
      multiply(b, getSizes(b, op.getInput())) / max(b, blocks, b.index(1));
  forEachSpan(b, blocks, steps, 1, [&](Span span) {
    b.loop(span.begin, span.end, b.index(1), [&](Int block) {
      BlockQuantizer(b, op, delinearize(b, block, counts)).emit();
    });
  });
}

//===----------------------------------------------------------------------===//
// cache_update
//===----------------------------------------------------------------------===//

/// A task takes some heads of all the tokens, in order, so the later token
/// wins.
static void emitCacheUpdate(KernelBuilder &b, CacheUpdateOp op) {
  for (auto [index, rows] : llvm::enumerate(op.getRows())) {
    Int width = b.dim(rows, 2);
    forEachSpan(b, b.dim(rows, 1), b.dim(rows, 0) * width, 1, [&](Span heads) {
      writeRows(b, op, index, heads, {b.index(0), width});
    });
  }
}

//===----------------------------------------------------------------------===//
// linalg
//===----------------------------------------------------------------------===//

/// A linalg reduction has no order, but LLVM must be told to vectorise a sum.
static void allowReordering(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0)
    return;
  for (int64_t output : llvm::seq(op.getNumDpsInits())) {
    SmallVector<Operation *> combiners;
    if (!matchReduction(op.getRegionOutputArgs(), output, combiners))
      continue;
    if (auto add = dyn_cast<arith::AddFOp>(combiners.front()))
      add.setFastmath(add.getFastmath() | arith::FastMathFlags::reassoc);
  }
}

/// Leaves LLVM an innermost loop over consecutive elements where there is one:
/// the columns, or else the reduction.
static void emitLinalg(KernelBuilder &b, linalg::LinalgOp op) {
  LoopNest nest(b, op);
  SmallVector<Value> sizes = nest.getPointSizes();
  if (sizes.empty()) {
    allowReordering(op);
    return nest.emitPoint({});
  }
  bool byColumns = nest.hasContiguousColumns();
  if (!byColumns)
    allowReordering(op);

  Int columns = b.wrap(sizes.back());
  auto emitRow = [&](Span points, Int row) {
    SmallVector<Value> point = delinearize(b, row, ArrayRef(sizes).drop_back());
    Int first = row * columns;
    Int begin = max(b, points.begin, first) - first;
    Int end = (points.end - first).min(columns);
    if (byColumns)
      return nest.emitColumns(point, begin, end);
    b.loop(begin, end, b.index(1), [&](Int column) {
      point.push_back(column);
      nest.emitPoint(point);
    });
  };
  int64_t fewest = byColumns ? 32 * kCpuLanes : 1;
  forEachSpan(b, multiply(b, sizes), nest.countSteps(), fewest, [&](Span span) {
    b.loop(span.begin / columns, span.end.ceilDiv(columns), b.index(1),
           [&](Int row) { emitRow(span, row); });
  });
}

void outline::emitCpuKernel(KernelBuilder &b, Operation *op) {
  if (auto attention = dyn_cast<PagedAttentionOp>(op))
    return emitCpuAttention(b, attention);
  if (auto matmul = dyn_cast<ScaledMatmulOp>(op))
    return (matmul.getGroups() ? emitCpuGroupedMatmul : emitCpuMatmul)(b,
                                                                       matmul);
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return emitQuantize(b, quantize);
  if (auto update = dyn_cast<CacheUpdateOp>(op))
    return emitCacheUpdate(b, update);
  emitLinalg(b, cast<linalg::LinalgOp>(op));
}
