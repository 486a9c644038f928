//===- GpuKernels.cpp - Plain kernels for GPUs ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outline/GpuKernels.h"

#include "Decompose/CacheUpdate.h"
#include "Decompose/Formulas.h"
#include "Outline/LoopNest.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::formulas;
using namespace mlir::sluice::outline;

static constexpr int64_t kUsualWorkgroup = 256;
static constexpr int64_t kLargestWorkgroup = 1024;
/// Enough to fill any chip many times over, and within every chip's limit.
static constexpr int64_t kMostWorkgroups = 1 << 16;
/// A warp computes this many rows and columns of a product.
static constexpr int64_t kTile = 4;

namespace {

/// The threads that share an item: one, a warp, or a whole workgroup.
struct Team {
  int64_t size;
  int64_t warpSize;
  Int member;
};

} // namespace

static int64_t getTeamSize(Operation *op, const Target &target) {
  if (isa<PagedAttentionOp, ScaledMatmulOp>(op))
    return target.warpSize;
  auto quantize = dyn_cast<QuantizeOp>(op);
  // Where blocks are one column wide, neighbouring threads take neighbours.
  if (!quantize || quantize.getBlock().empty() ||
      quantize.getBlock().back() == 1)
    return 1;
  double elements = 1;
  auto type = cast<MemRefType>(quantize.getInput().getType());
  for (auto [block, size] :
       llvm::zip_equal(quantize.getBlock(), type.getShape())) {
    if (block == kWholeDimension && ShapedType::isDynamic(size))
      return kLargestWorkgroup;
    elements *= static_cast<double>(block == kWholeDimension ? size : block);
  }
  if (elements <= 8)
    return 1;
  return elements <= 8192 ? target.warpSize : kLargestWorkgroup;
}

/// The most heads and the most columns that any of the caches has.
static SmallVector<Value> getLargestRow(KernelBuilder &b, CacheUpdateOp op) {
  int64_t heads = 0, width = 0;
  for (size_t index : llvm::seq(op.getCaches().size())) {
    heads = std::max(heads, op.getCacheShape(index).heads);
    width = std::max(width, op.getCacheShape(index).width);
  }
  return {b.index(heads), b.index(width)};
}

/// The shape of the array of items.
static SmallVector<Value> getItemSizes(KernelBuilder &b, Operation *op) {
  if (auto attention = dyn_cast<PagedAttentionOp>(op))
    return {b.dim(attention.getQuery(), 0), b.index(attention.getHeads())};
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return getSizes(b, quantize.getScales());
  if (auto matmul = dyn_cast<ScaledMatmulOp>(op))
    return {b.dim(matmul.getRhs(), 0).ceilDiv(kTile),
            b.dim(matmul.getLhs(), 0).ceilDiv(kTile)};
  if (auto update = dyn_cast<CacheUpdateOp>(op))
    return getLargestRow(b, update);
  return LoopNest(b, cast<linalg::LinalgOp>(op)).getPointSizes();
}

/// Combines a value of each lane, and gives every lane the result.
template <typename CombineOp>
static Value reduceWarp(KernelBuilder &b, Value value, int64_t warpSize) {
  auto width = static_cast<int32_t>(warpSize);
  for (int32_t distance = width / 2; distance > 0; distance /= 2) {
    auto other = gpu::ShuffleOp::create(b, value, distance, width,
                                        gpu::ShuffleMode::XOR);
    value = CombineOp::create(b, value, other.getShuffleResult());
  }
  return value;
}

Value outline::sumOverWarp(KernelBuilder &b, Value value, int64_t warpSize) {
  return reduceWarp<arith::AddFOp>(b, value, warpSize);
}

/// Gives every member the largest of the team's values.
static Value findLargest(KernelBuilder &b, gpu::GPUFuncOp kernel, Team team,
                         Value value) {
  if (team.size == 1)
    return value;
  value = reduceWarp<arith::MaximumFOp>(b, value, team.warpSize);
  if (team.size == team.warpSize)
    return value;

  int64_t warps = team.size / team.warpSize;
  auto space = b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  Value shared = kernel.addWorkgroupAttribution(
      MemRefType::get(warps, value.getType(), AffineMap(), space), b.getLoc());
  b.when((team.member % team.warpSize).equals(0), [&] {
    memref::StoreOp::create(b, value, shared,
                            ValueRange{team.member / team.warpSize});
  });
  gpu::BarrierOp::create(b);
  value = read(b, shared, {team.member % warps});
  // The next item will overwrite the buffer.
  gpu::BarrierOp::create(b);
  return reduceWarp<arith::MaximumFOp>(b, value, team.warpSize);
}

static void quantizeBlock(KernelBuilder &b, QuantizeOp op, Team team,
                          ArrayRef<Value> block) {
  SmallVector<Value> origin;
  SmallVector<Value> extents;
  for (auto [index, size, dim] :
       llvm::zip_equal(block, op.getBlock(), getSizes(b, op.getInput()))) {
    Span span = getBlockSpan(b, b.wrap(index), size, b.wrap(dim));
    origin.push_back(span.begin);
    extents.push_back(size == 1 ? b.index(1) : span.end - span.begin);
  }
  auto locate = [&](Int element) {
    SmallVector<Value> indices = delinearize(b, element, extents);
    for (auto [index, first] : llvm::zip_equal(indices, origin))
      index = b.wrap(first) + index;
    return indices;
  };

  Int count = multiply(b, extents);
  auto scan = [&](Int element, ValueRange amax) -> SmallVector<Value> {
    return {updateAmax(b, amax[0], read(b, op.getInput(), locate(element)))};
  };
  Value amax = b.loop(team.member, count, b.index(team.size),
                      b.real(b.getF32Type(), 0), scan)[0];
  amax = findLargest(b, op->getParentOfType<gpu::GPUFuncOp>(), team, amax);

  Value scale = computeScale(b, op, amax);
  b.when(team.member.equals(0),
         [&] { memref::StoreOp::create(b, scale, op.getScales(), block); });
  Value divisor = widen(b, scale);
  b.loop(team.member, count, b.index(team.size), [&](Int element) {
    SmallVector<Value> indices = locate(element);
    Value q = quantize(b, op, read(b, op.getInput(), indices), divisor);
    memref::StoreOp::create(b, q, op.getValues(), indices);
  });
}

/// The lanes split K, so that together they read consecutive elements.
static void multiplyTile(KernelBuilder &b, ScaledMatmulOp op, Team team,
                         Int row, Int column) {
  Int rows = b.dim(op.getLhs(), 0);
  Int columns = b.dim(op.getRhs(), 0);
  auto step = [&](Int k, ValueRange partial) {
    // Past the edge, the last row stands in. Those sums are never stored.
    SmallVector<Value> lhs;
    SmallVector<Value> rhs;
    for (int64_t i : llvm::seq(kTile)) {
      lhs.push_back(
          readScaled(b, op.getFactors()[0], (row + i).min(rows - 1), k));
      rhs.push_back(
          readScaled(b, op.getFactors()[1], (column + i).min(columns - 1), k));
    }
    SmallVector<Value> next;
    for (auto [i, sum] : llvm::enumerate(partial)) {
      Value term = arith::MulFOp::create(b, lhs[i / kTile], rhs[i % kTile]);
      next.push_back(arith::AddFOp::create(b, sum, term));
    }
    return next;
  };
  SmallVector<Value> partial(kTile * kTile, b.real(b.getF32Type(), 0));
  partial = b.loop(team.member, b.dim(op.getRhs(), 1), b.index(team.size),
                   partial, step);

  // Lane i stores element i of the tile.
  Value own = partial.front();
  for (auto [i, sum] : llvm::enumerate(partial)) {
    Value total = sumOverWarp(b, sum, team.warpSize);
    own = arith::SelectOp::create(b, team.member.equals(i), total, own);
  }
  Int m = row + team.member / kTile;
  Int n = column + team.member % kTile;
  b.when((team.member < kTile * kTile) & (m < rows) & (n < columns), [&] {
    Value result = b.convertFloat(own, getElementTypeOrSelf(op.getBuffer()));
    memref::StoreOp::create(b, result, op.getBuffer(), ValueRange{m, n});
  });
}

/// Writes one element of all the tokens, in order, so the later token wins.
static void updateCaches(KernelBuilder &b, CacheUpdateOp op, Int head,
                         Int column) {
  for (auto [index, rows] : llvm::enumerate(op.getRows()))
    b.when((head < b.dim(rows, 1)) & (column < b.dim(rows, 2)), [&] {
      writeRows(b, op, index, {head, head + 1}, {column, column + 1});
    });
}

int64_t outline::getWorkgroupSize(Operation *op, const Target &target) {
  return std::max(getTeamSize(op, target), kUsualWorkgroup);
}

Int outline::countWorkgroups(KernelBuilder &b, Operation *op,
                             const Target &target) {
  int64_t teams = getWorkgroupSize(op, target) / getTeamSize(op, target);
  Int wanted = multiply(b, getItemSizes(b, op)).ceilDiv(teams);
  return b.wrap(
      b.createOrFold<arith::MaxUIOp>(wanted.min(kMostWorkgroups), b.index(1)));
}

void outline::emitGpuKernel(KernelBuilder &b, Operation *op,
                            const Target &target) {
  int64_t teamSize = getTeamSize(op, target);
  int64_t teams = getWorkgroupSize(op, target) / teamSize;
  Int thread = b.wrap(gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  Int workgroup = b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x));
  Int workgroups = b.wrap(gpu::GridDimOp::create(b, gpu::Dimension::x));
  Team team = {teamSize, target.warpSize, thread % teamSize};

  SmallVector<Value> sizes = getItemSizes(b, op);
  Int first = workgroup * teams + thread / teamSize;
  b.loop(first, multiply(b, sizes), workgroups * teams, [&](Int linear) {
    SmallVector<Value> item = delinearize(b, linear, sizes);
    if (auto quantize = dyn_cast<QuantizeOp>(op))
      quantizeBlock(b, quantize, team, item);
    else if (auto attention = dyn_cast<PagedAttentionOp>(op))
      emitGpuAttention(b, attention, b.wrap(item[0]), b.wrap(item[1]),
                       team.member, team.size);
    else if (auto matmul = dyn_cast<ScaledMatmulOp>(op))
      multiplyTile(b, matmul, team, b.wrap(item[1]) * kTile,
                   b.wrap(item[0]) * kTile);
    else if (auto update = dyn_cast<CacheUpdateOp>(op))
      updateCaches(b, update, b.wrap(item[0]), b.wrap(item[1]));
    else
      LoopNest(b, cast<linalg::LinalgOp>(op)).emitPoint(item);
  });
}
