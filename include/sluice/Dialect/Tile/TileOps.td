//===- TileOps.td - The sluice_tile dialect's ops -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEOPS_TD
#define SLUICE_DIALECT_TILE_TILEOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/Dialect/Vector/IR/VectorAttributes.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "sluice/Dialect/Tile/TileBase.td"

def Tile_SharedTiles : Resource<"::mlir::sluice::tile::SharedTiles">;
defvar Tile_ReadsShared = MemoryEffects<[MemRead<Tile_SharedTiles>]>;
defvar Tile_ChangesShared =
    MemoryEffects<[MemRead<Tile_SharedTiles>, MemWrite<Tile_SharedTiles>]>;

defvar Tile_Matrix = MemRefRankOf<[AnyType], [2]>;
defvar Tile_Registers = FixedVectorOfRank<[2]>;
defvar Tile_List = FixedVectorOfRankAndType<[1], [I32, I64, Index]>;
defvar Tile_Indices = Variadic<AnyTypeOf<[Index, Tile_List]>>;
defvar Tile_WholeDims = DefaultValuedAttr<DenseI64ArrayAttr, "{}">;
defvar Tile_WarpCount = ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<32>]>;

// What `copy` and `fill` have in common.
class Tile_CopyLikeOp<string mnemonic> : Tile_Op<mnemonic, [Tile_ChangesShared]> {
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    RowAccess getAccess() { return {getSource(), getIndices(), getWholeDims()}; }
    /// Whether it gathers rows, rather than copying a block.
    bool gathers() {
      return !getWholeDims().empty() ||
             !llvm::all_of(getIndices().getTypes(), llvm::IsaPred<IndexType>);
    }
    /// A block's first row and column.
    Value getRow() { return getIndices()[0]; }
    Value getColumn() { return getIndices()[1]; }
  }];
}

class Tile_Holds<string handle, string type, string value>
    : TypesMatchWith<value # " is a tile of " # handle, handle, value,
                     "::llvm::cast<" # type # ">($_self).getTile()">;

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def Tile_KernelOp : Tile_Op<"kernel", [
    HasParent<"::mlir::ModuleOp">, IsolatedFromAbove, NoTerminator, SingleBlock,
    Symbol]> {
  let summary = "What one workgroup does";
  let description = [{
    The `warps` warps of a workgroup run the body together. `gpu.block_id x`
    gives the workgroup's number.

    The kernel writes only its `outs`, which overlap no other argument. Lanes do
    not wait for each other there, so it is undefined to write an element twice,
    or to read one that the kernel writes. The exception is a tile that is read
    and later written at the same position, in a layout without copies.

    A tile in registers takes the first of `layouts` that can be cropped to its
    shape, so a 128x64 layout also serves 128x32, 128x1 and 1x64.

    A one-dimensional vector is a list, and needs no layout: each warp holds all
    of it.

    With `portable` after its name, the kernel takes the portable schedule even
    on Hopper. So does one that gathers, but its products may still be `wgmma`.

    ```mlir
    sluice_tile.kernel @double ins(%x: memref<?x64xf32>)
        outs(%y: memref<?x64xf32>) warps(8) layouts [#tile] {
      %id = gpu.block_id x
      ...
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$num_outputs,
                       Tile_WarpCount:$warps, Tile_LayoutsAttr:$layouts,
                       UnitAttr:$portable);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Block::BlockArgListType getInputs() {
      return getBody()->getArguments().drop_back(getNumOutputs());
    }
    Block::BlockArgListType getOutputs() {
      return getBody()->getArguments().take_back(getNumOutputs());
    }
  }];
}

def Tile_LaunchOp : Tile_Op<"launch", [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel";
  let description = [{
    Runs `workgroups` workgroups of a kernel, in any order. Tensors stand for
    the kernel's memrefs until bufferization; each tensor among the `outs` gives
    a result. With `updates_caches`, the `outs` count as those of a
    `sluice.cache_update`: one that is returned is donated, and a copy of one is
    a warning.

    ```mlir
    %y = sluice_tile.launch @double workgroups(%n) ins(%x : tensor<?x64xf32>)
        outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$workgroups,
                       Variadic<AnyType>:$inputs,
                       Variadic<AnyTypeOf<[AnyRankedTensor, AnyMemRef]>>:$outputs,
                       UnitAttr:$updates_caches);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `workgroups` `(` $workgroups `)`
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
    OperandRange getKernelOperands() { return getOperands().drop_front(); }
  }];
}

def Tile_RoleOp : Tile_Op<"role", [
    HasParent<"KernelOp">, NoRegionArguments, NoTerminator,
    // Even an empty role holds warps, so it must not count as dead.
    RecursiveMemoryEffects, Tile_ChangesShared, SingleBlock]> {
  let summary = "What some of a workgroup's warps do";
  let description = [{
    A kernel's roles run side by side and talk through rings. They end the
    kernel's body, and take its warps in order. The first role computes, and
    gets the registers that the others spare. Each states its own layouts.

    ```mlir
    sluice_tile.role "compute" warps(8) layouts [#tile] { ... }
    sluice_tile.role "load" warps(1) layouts [] { ... }
    ```
  }];
  let arguments = (ins StrAttr:$label, Tile_WarpCount:$warps,
                       Tile_LayoutsAttr:$layouts);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $label `warps` `(` $warps `)` `layouts` $layouts attr-dict-with-keyword
    $region
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Copies and products
//===----------------------------------------------------------------------===//

def Tile_CopyOp : Tile_CopyLikeOp<"copy"> {
  let summary = "Starts copying a tile to shared memory";
  let description = [{
    The source is one of the kernel's inputs. The result's only use is a `wait`
    in the same block.

    Two scalar indices copy a **block** of a matrix:
    `tile[i, j] = source[row + i, column + j]`, and zero outside the source. In
    Hopper's schedule, a launch fails if the source is empty.

    ```mlir
    %p = sluice_tile.copy %a[%m, %k]
        : memref<?x512xbf16> -> !sluice_tile.pending<128x64xbf16>
    ```

    Other indices **gather** rows. Each dimension of the source has a list, with
    one index for each of the tile's rows, a scalar for all of them, or `:`. The
    tile's columns run through the `:` dimensions, which are static, in
    row-major order. Columns beyond them are zero, and so is a row with a
    negative or out-of-range index.

    ```mlir
    %p = sluice_tile.copy
        %cache[%pages : vector<32xi32>, %slots : vector<32xi32>, %head, :]
        : memref<?x16x8x128xbf16> -> !sluice_tile.pending<32x128xbf16>
    ```

    `nontemporal` hints that nothing will read the data again soon. On NVIDIA's
    chips, the portable schedule then has the L2 cache evict it first.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$source,
                       Tile_Indices:$indices, Tile_WholeDims:$whole_dims,
                       UnitAttr:$nontemporal);
  let results = (outs Tile_PendingType:$pending);
  let builders = [
    OpBuilder<(ins "PendingType":$type, "Value":$matrix, "Value":$row,
                   "Value":$column), [{
      build($_builder, $_state, type, matrix, ValueRange{row, column});
    }]>,
    OpBuilder<(ins "PendingType":$type, "const RowAccess &":$rows,
                   CArg<"bool", "false">:$nontemporal), [{
      build($_builder, $_state, type, rows.memory, rows.getOperands(),
            rows.getWholeDims(), nontemporal);
    }]>
  ];
  let assemblyFormat = [{
    $source `` custom<Indices>($indices, type($indices), $whole_dims) attr-dict
    `:` type($source) `->` qualified(type($pending))
  }];
}

def Tile_ScatterOp : Tile_Op<"scatter", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile's rows to where lists say";
  let description = [{
    The indices are those of a gathering `copy`. The tile's columns run through
    the `:` dimensions from `first_column` on, or from zero. What lies beyond
    them is not written, and neither is a row with a negative or out-of-range
    index.

    ```mlir
    sluice_tile.scatter %rows into %out[%tokens : vector<16xi32>, %head, :]
        from %c64 : vector<16x64xbf16>, memref<?x32x128xbf16>
    ```
  }];
  let arguments = (ins Tile_Registers:$value,
                       Arg<AnyMemRef, "", [MemWrite]>:$destination,
                       Tile_Indices:$indices, Optional<Index>:$first_column,
                       Tile_WholeDims:$whole_dims);
  let builders = [
    OpBuilder<(ins "Value":$value, "const RowAccess &":$rows,
                   CArg<"Value", "{}">:$firstColumn), [{
      build($_builder, $_state, value, rows.memory, rows.getOperands(),
            firstColumn, rows.getWholeDims());
    }]>
  ];
  let assemblyFormat = [{
    $value `into` $destination ``
    custom<Indices>($indices, type($indices), $whole_dims)
    (`from` $first_column^)? attr-dict `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    RowAccess getAccess() {
      return {getDestination(), getIndices(), getWholeDims()};
    }
  }];
}

def Tile_WaitOp : Tile_Op<"wait", [InferTypeOpAdaptor, Tile_ChangesShared]> {
  let summary = "Waits for tiles to arrive in shared memory";
  let description = [{
    Takes pending copies, or all the queues of one ring in order. From a ring it
    gives the oldest slot's tiles, which stay valid until their `release`. Only
    `mma` and `read` use the tiles.

    ```mlir
    %tile = sluice_tile.wait %p : !sluice_tile.pending<128x64xbf16>
    ```
  }];
  let arguments =
      (ins Variadic<AnyTypeOf<[Tile_PendingType, Tile_QueueType]>>:$sources);
  let results = (outs Variadic<Tile_SharedType>:$tiles);
  let assemblyFormat = "$sources attr-dict `:` type($sources)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The ring waited on; null when waiting for copies.
    RingOp getRing();
    /// The op that gives the slot back; null when waiting for copies.
    ReleaseOp getRelease();
  }];
}

def Tile_ReadOp : Tile_Op<"read", [
    Tile_Holds<"shared", "SharedType", "result">, Tile_ReadsShared]> {
  let summary = "Reads a tile from shared memory into registers";
  let description = [{
    ```mlir
    %v = sluice_tile.read %tile : !sluice_tile.shared<128x64xbf16>
    ```
  }];
  let arguments = (ins Tile_SharedType:$shared);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = "$shared attr-dict `:` qualified(type($shared))";
}

def Tile_MmaOp : Tile_Op<"mma", [
    AttrSizedOperandSegments, InferTypeOpAdaptor, Tile_ReadsShared,
    OptionalTypesMatchWith<"the accumulator has the result's type", "result",
                           "accumulator", "$_self">]> {
  let summary = "Multiplies two tiles on the matrix units";
  let description = [{
    `result[m, n] = accumulator[m, n] + sum_k lhs[m, k] * rhs[n, k]`, in `f32`.
    Without an accumulator, the sum starts at zero. Hopper adds FP8 products
    with fewer bits than `f32` has, so add long FP8 sums with `arith`.

    ```mlir
    %c = sluice_tile.mma %a, %b
        : !sluice_tile.shared<128x64xbf16>, !sluice_tile.shared<256x64xbf16>
        -> vector<128x256xf32>
    ```

    The portable schedule has more forms. `lhs` may be in registers, and `rhs`
    takes these clauses:

    | clause | meaning |
    |---|---|
    | `depth_major x` | Element `[n, k]` stands at `[k / x, n * x + k % x]`. With an `x` of 1, the tile is transposed. |
    | `scale(%s : type) block b` | Its 8-bit element `[n, k]` is multiplied by `s[n, k / b]`, or by `s[k, n / b]` if it is depth-major. The product is rounded to `f16` beside an `lhs` of that type, and else to `bf16`. |
    | `depths(%first, %end)` | It counts as zero unless `first <= k < end`, even if it holds NaN. Both are signed. |

    ```mlir
    %o = sluice_tile.mma %p, %v, %sum depth_major 1
        : vector<16x32xbf16>, !sluice_tile.shared<32x128xbf16>
        -> vector<16x128xf32>
    ```
  }];
  let arguments = (ins
    AnyTypeOf<[Tile_SharedType, Tile_Registers]>:$lhs, Tile_SharedType:$rhs,
    Optional<Tile_Registers>:$accumulator, Optional<Tile_SharedType>:$scale,
    Variadic<I32>:$depths,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive, IntPowerOf2]>>:$depth_major,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<65536>]>>:$block);
  let results = (outs Tile_Registers:$result);
  let builders = [
    OpBuilder<(ins "Value":$lhs, "Value":$rhs, "Value":$accumulator), [{
      build($_builder, $_state, lhs, rhs, accumulator, Value(), ValueRange(),
            IntegerAttr(), IntegerAttr());
    }]>
  ];
  let assemblyFormat = [{
    $lhs `,` $rhs (`,` $accumulator^)? (`depth_major` $depth_major^)?
    (`scale` `(` $scale^ `:` qualified(type($scale)) `)` `block` $block)?
    (`depths` `(` $depths^ `)`)? attr-dict
    `:` type($lhs) `,` qualified(type($rhs)) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    VectorType getLhsTile();
    VectorType getRhsTile() { return getRhs().getType().getTile(); }
    int64_t getDepth() { return getLhsTile().getDimSize(1); }
    /// The type of the right operand's elements, once they are scaled.
    Type getRhsElements();
    /// Whether it multiplies two tiles in shared memory as they stand.
    bool isPlain() {
      return isa<SharedType>(getLhs().getType()) && !getScale() &&
             getDepths().empty() && !getDepthMajor();
    }
  }];
}

//===----------------------------------------------------------------------===//
// Work across lanes
//===----------------------------------------------------------------------===//

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Combines the elements of each row or column of a tile";
  let description = [{
    The result has one column, or one row. Each row or column that is combined
    must lie within one warp. The order is unspecified.

    ```mlir
    %max = sluice_tile.reduce <maxnumf> %scores
        : vector<128x64xf32> -> vector<128x1xf32>
    ```
  }];
  let arguments = (ins Vector_CombiningKindAttr:$kind, Tile_Registers:$source);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat =
      "$kind $source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The dimension that is combined.
    unsigned getDim() { return getType().getDimSize(1) == 1 &&
        getType().getDimSize(0) == getSource().getType().getDimSize(0); }
  }];
}

def Tile_PrefixSumOp : Tile_Op<"prefix_sum", [Pure, SameOperandsAndResultType]> {
  let summary = "Sums a list up to each of its elements";
  let description = [{
    `result[i] = source[0] + ... + source[i]`. The list's length is a multiple
    of the lanes in a warp.

    ```mlir
    %ends = sluice_tile.prefix_sum %sizes : vector<64xi32>
    ```
  }];
  let arguments = (ins Tile_List:$source);
  let results = (outs Tile_List:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

//===----------------------------------------------------------------------===//
// Rings
//===----------------------------------------------------------------------===//

def Tile_RingOp : Tile_Op<"ring", [HasParent<"KernelOp">]> {
  let summary = "Queues of tiles that are emptied in step";
  let description = [{
    A slot holds one tile of each queue. `fill` and `put` append to a queue, and
    block until it has a free slot. `wait` blocks until all the tiles of the
    oldest slot have arrived, and `release` frees that slot.

    One role waits on a ring. One role appends to each queue, with one kind of
    op. A workgroup must wait for exactly the slots that it fills. Without
    roles nothing else can free a slot, so it is undefined to append to a full
    queue.

    ```mlir
    %a, %s = sluice_tile.ring slots(4)
        : !sluice_tile.queue<128x64xbf16>, !sluice_tile.queue<128x1xf32>
    ```
  }];
  let arguments =
      (ins ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>:$slots);
  let results = (outs Res<Variadic<Tile_QueueType>, "",
                          [MemAlloc<Tile_SharedTiles>]>:$queues);
  let assemblyFormat = "`slots` `(` $slots `)` attr-dict `:` type($queues)";
  let hasVerifier = 1;
}

def Tile_FillOp : Tile_CopyLikeOp<"fill"> {
  let summary = "Starts copying a tile into a queue";
  let description = [{
    Appends the tile that `copy` would give.

    ```mlir
    sluice_tile.fill %q from %a[%m, %k]
        : !sluice_tile.queue<128x64xbf16>, memref<?x512xbf16>
    ```
  }];
  let arguments = (ins Tile_QueueType:$queue,
                       Arg<AnyMemRef, "", [MemRead]>:$source,
                       Tile_Indices:$indices, Tile_WholeDims:$whole_dims,
                       UnitAttr:$nontemporal);
  let assemblyFormat = [{
    $queue `from` $source ``
    custom<Indices>($indices, type($indices), $whole_dims) attr-dict
    `:` qualified(type($queue)) `,` type($source)
  }];
}

def Tile_PutOp : Tile_Op<"put", [
    Tile_Holds<"queue", "QueueType", "value">, Tile_ChangesShared]> {
  let summary = "Appends a tile from registers to a queue";
  let description = [{
    ```mlir
    sluice_tile.put %scales into %q : !sluice_tile.queue<128x1xf32>
    ```
  }];
  let arguments = (ins Tile_Registers:$value, Tile_QueueType:$queue);
  let assemblyFormat =
      "$value `into` $queue attr-dict `:` qualified(type($queue))";
}

def Tile_ReleaseOp : Tile_Op<"release", [Tile_ChangesShared]> {
  let summary = "Frees the slot that a wait gave";
  let description = [{
    Takes all the results of a `wait` on a ring, in the wait's block and after
    their last other use.

    ```mlir
    sluice_tile.release %tile : !sluice_tile.shared<128x64xbf16>
    ```
  }];
  let arguments = (ins Variadic<Tile_SharedType>:$tiles);
  let assemblyFormat = "$tiles attr-dict `:` type($tiles)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// The host's side
//===----------------------------------------------------------------------===//

def Tile_ProcessorCountOp : Tile_Op<"processor_count", [Pure]> {
  let summary = "The number of multiprocessors of the device";
  let results = (outs Index:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_TensorMapOp : Tile_Op<"tensor_map", [Pure]> {
  let summary = "Describes a matrix to the tensor memory accelerator";
  let description = [{
    Gives a descriptor in host memory, which a kernel takes by value. Copies
    through it move `box` elements, swizzled over the box's row of 32, 64 or 128
    bytes.

    ```mlir
    %map = sluice_tile.tensor_map %a box [128, 64]
        : memref<?x512xbf16> -> !llvm.ptr
    ```
  }];
  let arguments = (ins Tile_Matrix:$matrix,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$box);
  let results = (outs LLVM_AnyPointer:$map);
  let assemblyFormat =
      "$matrix `box` $box attr-dict `:` type($matrix) `->` type($map)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Checks that the accelerator can move boxes of this shape in `matrix`.
    static LogicalResult verifyBox(MemRefType matrix, ArrayRef<int64_t> box,
                                   function_ref<InFlightDiagnostic()> emitError);
    /// Whether the rows of `matrix` are contiguous and aligned as it needs.
    static bool hasAlignedRows(MemRefType matrix);
    static constexpr int64_t kAlignment = 16;
  }];
}

#endif // SLUICE_DIALECT_TILE_TILEOPS_TD
