//===- Appends.cpp - Fills and puts that share a signal -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Distribute/Hopper/Appends.h"

#include "Tile/Placement.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static constexpr int64_t kWarpLanes = 32;

/// `first` and the appends to each later one of `queues`, if only ops without
/// effects stand between them.
template <typename OpT>
static SmallVector<Operation *> findRun(Operation *first,
                                        ArrayRef<Value> queues) {
  SmallVector<Operation *> run;
  for (Operation *op = first; op && run.size() < queues.size();
       op = op->getNextNode()) {
    auto append = dyn_cast<OpT>(op);
    if (append && append.getQueue() == queues[run.size()])
      run.push_back(op);
    else if (!isMemoryEffectFree(op))
      break;
  }
  run.resize(run.size() == queues.size() ? run.size() : 0);
  return run;
}

/// One lane of each warp signals for puts, one lane in all for blocks, and each
/// lane for the rows that it gathers.
static int64_t countSignals(ArrayRef<Operation *> run) {
  int64_t warps = getWarpsRunning(run.back());
  auto fill = dyn_cast<FillOp>(run.back());
  return !fill ? warps : fill.gathers() ? warps * kWarpLanes : 1;
}

template <typename OpT>
void AppendRuns::addRuns(RingOp ring, RoleOp role) {
  SmallVector<Value> queues;
  SmallVector<Operation *> appends;
  for (Value queue : ring.getQueues()) {
    auto own = llvm::filter_to_vector(queue.getUsers(), [&](Operation *user) {
      return isa<OpT>(user) && user->getParentOfType<RoleOp>() == role;
    });
    llvm::append_range(appends, own);
    if (!own.empty())
      queues.push_back(queue);
  }

  SmallVector<SmallVector<Operation *>> found;
  for (Operation *op : appends)
    if (auto run = findRun<OpT>(op, queues); !run.empty())
      found.push_back(std::move(run));
  if (found.size() * queues.size() != appends.size())
    found = llvm::map_to_vector(
        appends, [](Operation *op) { return SmallVector<Operation *>{op}; });

  DenseSet<Value> signalled;
  for (const SmallVector<Operation *> &run : found) {
    runs[run.back()] = run;
    if (signalled.insert(cast<OpT>(run.back()).getQueue()).second)
      arrivals[ring] += countSignals(run);
  }
}

AppendRuns::AppendRuns(KernelOp kernel) {
  // Null stands for a kernel without roles.
  SmallVector<RoleOp> roles = {RoleOp()};
  llvm::append_range(roles, kernel.getOps<RoleOp>());
  for (RingOp ring : kernel.getOps<RingOp>()) {
    for (RoleOp role : roles) {
      addRuns<FillOp>(ring, role);
      addRuns<PutOp>(ring, role);
    }
  }
}

ArrayRef<Operation *> AppendRuns::getEndingIn(Operation *append) const {
  auto run = runs.find(append);
  return run == runs.end() ? ArrayRef<Operation *>() : run->second;
}

int64_t AppendRuns::countArrivals(RingOp ring) const {
  return arrivals.lookup(ring);
}
