//===- EarlyStart.cpp - What runs beside the previous kernel --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Lanes.h"
#include "Support/Ptx.h"
#include "Tile/ChipModel.h"
#include "Tile/Placement.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static constexpr int64_t kCacheLineBytes = 128;
/// The previous kernel's own loads queue behind what a workgroup copies early.
/// Memory delivers this much to each while a small kernel runs.
static constexpr int64_t kMostEarlyBytes = 64 << 10;

/// The next kernel may start only once the previous has ended. No more than two
/// then run at once, as the kernels of other libraries may assume.
void Lanes::awaitPreviousKernel() {
  createAssembly(b, TypeRange(), ValueRange(), kAwaitPreviousKernel,
                 "~{memory}");
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::launch_dependents);
}

void Lanes::distributeKernel(KernelOp kernel) {
  Block *body = kernel.getBody();
  auto firstLate =
      llvm::find_if_not(*body, [](Operation &op) { return canRunEarly(&op); });
  for (Operation &op : llvm::make_range(body->begin(), firstLate))
    distribute(&op);
  if (startsEarly(kernel, workgroup.target) && !hasEarlyRole(kernel))
    awaitPreviousKernel();
  for (Operation &op : llvm::make_range(firstLate, body->end()))
    distribute(&op);
}

void Lanes::limitEarlyCopies(FillOp fill, int64_t bytes) {
  auto role = fill->getParentOfType<RoleOp>();
  if (!role || !role.getEarly() ||
      !startsEarly(role.getParentOp(), workgroup.target))
    return;
  if (!earlyBytes)
    earlyBytes = createCounter();
  constexpr int64_t kTooMany = kMostEarlyBytes + 1;
  Int before = load(earlyBytes), after = (before + bytes).min(kTooMany);
  b.when((before < kTooMany) & after.equals(kTooMany),
         [&] { awaitPreviousKernel(); });
  store(after, earlyBytes);
}

void Lanes::distributeRole(RoleOp role) {
  KernelOp kernel = role.getParentOp();
  if (startsEarly(kernel, workgroup.target) && hasEarlyRole(kernel) &&
      !role.getEarly())
    awaitPreviousKernel();
  distribute(*role.getBody());
}

// The tensor memory accelerator could fetch a box too, but no faster than it
// copies one, and the kernel's copies would queue behind that.
void Lanes::distributePreload(PreloadOp preload) {
  if (workgroup.target.kind != Target::Kind::Nvidia)
    return;
  auto fetchLine = [&](Int offset) {
    Value address =
        advance(b, getStart(preload.getSource()), offset.to(b.getI64Type()));
    NVVM::PrefetchOp::create(
        b,
        b.getAttr<NVVM::PrefetchCacheLevelAttr>(NVVM::PrefetchCacheLevel::L2),
        /*evictPriority=*/nullptr, address,
        /*predicate=*/Value(), /*tensormap=*/false);
  };
  Value source = mapping.lookup(preload.getSource());
  MemRefType type = preload.getSource().getType();
  auto x = gpu::Dimension::x;
  Int lanes = b.index(getWarpsRunning(preload) * workgroup.target.warpSize);
  Int lane =
      (warp * workgroup.target.warpSize + workgroup.lane).to(b.getIndexType());
  if (!preload.getBox()) {
    Int bytes = b.index(getElementBytes(type));
    for (int64_t dim : llvm::seq(type.getRank()))
      bytes = bytes * b.dim(source, dim);
    Int offset = (lanes * gpu::BlockIdOp::create(b, x).getResult() + lane) *
                 kCacheLineBytes;
    return b.when(offset < bytes, [&] { fetchLine(offset); });
  }

  VectorType tile = preload.getTile();
  int64_t across = llvm::divideCeilSigned(getRowBytes(tile), kCacheLineBytes);
  Int rowBytes = b.dim(source, 1) * getElementBytes(type);
  b.loop(lane, b.index(tile.getDimSize(0) * across), lanes, [&](Int line) {
    Int row = line / across + mapping.lookup(preload.getIndices()[0]);
    Int at = b.wrap(mapping.lookup(preload.getIndices()[1])) *
                 getElementBytes(type) +
             line % across * kCacheLineBytes;
    b.when((row < b.dim(source, 0)) & (at < rowBytes),
           [&] { fetchLine(row * rowBytes + at); });
  });
}
