//===- CollectiveOps.td - Collectives that start and are waited for -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_COLLECTIVEOPS_TD
#define SLUICE_DIALECT_SLUICE_COLLECTIVEOPS_TD

include "mlir/Dialect/Shard/IR/ShardBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "sluice/Dialect/Sluice/SluiceBase.td"
include "sluice/Dialect/Sluice/SluiceInterfaces.td"

def Sluice_FutureType : TypeDef<Sluice_Dialect, "Future"> {
  let mnemonic = "future";
  let summary = "The results of a collective that is under way";
  let description = [{
    Lists the tensors that its `sluice.wait` gives, which after bufferization
    are none. That wait is the future's only use, and is in the same block.

    ```mlir
    !sluice.future<tensor<32x3840xbf16>>
    ```
  }];
  let parameters = (ins OptionalArrayRefParameter<"::mlir::Type">:$tensors);
  let assemblyFormat = "`<` (`>`) : ($tensors^ `>`)?";
}

defvar Sluice_ReducedTypes = Sluice_WideTypes # [F64, I8, I16, I32, I64];
defvar Sluice_GatheredTypes =
    Sluice_ReducedTypes # Sluice_Fp8Types # [F8E8M0FNU, I1];

defvar Sluice_Reduction = DefaultValuedAttr<Shard_ReductionKindAttr,
                                            "::mlir::shard::ReductionKind::Sum">;

class Sluice_StartOp<string mnemonic, list<Type> elements, dag attributes,
                     string clauses>
    : Op<Sluice_Dialect, mnemonic, [
        AttrSizedOperandSegments, Sluice_StartOpInterface,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con(
    (ins Variadic<Sluice_ArrayOf<elements>>:$inputs,
         Variadic<AnyMemRef>:$buffers, FlatSymbolRefAttr:$grid,
         DefaultValuedAttr<Shard_GridAxesAttr, "{}">:$grid_axes),
    attributes);
  let results = (outs Sluice_FutureType:$future);
  let assemblyFormat = [{
    $inputs (`into` `(` $buffers^ `)`)? `on` $grid
    (`grid_axes` `=` $grid_axes^)? }] # clauses # [{
    attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDefinition = [{
    void $cppClass::getEffects(
        SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
      detail::getStartEffects(*this, effects);
    }
    LogicalResult $cppClass::verifySymbolUses(SymbolTableCollection &symbols) {
      return detail::verifyStartOnGrid(*this, symbols);
    }
  }];
}

def Sluice_AllGatherStartOp : Sluice_StartOp<"all_gather_start",
    Sluice_GatheredTypes, (ins IndexAttr:$gather_axis),
    "`gather_axis` `=` $gather_axis"> {
  let summary = "Starts to give each rank the shards of its whole group";
  let description = [{
    The result is the members' inputs, joined along `gather_axis` in their
    order, as in `shard.all_gather`.

    Ranks fill the static grid in row-major order. A rank's *group* is the ranks
    that differ from it only along `grid_axes`, of which the first runs slowest.
    All members must start the same collectives in the same order, on the same
    shapes. If they don't, they get an error.

    An op takes up to 8 inputs, of rank at most 8, which travel together. A
    result's size is static just where its input's is.

    Example:

    ```mlir
    %f = sluice.all_gather_start %x on @grid grid_axes = [0] gather_axis = 1
      : (tensor<32x960xbf16>) -> !sluice.future<tensor<32x3840xbf16>>
    ```
  }];
  let extraClassDeclaration = [{
    std::optional<int64_t> getDimension() { return getGatherAxisAttr().getInt(); }
    std::optional<shard::ReductionKind> getReductionKind() { return {}; }
  }];
}

def Sluice_AllReduceStartOp : Sluice_StartOp<"all_reduce_start",
    Sluice_ReducedTypes, (ins Sluice_Reduction:$reduction),
    "(`reduction` `=` $reduction^)?"> {
  let summary = "Starts to reduce a tensor over each group";
  let description = [{
    Each element of the result is the reduction of the members' elements, as in
    `shard.all_reduce`, and has the same bits on all of them. Groups and inputs
    are those of `all_gather_start`.

    | `reduction` | elements |
    |---|---|
    | `sum` (the default), `product`, `average` | Integers wrap around, and their average is rounded towards zero. |
    | `max`, `min` | Integers are signed. |
    | `bitwise_and`, `bitwise_or`, `bitwise_xor` | Integers only. |

    Example:

    ```mlir
    %f = sluice.all_reduce_start %x on @grid grid_axes = [0] reduction = max
      : (tensor<?x960xbf16>) -> !sluice.future<tensor<?x960xbf16>>
    ```
  }];
  let extraClassDeclaration = [{
    std::optional<int64_t> getDimension() { return {}; }
    std::optional<shard::ReductionKind> getReductionKind() { return getReduction(); }
  }];
}

def Sluice_ReduceScatterStartOp : Sluice_StartOp<"reduce_scatter_start",
    Sluice_ReducedTypes,
    (ins Sluice_Reduction:$reduction, IndexAttr:$scatter_axis),
    "(`reduction` `=` $reduction^)? `scatter_axis` `=` $scatter_axis"> {
  let summary = "Starts to reduce a tensor, and to give each rank a part";
  let description = [{
    Cuts what `all_reduce_start` would give into equal parts along
    `scatter_axis`, and gives each member its own, as in `shard.reduce_scatter`.

    Example:

    ```mlir
    %f = sluice.reduce_scatter_start %x on @grid grid_axes = [0] scatter_axis = 0
      : (tensor<32x960xbf16>) -> !sluice.future<tensor<8x960xbf16>>
    ```
  }];
  let extraClassDeclaration = [{
    std::optional<int64_t> getDimension() { return getScatterAxisAttr().getInt(); }
    std::optional<shard::ReductionKind> getReductionKind() { return getReduction(); }
  }];
}

def Sluice_WaitOp : Op<Sluice_Dialect, "wait", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Gives the results of a collective";
  let description = [{
    After it, no peer still reads this rank's inputs.

    Bufferization adds `holds`, which repeats the start's operands and so keeps
    their memory from other uses until here.

    Example:

    ```mlir
    %y = sluice.wait %f
      : (!sluice.future<tensor<32x3840xbf16>>) -> tensor<32x3840xbf16>
    ```
  }];
  let arguments = (ins Sluice_FutureType:$future,
                       Variadic<AnyTypeOf<[AnyRankedTensor, AnyMemRef]>>:$held);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let builders = [
    OpBuilder<(ins "Value":$future), [{
      build($_builder, $_state, cast<FutureType>(future.getType()).getTensors(),
            future, ValueRange());
    }]>
  ];
  let assemblyFormat = [{
    $future (`holds` `(` $held^ `)`)? attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    StartOpInterface getStart();
  }];
}

#endif // SLUICE_DIALECT_SLUICE_COLLECTIVEOPS_TD
