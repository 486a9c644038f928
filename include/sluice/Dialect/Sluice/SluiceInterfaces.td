//===- SluiceInterfaces.td - The sluice dialect's interfaces --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_SLUICEINTERFACES_TD
#define SLUICE_DIALECT_SLUICE_SLUICEINTERFACES_TD

include "mlir/IR/Interfaces.td"

def Sluice_StartOpInterface : OpInterface<"StartOpInterface"> {
  let cppNamespace = "::mlir::sluice";
  let description = "The start of a collective.";
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getInputsMutable">,
    InterfaceMethod<"", "::mlir::OperandRange", "getBuffers">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getBuffersMutable">,
    InterfaceMethod<"", "::mlir::FlatSymbolRefAttr", "getGridAttr">,
    InterfaceMethod<"", "::llvm::ArrayRef<int16_t>", "getGridAxes">,
    InterfaceMethod<"The dimension that is gathered or scattered.",
                    "std::optional<int64_t>", "getDimension">,
    InterfaceMethod<"Nothing for a gather.",
                    "std::optional<::mlir::shard::ReductionKind>",
                    "getReductionKind">,
  ];
  let extraClassDeclaration = [{
    static constexpr size_t kMostInputs = 8;
    static constexpr int64_t kMostRank = 8;

    bool gathers() { return !getReductionKind(); }
    bool scatters() { return getReductionKind() && getDimension(); }

    shard::GridOp getGridOp();
    int64_t getGroupSize();
    WaitOp getWait();

    /// The type of what it makes of an input, in a group of `members`.
    ShapedType getResultType(Type input, int64_t members);

    /// A copy of this op on other tensors.
    StartOpInterface cloneOn(OpBuilder &b, ValueRange tensors);
  }];
  let verify = [{ return ::mlir::sluice::detail::verifyStart($_op); }];
}

def Sluice_TableAccessOpInterface : OpInterface<"TableAccessOpInterface"> {
  let cppNamespace = "::mlir::sluice";
  let description = "An op that reads or changes rows of a table.";
  let methods = [
    InterfaceMethod<"", "::mlir::FlatSymbolRefAttr", "getTableAttr">,
    InterfaceMethod<"Null if it has a batch.", "::mlir::Value", "getIndices">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getIndicesMutable">,
    InterfaceMethod<"", "::mlir::Value", "getBatch">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getBatchMutable">,
  ];
}

#endif // SLUICE_DIALECT_SLUICE_SLUICEINTERFACES_TD
