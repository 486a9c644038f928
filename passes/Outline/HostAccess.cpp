//===- HostAccess.cpp - Host code that touches device memory --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outline/HostAccess.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::sluice::outline;

/// Whether `op` itself loads or stores elements of a buffer.
static bool isAccess(Operation *op) {
  return isa_and_present<affine::AffineDialect, memref::MemRefDialect,
                         vector::VectorDialect>(op->getDialect()) &&
         (hasEffect<MemoryEffects::Read>(op) ||
          hasEffect<MemoryEffects::Write>(op)) &&
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
}

static bool containsAccess(Operation *root) {
  return root
      ->walk<WalkOrder::PreOrder>([](Operation *op) {
        if (isa<gpu::LaunchOp>(op))
          return WalkResult::skip();
        return isAccess(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

static bool canRunOnDevice(Operation *root) {
  auto check = [](Operation *op) {
    bool isPlain =
        isa<cf::AssertOp>(op) ||
        isa_and_present<affine::AffineDialect, arith::ArithDialect,
                        math::MathDialect, memref::MemRefDialect,
                        scf::SCFDialect, ub::UBDialect, vector::VectorDialect>(
            op->getDialect());
    bool needsHost = isa<memref::AllocOp, memref::AllocaOp, memref::DeallocOp,
                         memref::GetGlobalOp>(op);
    return isPlain && !needsHost ? WalkResult::advance()
                                 : WalkResult::interrupt();
  };
  return !root->hasTrait<OpTrait::IsTerminator>() &&
         !root->walk(check).wasInterrupted();
}

static LogicalResult reportUseOnHost(Operation *access, Operation *user) {
  InFlightDiagnostic error =
      emitError(access->getLoc(),
                "the host cannot wait for a value that is read from a tensor "
                "on the GPU; keep it in a tensor, or pass it as a scalar");
  error.attachNote(user->getLoc())
      << "'" << user->getName() << "' runs on the host";
  return error;
}

/// The longest run that begins with `first`.
static FailureOr<OpRun> growRun(Operation *first) {
  Block *block = first->getBlock();
  OpRun run;
  // The later ops that use a result of the run.
  SetVector<Operation *> users;
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(first->getIterator(), block->end()))) {
    bool isUser = users.remove(&op);
    if (!isUser && !op.hasTrait<OpTrait::IsTerminator>() && &op != first &&
        (isMemoryEffectFree(&op) || isa<cf::AssertOp>(op))) {
      op.moveBefore(first);
      continue;
    }
    bool isNeeded = isUser || !users.empty();
    if (!canRunOnDevice(&op) && isNeeded)
      return reportUseOnHost(first, &op);
    if (!canRunOnDevice(&op) || (!isNeeded && !containsAccess(&op)))
      break;
    run.push_back(&op);
    for (Operation *user : op.getUsers()) {
      Operation *ancestor = block->findAncestorOpInBlock(*user);
      users.insert(ancestor ? ancestor : user);
    }
  }
  return run;
}

LogicalResult sluice::outline::gatherDeviceAccesses(Region &region,
                                                    SmallVector<OpRun> &runs) {
  for (Block &block : region) {
    for (auto op = block.begin(); op != block.end(); ++op) {
      if (!containsAccess(&*op))
        continue;
      if (!canRunOnDevice(&*op)) {
        for (Region &inner : op->getRegions())
          if (failed(gatherDeviceAccesses(inner, runs)))
            return failure();
        continue;
      }
      FailureOr<OpRun> run = growRun(&*op);
      if (failed(run))
        return failure();
      op = run->back()->getIterator();
      runs.push_back(std::move(*run));
    }
  }
  return success();
}
