//===- Signature.cpp - What callers see of a compiled function ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bufferize/Signature.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sluice;

AbiType mlir::sluice::getAbiType(Type type) {
#define ABI_TYPE(code) AbiType{code, #code}
  Builder b(type.getContext());
  const std::pair<Type, AbiType> types[] = {
      {b.getI1Type(), ABI_TYPE(SLUICE_BOOL)},
      {b.getI8Type(), ABI_TYPE(SLUICE_I8)},
      {b.getI16Type(), ABI_TYPE(SLUICE_I16)},
      {b.getI32Type(), ABI_TYPE(SLUICE_I32)},
      {b.getI64Type(), ABI_TYPE(SLUICE_I64)},
      {b.getIndexType(), ABI_TYPE(SLUICE_I64)},
      {b.getF16Type(), ABI_TYPE(SLUICE_F16)},
      {b.getBF16Type(), ABI_TYPE(SLUICE_BF16)},
      {b.getF32Type(), ABI_TYPE(SLUICE_F32)},
      {b.getF64Type(), ABI_TYPE(SLUICE_F64)},
      {b.getType<Float8E4M3FNType>(), ABI_TYPE(SLUICE_F8E4M3FN)},
      {b.getType<Float8E5M2Type>(), ABI_TYPE(SLUICE_F8E5M2)},
      {b.getType<Float8E4M3FNUZType>(), ABI_TYPE(SLUICE_F8E4M3FNUZ)},
      {b.getType<Float8E5M2FNUZType>(), ABI_TYPE(SLUICE_F8E5M2FNUZ)},
      {b.getType<Float8E8M0FNUType>(), ABI_TYPE(SLUICE_F8E8M0FNU)}};
#undef ABI_TYPE
  for (auto [element, abiType] : types)
    if (element == getElementTypeOrSelf(type))
      return abiType;
  return {0, ""};
}

ArrayRef<int64_t> mlir::sluice::getParameterShape(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.getShape() : ArrayRef<int64_t>();
}

int64_t mlir::sluice::countDynamicSizes(TypeRange types) {
  int64_t count = 0;
  for (Type type : types)
    count += llvm::count(getParameterShape(type), ShapedType::kDynamic);
  return count;
}

MemRefType mlir::sluice::getContiguousType(Type type) {
  return MemRefType::get(getParameterShape(type), getElementTypeOrSelf(type));
}

std::string mlir::sluice::getArgumentName(func::FuncOp function,
                                          unsigned index) {
  if (auto name = function.getArgAttrOfType<StringAttr>(index, kNameAttr))
    return name.str();
  return "arg" + std::to_string(index);
}

std::optional<unsigned> mlir::sluice::getDonatedResult(func::FuncOp function,
                                                       unsigned index) {
  if (auto result = function.getArgAttrOfType<IntegerAttr>(index, kDonatedAttr))
    return result.getValue().getLimitedValue(UINT_MAX);
  return std::nullopt;
}

/// Why the ABI cannot pass `type`, or nothing if it can.
static StringRef findObstacle(Type type) {
  if (isa<ShapedType>(type) && !isa<RankedTensorType, MemRefType>(type))
    return "it is neither a scalar nor a tensor of known rank";
  if (getAbiType(type).code == 0)
    return "the element types are i1, i8, i16, i32, i64, index, f16, bf16, "
           "f32, f64, f8E4M3FN, f8E5M2, f8E4M3FNUZ, f8E5M2FNUZ and f8E8M0FNU";
  static_assert(SLUICE_MAX_RANK == 8);
  if (getParameterShape(type).size() > SLUICE_MAX_RANK)
    return "its rank is above 8";
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.getEncoding() ? "it has an encoding" : "";
  if (isa<MemRefType>(type) &&
      !memref::CastOp::areCastCompatible(getContiguousType(type), type))
    return "buffers are contiguous and in the default memory space";
  return "";
}

bool mlir::sluice::isParameterType(Type type) {
  return findObstacle(type).empty();
}

LogicalResult mlir::sluice::checkSignature(func::FuncOp function,
                                           FunctionType signature) {
  auto check = [&](StringRef role, TypeRange types) -> LogicalResult {
    for (auto [index, type] : llvm::enumerate(types))
      if (StringRef obstacle = findObstacle(type); !obstacle.empty())
        return emitError(function.getLoc())
               << role << " " << index << " of a compiled function cannot be "
               << type << ": " << obstacle;
    return success();
  };
  return success(succeeded(check("argument", signature.getInputs())) &&
                 succeeded(check("result", signature.getResults())));
}

FunctionType mlir::sluice::getBufferizedType(FunctionType signature) {
  SmallVector<Type> inputs;
  SmallVector<Type> results;
  for (Type type : signature.getInputs())
    inputs.push_back(isa<ShapedType>(type) ? getContiguousType(type) : type);
  for (Type type : signature.getResults())
    results.push_back(getContiguousType(type));
  return signature.clone(inputs, results);
}

FunctionType mlir::sluice::getPlannedType(FunctionType signature) {
  FunctionType bufferized = getBufferizedType(signature);
  SmallVector<Type> inputs(bufferized.getInputs());
  llvm::append_range(inputs, bufferized.getResults());
  inputs.push_back(MemRefType::get(
      ShapedType::kDynamic, IntegerType::get(signature.getContext(), 8)));
  return signature.clone(inputs, {});
}

FunctionType mlir::sluice::getShapesType(FunctionType signature) {
  Type index = IndexType::get(signature.getContext());
  return signature.clone(
      SmallVector<Type>(countDynamicSizes(signature.getInputs()), index),
      SmallVector<Type>(countDynamicSizes(signature.getResults()) + 1, index));
}

static LogicalResult checkDonations(func::FuncOp function,
                                    FunctionType signature) {
  DenseSet<unsigned> taken;
  for (unsigned index : llvm::seq(function.getNumArguments())) {
    if (!function.getArgAttr(index, kDonatedAttr))
      continue;
    std::optional<unsigned> result = getDonatedResult(function, index);
    if (index >= signature.getNumInputs() ||
        !isa<ShapedType>(signature.getInput(index)) || !result ||
        *result >= signature.getNumResults() || !taken.insert(*result).second)
      return emitError(function.getLoc())
             << "expected '" << kDonatedAttr << "' of argument " << index
             << " to be on a tensor, and to name a result that no other does";
  }
  return success();
}

FailureOr<FunctionType> mlir::sluice::readSignature(func::FuncOp function) {
  auto attribute = function->getAttrOfType<TypeAttr>(kSignatureAttr);
  auto signature =
      attribute ? dyn_cast<FunctionType>(attribute.getValue()) : nullptr;
  if (!signature)
    return emitError(function.getLoc())
           << "expected a function type in the attribute '" << kSignatureAttr
           << "', which --sluice-bufferize adds";
  if (failed(checkSignature(function, signature)) ||
      failed(checkDonations(function, signature)))
    return failure();
  FunctionType expected = function->hasAttr(kShapesAttr)
                              ? getPlannedType(signature)
                              : getBufferizedType(signature);
  if (function.getFunctionType() != expected)
    return emitError(function.getLoc())
           << "'" << kSignatureAttr << "' implies the type " << expected
           << ", but the function has " << function.getFunctionType();
  return signature;
}
