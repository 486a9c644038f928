//===- KernelInputs.cpp - What a fused kernel takes from its host ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/KernelInputs.h"
#include "Bufferize/Signature.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

Value tile::getOrAddArgument(Block &body, SmallVectorImpl<Value> &operands,
                             Value value) {
  unsigned index = llvm::find(operands, value) - operands.begin();
  if (index == operands.size()) {
    operands.push_back(value);
    Type type = value.getType();
    body.insertArgument(index,
                        isa<TensorType>(type) ? getContiguousType(type) : type,
                        value.getLoc());
  }
  return body.getArgument(index);
}

Value KernelInputs::get(Value hostValue) {
  auto tensor = dyn_cast<RankedTensorType>(hostValue.getType());
  if (!tensor || !tensor.getElementType().isIndex())
    return getArgument(hostValue);
  Value &integers = converted[hostValue];
  if (!integers) {
    OpBuilder host(tensor.getContext());
    host.setInsertionPointAfterValue(hostValue);
    integers = arith::IndexCastOp::create(
        host, hostValue.getLoc(), tensor.clone(host.getI64Type()), hostValue);
  }
  return getArgument(integers);
}

Value KernelInputs::getSize(Value tensor, int64_t dim) {
  Value &size = sizes[{tensor, dim}];
  if (!size) {
    OpBuilder host(tensor.getContext());
    host.setInsertionPointAfterValue(tensor);
    size = host.createOrFold<tensor::DimOp>(tensor.getLoc(), tensor, dim);
  }
  return get(size);
}

bool KernelInputs::needsElements(Value scalar) {
  if (auto known = scalarsFromElements.find(scalar);
      known != scalarsFromElements.end())
    return known->second;
  Operation *op = scalar.getDefiningOp();
  bool needs = isa_and_present<tensor::ExtractOp>(op) ||
               (op && OpTrait::hasElementwiseMappableTraits(op) &&
                llvm::any_of(op->getOperands(), [&](Value operand) {
                  return needsElements(operand);
                }));
  return scalarsFromElements[scalar] = needs;
}
