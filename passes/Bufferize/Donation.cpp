//===- Donation.cpp - Caches that are updated in their callers' buffers ---===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Donation.h"

#include "Bufferize/Signature.h"
#include "Support/Caches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::sluice;

/// The argument of `function` that `value` is the whole of, or null.
static BlockArgument findArgument(func::FuncOp function, Value value) {
  auto argument = dyn_cast<BlockArgument>(getOrigin(value));
  return argument && argument.getOwner() == &function.front() ? argument
                                                              : nullptr;
}

/// Whether `result` holds what an update wrote to `argument`.
static bool holdsUpdate(Value result, BlockArgument argument,
                        ArrayRef<Operation *> updates) {
  SetVector<Value> ancestors = getAncestors(result);
  for (Operation *update : updates)
    for (auto [index, cache] : llvm::enumerate(getCachesWritten(update)))
      if ((isa<MemRefType>(cache.getType()) ||
           ancestors.contains(update->getResult(index))) &&
          getAncestors(cache).contains(argument))
        return true;
  return false;
}

void mlir::sluice::markDonatedArguments(func::FuncOp function) {
  for (unsigned index : llvm::seq(function.getNumArguments()))
    function.removeArgAttr(index, kDonatedAttr);
  SmallVector<Operation *> updates;
  function.walk([&](Operation *op) {
    if (!getCachesWritten(op).empty())
      updates.push_back(op);
  });
  auto returnOp = dyn_cast<func::ReturnOp>(function.front().back());
  if (!returnOp || updates.empty())
    return;
  for (auto [index, result] : llvm::enumerate(returnOp.getOperands())) {
    BlockArgument argument = findArgument(function, result);
    if (argument && !getDonatedResult(function, argument.getArgNumber()) &&
        holdsUpdate(result, argument, updates))
      function.setArgAttr(
          argument.getArgNumber(), kDonatedAttr,
          Builder(function).getI64IntegerAttr(static_cast<int64_t>(index)));
  }
}

/// The caches, and the buffers that they are views of.
static DenseSet<Value> findCaches(func::FuncOp function) {
  DenseSet<Value> caches;
  function.walk([&](Operation *op) {
    for (Value cache : getCachesWritten(op))
      caches.insert_range(getAncestors(cache));
    for (Value cache : getCachesRead(op))
      caches.insert_range(getAncestors(cache));
  });
  return caches;
}

bool mlir::sluice::usesCaches(func::FuncOp function) {
  return !findCaches(function).empty();
}

static InFlightDiagnostic warnOfCopy(Location loc) {
  return emitWarning(loc, "a whole cache is copied here, because ");
}

static std::string explain(func::FuncOp function, memref::CopyOp copy) {
  if (!llvm::all_of(copy.getOperands(), isUsableInPlace))
    return "it is a slice with gaps, or one that may not be aligned to 16 "
           "bytes";
  for (Value buffer : getAncestors(copy.getSource()))
    if (BlockArgument argument = findArgument(function, buffer);
        argument && !getDonatedResult(function, argument.getArgNumber()))
      return "'" + getArgumentName(function, argument.getArgNumber()) +
             "' may be written only if it is returned after its update";
  return "two versions of it are needed at once";
}

/// The results that `-sluice-plan-buffers` will copy to the caller's buffers.
static void reviewResults(func::FuncOp function,
                          const DenseSet<Value> &caches) {
  Operation *returnOp = function.front().getTerminator();
  DenseSet<Value> returned;
  for (OpOperand &result : returnOp->getOpOperands()) {
    Value origin = getOrigin(result.get());
    if (!caches.contains(origin))
      continue;
    bool isRepeated = !returned.insert(origin).second;
    BlockArgument argument = findArgument(function, origin);
    if (argument ? getDonatedResult(function, argument.getArgNumber()) !=
                       result.getOperandNumber()
                 : isRepeated)
      warnOfCopy(returnOp->getLoc()) << "result " << result.getOperandNumber()
                                     << " needs a buffer of its own";
  }
}

void mlir::sluice::eraseSelfCopies(func::FuncOp function) {
  function.walk([](memref::CopyOp copy) {
    if (getOrigin(copy.getSource()) == getOrigin(copy.getTarget()))
      copy.erase();
  });
}

void mlir::sluice::warnOfCacheCopies(func::FuncOp function) {
  DenseSet<Value> caches = findCaches(function);
  DenseSet<Location> warned;
  function.walk([&](memref::CopyOp copy) {
    Value source = getOrigin(copy.getSource());
    Value target = getOrigin(copy.getTarget());
    if (!caches.contains(source) && !caches.contains(target))
      return;
    caches.insert(source);
    if (warned.insert(copy.getLoc()).second)
      warnOfCopy(copy.getLoc()) << explain(function, copy);
  });
  reviewResults(function, caches);
}
