//===- Matrix.cpp - Matrix instructions as data ---------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "sluice/Target/Matrix.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::sluice;

std::optional<Elements> mlir::sluice::getElements(Type type) {
  if (type.isF16())
    return Elements::F16;
  if (type.isBF16())
    return Elements::BF16;
  if (type.isSignlessInteger(8))
    return Elements::I8;
  if (isa<Float8E4M3FNType, Float8E5M2Type>(type))
    return Elements::OcpFp8;
  if (isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type))
    return Elements::FnuzFp8;
  return std::nullopt;
}

bool WarpgroupInstruction::multiplies(Type lhs, Type rhs) const {
  std::optional<Elements> kind = getElements(lhs);
  return kind == getElements(rhs) && llvm::is_contained(elements, kind);
}
