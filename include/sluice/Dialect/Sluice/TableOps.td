//===- TableOps.td - Embedding tables larger than memory ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_TABLEOPS_TD
#define SLUICE_DIALECT_SLUICE_TABLEOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "sluice/Dialect/Sluice/SluiceBase.td"
include "sluice/Dialect/Sluice/SluiceInterfaces.td"

def Sluice_BatchType : TypeDef<Sluice_Dialect, "Batch"> {
  let mnemonic = "batch";
  let summary = "A list of indices whose rows are on their way into memory";
}

def Sluice_TableOp : Op<Sluice_Dialect, "table", [
    Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A matrix on disk, behind a cache";
  let description = [{
    The rows are `f32`, `f16` or `bf16`, and are zero until they are written.
    They outlast a call, in the folder that the host opens for the table.
    `cache_rows` changes no result.

    Example:

    ```mlir
    sluice.table @items : tensor<100000000x64xf32> {cache_rows = 65536}
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyRankedTensor>:$type,
                       Sluice_CountAttr:$cache_rows);
  let assemblyFormat = "$sym_name `:` $type attr-dict";
  let hasVerifier = 1;
}

defvar Sluice_Indices = Sluice_ArrayOf<Sluice_IndexTypes>;
defvar Sluice_Reals = Sluice_ArrayOf<Sluice_WideTypes>;

class Sluice_ChoiceAttr<string first, string second>
    : DefaultValuedStrAttr<StringBasedAttr<CPred<
        "::llvm::isa<::mlir::StringAttr>($_self) && ::llvm::is_contained("
        "{\"" # first # "\", \"" # second # "\"}, "
        "::llvm::cast<::mlir::StringAttr>($_self).getValue())">,
        first # " or " # second>, first>;

class Sluice_TableAccessOp<string mnemonic, dag more, string clauses,
                           list<Trait> traits = []>
    : Op<Sluice_Dialect, mnemonic, traits # [
        AttrSizedOperandSegments, Sluice_TableAccessOpInterface,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con(
    (ins FlatSymbolRefAttr:$table, Optional<Sluice_Indices>:$indices,
         Optional<Sluice_BatchType>:$batch),
    more);
  let assemblyFormat = [{
    $table (`indices` `(` $indices^ `)`)? (`batch` `(` $batch^ `)`)?
    }] # clauses # [{
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Sluice_TableWriteOp : Sluice_TableAccessOp<"table_write",
    (ins Sluice_Reals:$rows), "`rows` `(` $rows `)`"> {
  let summary = "Sets rows of a table";
  let description = [{
    `table[indices[i]] = rows[i]`, rounded to the table's type. Of equal
    indices the last wins. Adagrad's sums stay as they are.

    In each op on a table, an index outside it is an error that names it, and
    neither that op nor a later one changes anything. In place of `indices`, an
    op may take the `batch` of a `sluice.prefetch`.

    Example:

    ```mlir
    sluice.table_write @items indices(%i) rows(%r)
      : (tensor<?xi64>, tensor<?x64xf32>) -> ()
    ```
  }];
}

def Sluice_EmbeddingBagOp : Sluice_TableAccessOp<"embedding_bag",
    (ins Sluice_Indices:$offsets, Optional<Sluice_Reals>:$weights,
         Optional<MemRefOf<Sluice_WideTypes>>:$buffer,
         Sluice_ChoiceAttr<"sum", "mean">:$mode),
    [{`offsets` `(` $offsets `)` (`weights` `(` $weights^ `)`)?
      (`into` `(` $buffer^ `)`)?}],
    [DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                               ["reifyResultShapes"]>]> {
  let summary = "Pools rows of a table";
  let description = [{
    ```
    result[b] = sum over p from offsets[b] to before offsets[b + 1] of
                  weights[p] * table[indices[p]]
    ```

    The sum is in `f32`, in that order. With `mode = "mean"` it is divided by
    the number of its terms. An empty bag gives zeros. Offsets are clamped to
    the list of indices. If they decrease, the values are undefined.

    Example:

    ```mlir
    %p = sluice.embedding_bag @items indices(%i) offsets(%o) {mode = "mean"}
      : (tensor<?xi64>, tensor<?xi64>) -> tensor<?x64xf32>
    ```
  }];
  let results = (outs Optional<RankedTensorOf<Sluice_WideTypes>>:$result);
  let extraClassDeclaration = [{
    /// A kernel's parameters must fit into 4 KiB.
    static constexpr size_t kMostInLaunch = 16;
  }];
}

def Sluice_EmbeddingUpdateOp : Sluice_TableAccessOp<"embedding_update",
    (ins Sluice_Indices:$offsets, Sluice_Reals:$grad,
         AnyTypeOf<[F32, 0DTensorOf<[F32]>, MemRefRankOf<[F32], [0]>]>:$rate,
         Optional<Sluice_Reals>:$weights,
         Sluice_ChoiceAttr<"sum", "mean">:$mode,
         Sluice_ChoiceAttr<"sgd", "rowwise_adagrad">:$optimizer,
         OptionalAttr<Sluice_NumberAttr>:$eps),
    [{`offsets` `(` $offsets `)` `grad` `(` $grad `)` `rate` `(` $rate `)`
      (`weights` `(` $weights^ `)`)?}]> {
  let summary = "Takes one step of an optimiser on the rows that were pooled";
  let description = [{
    `grad` is the gradient of `embedding_bag`'s result. Each row's gradients
    are first summed into `g`, in `f32` and in the order of the indices.

    | `optimizer` | step |
    |---|---|
    | `sgd` (the default) | `w -= rate * g` |
    | `rowwise_adagrad` | `h += mean(g * g); w -= rate * g / (sqrt(h) + eps)` |

    `h` is an `f32` that is stored beside the row. `eps` is above 0, and 1e-8
    by default. `rate` is an `f32`, or a tensor of one. Indices in no bag have
    no gradient. If the offsets decrease, the rows' new values are undefined.

    Example:

    ```mlir
    sluice.embedding_update @items indices(%i) offsets(%o) grad(%g) rate(%lr)
      : (tensor<?xi64>, tensor<?xi64>, tensor<?x64xf32>, f32) -> ()
    ```
  }];
}

def Sluice_PrefetchOp : Op<Sluice_Dialect, "prefetch", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Starts to bring rows of a table into memory";
  let description = [{
    `--sluice-pipeline-prefetch` inserts it. The rows stay in memory until the
    batch is released or the call ends. An op that takes the batch sees them as
    they are then, with all changes since the prefetch. That op also reports an
    index outside the table.
  }];
  let arguments = (ins FlatSymbolRefAttr:$table, Sluice_Indices:$indices);
  let results = (outs Sluice_BatchType:$batch);
  let assemblyFormat = [{
    $table `indices` `(` $indices `)` attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Sluice_ReleaseBatchOp : Op<Sluice_Dialect, "release_batch", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Lets the rows of a batch leave memory";
  let description = [{
    To use the batch after this is an error at run time.
  }];
  let arguments = (ins Sluice_BatchType:$batch);
  let assemblyFormat = "$batch attr-dict";
}

#endif // SLUICE_DIALECT_SLUICE_TABLEOPS_TD
