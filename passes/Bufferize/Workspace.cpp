//===- Workspace.cpp - Share memory between temporaries -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Sizes may be dynamic, so the workspace is a row of slots, each as large as
// the largest temporary that ever lives in it. Slots are handed out by linear
// scan.
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Workspace.h"

#include "Runtime/Program.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::sluice;
using ::sluice::runtime::kMaxBufferBytes;

/// A GPU's cache line.
static constexpr int64_t kSlotAlignment = 128;

namespace {
struct Temporary {
  Operation *allocation;
  /// Its life, as positions of ops.
  int64_t first;
  int64_t last;
  /// Its bytes are this times the allocation's operands.
  int64_t staticBytes;
};

struct Slot {
  SmallVector<const Temporary *> members;

  /// An estimate of the bytes that putting `temporary` here leaves unused.
  uint64_t getMisfit(const Temporary &temporary) const {
    uint64_t misfit = std::numeric_limits<uint64_t>::max();
    for (const Temporary *member : members)
      if (llvm::equal(member->allocation->getOperands(),
                      temporary.allocation->getOperands()))
        misfit = std::min<uint64_t>(
            misfit, std::abs(member->staticBytes - temporary.staticBytes));
    return misfit;
  }
};

/// Numbers ops in the order in which they end.
class Lifetimes {
public:
  explicit Lifetimes(func::FuncOp function) : aliases(function) {
    function.walk(
        [&](Operation *op) { positions.try_emplace(op, positions.size()); });
  }

  int64_t getFirst(Operation *allocation) const {
    return positions.lookup(allocation);
  }

  FailureOr<int64_t> getLast(Operation *allocation) const {
    int64_t last = getFirst(allocation);
    for (Value alias : aliases.resolve(allocation->getResult(0))) {
      auto argument = dyn_cast<BlockArgument>(alias);
      if (argument &&
          argument.getOwner()->getParentOp()->isAncestor(allocation))
        return emitError(allocation->getLoc(),
                         "a buffer cannot outlive the iteration that "
                         "allocates it");
      for (Operation *user : alias.getUsers()) {
        if (isa<memref::ExtractAlignedPointerAsIndexOp>(user))
          return std::numeric_limits<int64_t>::max();
        // A use in a later loop lasts until that loop ends.
        while (!user->getParentRegion()->findAncestorOpInRegion(*allocation))
          user = user->getParentOp();
        last = std::max(last, positions.lookup(user));
      }
    }
    return last;
  }

private:
  BufferViewFlowAnalysis aliases;
  DenseMap<Operation *, int64_t> positions;
};
} // namespace

/// Whether only one instance of `op` runs at a time.
static bool isSequential(Operation *op) {
  while (isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp,
             scf::ExecuteRegionOp, affine::AffineForOp, affine::AffineIfOp,
             memref::AllocaScopeOp>(op->getParentOp()))
    op = op->getParentOp();
  return isa<func::FuncOp>(op->getParentOp());
}

static FailureOr<int64_t> getStaticBytes(Operation *allocation) {
  auto type = cast<MemRefType>(allocation->getResult(0).getType());
  if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
      !isa<IntegerType, IndexType, FloatType, VectorType, ComplexType>(
          type.getElementType()))
    return emitError(allocation->getLoc())
           << "cannot put a buffer of type " << type << " in the workspace";
  uint64_t bytes = llvm::PowerOf2Ceil(
      DataLayout::closest(allocation).getTypeSize(type.getElementType()));
  for (int64_t size : type.getShape())
    if (ShapedType::isStatic(size))
      bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  if (bytes > kMaxBufferBytes)
    return emitError(allocation->getLoc())
           << "a temporary of type " << type << " is larger than 2^47 bytes";
  return static_cast<int64_t>(bytes);
}

static FailureOr<SmallVector<Temporary>>
findTemporaries(func::FuncOp function, ArrayRef<Operation *> results) {
  Lifetimes lifetimes(function);
  SmallVector<Temporary> temporaries;
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    if (!isa<memref::AllocOp, memref::AllocaOp>(op) ||
        llvm::is_contained(results, op))
      return success();
    if (!isSequential(op) && isa<memref::AllocaOp>(op))
      return success();
    if (!isSequential(op))
      return emitError(op->getLoc(), "cannot allocate inside a parallel op");
    FailureOr<int64_t> last = lifetimes.getLast(op);
    FailureOr<int64_t> bytes = getStaticBytes(op);
    if (failed(last) || failed(bytes))
      return failure();
    temporaries.push_back({op, lifetimes.getFirst(op), *last, *bytes});
    return success();
  });
  if (walk.wasInterrupted())
    return failure();
  return temporaries;
}

static SmallVector<Slot> assignSlots(ArrayRef<Temporary> temporaries) {
  SmallVector<Slot> slots;
  for (const Temporary &temporary : temporaries) {
    Slot *best = nullptr;
    for (Slot &slot : slots)
      if (slot.members.back()->last < temporary.first &&
          (!best || slot.getMisfit(temporary) < best->getMisfit(temporary)))
        best = &slot;
    (best ? *best : slots.emplace_back()).members.push_back(&temporary);
  }
  return slots;
}

static FailureOr<Value> computeBytes(const Temporary &temporary,
                                     ShapeSlice &slice) {
  KernelBuilder &b = slice.getBuilder();
  Operation *op = temporary.allocation;
  Int bytes = b.index(temporary.staticBytes);
  for (Value operand : op->getOperands()) {
    Value size = slice.getUpperBound(operand);
    if (!size) {
      InFlightDiagnostic error =
          emitError(op->getLoc(), "the shape of this tensor depends on data");
      error.attachNote(operand.getLoc())
          << "this size does not follow from the arguments' shapes";
      return error;
    }
    // In a branch that is not taken, a size may well be negative.
    if (!isa<func::FuncOp>(op->getParentOp()))
      size = b.createOrFold<arith::MaxSIOp>(size, b.index(0));
    Value divisor = b.createOrFold<arith::MaxUIOp>(bytes, b.index(1));
    cf::AssertOp::create(b, op->getLoc(),
                         b.index(kMaxBufferBytes) / divisor >= size,
                         "a temporary has a negative size, or is larger than "
                         "2^47 bytes");
    bytes = bytes * size;
  }
  return Value(bytes);
}

FailureOr<WorkspaceLayout> mlir::sluice::layOutWorkspace(
    func::FuncOp function, ArrayRef<Operation *> results, ShapeSlice &slice) {
  FailureOr<SmallVector<Temporary>> temporaries =
      findTemporaries(function, results);
  if (failed(temporaries))
    return failure();

  KernelBuilder &b = slice.getBuilder();
  WorkspaceLayout layout;
  Int end = b.index(0);
  for (const Slot &slot : assignSlots(*temporaries)) {
    Int offset = end.ceilDiv(kSlotAlignment) * kSlotAlignment;
    Value slotBytes = b.index(0);
    for (const Temporary *member : slot.members) {
      FailureOr<Value> bytes = computeBytes(*member, slice);
      if (failed(bytes))
        return failure();
      slotBytes = b.createOrFold<arith::MaxUIOp>(slotBytes, *bytes);
      layout.offsets.emplace_back(member->allocation, offset);
    }
    end = offset + slotBytes;
  }
  layout.bytes = end;
  return layout;
}
