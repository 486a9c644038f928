//===- PassUtils.cpp - Queries that many passes make ----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/PassUtils.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::sluice;

const Target *mlir::sluice::lookupTarget(StringRef name, Operation *op) {
  return lookupTarget(name, [&] { return emitError(op->getLoc()); });
}

const Target *mlir::sluice::lookupGpu(StringRef name, Operation *op) {
  const Target *target = lookupTarget(name, op);
  if (!target || target->isGpu())
    return target;
  emitError(op->getLoc()) << target->getName() << " is not a GPU";
  return nullptr;
}

SetVector<Value> mlir::sluice::getUsedValues(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}
