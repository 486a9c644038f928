//===- SluiceBase.td - The sluice dialect, its types and attributes -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_SLUICEBASE_TD
#define SLUICE_DIALECT_SLUICE_SLUICEBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Sluice_Dialect : Dialect {
  let name = "sluice";
  let cppNamespace = "::mlir::sluice";
  let summary = "The operations that bound the speed of model serving";
  let description = [{
    Ops have value semantics on tensors. Bufferization turns each into the same
    op on contiguous memrefs, which writes the buffers of its `into` clause.

    The meaning of an op is what `--sluice-decompose` turns it into.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::shard::ShardDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let hasConstantMaterializer = 1;
  let useDefaultTypePrinterParser = 1;
}

class Sluice_Op<string mnemonic, list<Trait> traits = []>
    : Op<Sluice_Dialect, mnemonic, traits # [
        DeclareOpInterfaceMethods<ConditionallySpeculatable>,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasCanonicalizer = 1;
  let hasVerifier = 1;
}

class Sluice_ArrayOf<list<Type> elements>
    : AnyTypeOf<[RankedTensorOf<elements>, MemRefOf<elements>]>;

defvar Sluice_Fp8Types = [F8E4M3FN, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ];
defvar Sluice_NarrowTypes = Sluice_Fp8Types # [I8];
defvar Sluice_WideTypes = [BF16, F16, F32];
defvar Sluice_ScaleTypes = [F32, F8E8M0FNU];
defvar Sluice_IndexTypes = [I32, I64];

// Lets users write `1.0e-4`, `1.0e-4 : f32` or `1` alike.
def Sluice_NumberAttr
    : Attr<CPred<"::llvm::isa<::mlir::FloatAttr, ::mlir::IntegerAttr>($_self)">,
           "a float or an integer"> {
  let returnType = "::llvm::APFloat";
  let convertFromStorage = "::mlir::sluice::roundToF32($_self)";
}

// Lets users write `16`, `16 : i32` or `16 : index` alike.
def Sluice_CountAttr
    : Attr<And<[Or<[I32Attr.predicate, I64Attr.predicate, IndexAttr.predicate]>,
                IntPositive.predicate]>, "a positive i32, i64 or index"> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

#endif // SLUICE_DIALECT_SLUICE_SLUICEBASE_TD
