//===- Signature.h - What callers see of a compiled function --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_BUFFERIZE_SIGNATURE_H
#define SLUICE_PASSES_BUFFERIZE_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "sluice/Runtime/Abi.h"

namespace mlir::sluice {

/// On a function: its type as the user wrote it.
inline constexpr StringLiteral kSignatureAttr = "sluice.signature";
/// On a function whose buffers are planned: its shapes function.
inline constexpr StringLiteral kShapesAttr = "sluice.shapes";
/// On a function that needs a communicator: how many ranks run it together.
inline constexpr StringLiteral kRanksAttr = "sluice.ranks";
/// On an argument: its name.
inline constexpr StringLiteral kNameAttr = "sluice.name";
/// On an argument that is updated in place: the index of the result that it
/// becomes.
inline constexpr StringLiteral kDonatedAttr = "sluice.donated_to";

struct AbiType {
  SluiceType code;
  /// The name of `code` in Abi.h.
  StringRef name;
};

/// How the ABI spells a scalar, or the elements of a tensor. The code is 0 if
/// it cannot.
AbiType getAbiType(Type type);

/// The shape of a parameter, which for a scalar is empty.
ArrayRef<int64_t> getParameterShape(Type type);

/// The number of dynamic sizes of all of `types`.
int64_t countDynamicSizes(TypeRange types);

/// The contiguous buffer that holds a tensor, memref or scalar of `type`.
MemRefType getContiguousType(Type type);

/// The `sluice.name` of an argument, else `arg<i>`.
std::string getArgumentName(func::FuncOp function, unsigned index);

/// The result that an argument is donated to, if any.
std::optional<unsigned> getDonatedResult(func::FuncOp function, unsigned index);

/// Whether callers of the library are to see `function`.
inline bool isExported(func::FuncOp function) {
  return function.isPublic() && !function.isExternal();
}

/// Whether the ABI can pass a value of `type`.
bool isParameterType(Type type);

/// Emits an error unless the ABI can pass all the parameters of `signature`.
LogicalResult checkSignature(func::FuncOp function, FunctionType signature);

/// The type that `-sluice-bufferize` gives a function of this signature.
FunctionType getBufferizedType(FunctionType signature);

/// The type that `-sluice-plan-buffers` gives a function of this signature.
FunctionType getPlannedType(FunctionType signature);

/// The type of the shapes function of a function of this signature.
FunctionType getShapesType(FunctionType signature);

/// Reads `sluice.signature`, and emits an error unless `function` has the type
/// that it implies at the function's stage, and donates only what it can.
FailureOr<FunctionType> readSignature(func::FuncOp function);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_BUFFERIZE_SIGNATURE_H
