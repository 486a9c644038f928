//===- SluiceOps.td - The sluice dialect's ops ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_SLUICEOPS_TD
#define SLUICE_DIALECT_SLUICE_SLUICEOPS_TD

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
  }];
}

class Sluice_Op<string mnemonic, list<Trait> traits = []>
    : Op<Sluice_Dialect, mnemonic,
         traits # [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let hasVerifier = 1;
}

class Sluice_ArrayOf<list<Type> elements>
    : AnyTypeOf<[RankedTensorOf<elements>, MemRefOf<elements>]>;

defvar Sluice_NarrowTypes = [F8E4M3FN, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ, I8];
defvar Sluice_WideTypes = [BF16, F16, F32];
defvar Sluice_ScaleTypes = [F32, F8E8M0FNU];

def Sluice_QuantizeOp : Sluice_Op<"quantize"> {
  let summary = "Quantises a tensor with one scale per block";
  let arguments = (ins
    Sluice_ArrayOf<Sluice_WideTypes>:$input,
    Variadic<AnyMemRef>:$buffers,
    DenseI64ArrayAttr:$block,
    OptionalAttr<F32Attr>:$min_amax);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $input `block` $block (`into` `(` $buffers^ `)`)? attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    /// The quantised values: a result, or the buffer that receives them.
    Value getValues() { return getOutput(0); }
    /// The scales: a result, or the buffer that receives them.
    Value getScales() { return getOutput(1); }

  private:
    Value getOutput(unsigned index) {
      return getBuffers().empty() ? Value(getResults()[index])
                                  : getBuffers()[index];
    }

  public:
  }];
}

def Sluice_ScaledMatmulOp
    : Sluice_Op<"scaled_matmul", [AttrSizedOperandSegments]> {
  let summary = "Multiplies two matrices that have one scale per block";
  let arguments = (ins
    Sluice_ArrayOf<Sluice_NarrowTypes # Sluice_WideTypes>:$lhs,
    Optional<Sluice_ArrayOf<Sluice_ScaleTypes>>:$lhs_scale,
    Sluice_ArrayOf<Sluice_NarrowTypes # Sluice_WideTypes>:$rhs,
    Optional<Sluice_ArrayOf<Sluice_ScaleTypes>>:$rhs_scale,
    Optional<MemRefOf<Sluice_WideTypes>>:$buffer,
    OptionalAttr<DenseI64ArrayAttr>:$lhs_block,
    OptionalAttr<DenseI64ArrayAttr>:$rhs_block,
    OptionalAttr<DenseI64ArrayAttr>:$tile);
  let results = (outs Optional<RankedTensorOf<Sluice_WideTypes>>:$result);
  let assemblyFormat = [{
    $lhs (`scale` `(` $lhs_scale^ `)` `block` $lhs_block)? `,`
    $rhs (`scale` `(` $rhs_scale^ `)` `block` $rhs_block)?
    (`into` `(` $buffer^ `)`)? attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    /// The product: the result, or the buffer that receives it.
    Value getOutput() {
      return getBuffer() ? Value(getBuffer()) : Value(getResult());
    }
  }];
}

#endif // SLUICE_DIALECT_SLUICE_SLUICEOPS_TD
