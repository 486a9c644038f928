//===- SluiceDialect.cpp - The sluice dialect and its interfaces ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../VersionedBytecode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sluice;

#include "sluice/Dialect/Sluice/SluiceDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "sluice/Dialect/Sluice/SluiceTypes.cpp.inc"

namespace {

struct SluiceInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void SluiceDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "sluice/Dialect/Sluice/SluiceOps.cpp.inc"
      >();
  addTypes<BatchType, FutureType>();
  addInterfaces<VersionedBytecode<1>, SluiceInliner>();
}

Operation *SluiceDialect::materializeConstant(OpBuilder &builder,
                                              Attribute value, Type type,
                                              Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
