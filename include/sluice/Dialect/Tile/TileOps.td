//===- TileOps.td - The sluice_tile dialect's ops -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEOPS_TD
#define SLUICE_DIALECT_TILE_TILEOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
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
defvar Tile_WarpCount = ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<32>]>;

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

    With `portable` after its name, the kernel takes the portable schedule even
    on Hopper.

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
    a result.

    ```mlir
    %y = sluice_tile.launch @double workgroups(%n) ins(%x : tensor<?x64xf32>)
        outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$workgroups,
                       Variadic<AnyType>:$inputs,
                       Variadic<AnyTypeOf<[AnyRankedTensor, AnyMemRef]>>:$outputs);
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

def Tile_CopyOp : Tile_Op<"copy", [Tile_ChangesShared]> {
  let summary = "Starts copying a tile to shared memory";
  let description = [{
    The tile is `tile[i, j] = source[row + i, column + j]`, and zero outside the
    source, which is one of the kernel's inputs. The result's only use is a
    `wait` in the same block. In Hopper's schedule, a launch fails if the source
    is empty.

    ```mlir
    %p = sluice_tile.copy %a[%m, %k]
        : memref<?x512xbf16> -> !sluice_tile.pending<128x64xbf16>
    ```
  }];
  let arguments = (ins Arg<Tile_Matrix, "", [MemRead]>:$source, Index:$row,
                       Index:$column);
  let results = (outs Tile_PendingType:$pending);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` attr-dict
    `:` type($source) `->` qualified(type($pending))
  }];
  let hasVerifier = 1;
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

def Tile_MmaOp : Tile_Op<"mma", [InferTypeOpAdaptor, Tile_ReadsShared,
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
  }];
  let arguments = (ins Tile_SharedType:$lhs, Tile_SharedType:$rhs,
                       Optional<Tile_Registers>:$accumulator);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs (`,` $accumulator^)? attr-dict
    `:` qualified(type($lhs)) `,` qualified(type($rhs)) `->` type($result)
  }];
  let hasVerifier = 1;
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

def Tile_FillOp : Tile_Op<"fill", [Tile_ChangesShared]> {
  let summary = "Starts copying a tile into a queue";
  let description = [{
    Appends the tile that `copy` would give.

    ```mlir
    sluice_tile.fill %q from %a[%m, %k]
        : !sluice_tile.queue<128x64xbf16>, memref<?x512xbf16>
    ```
  }];
  let arguments = (ins Tile_QueueType:$queue,
                       Arg<Tile_Matrix, "", [MemRead]>:$source, Index:$row,
                       Index:$column);
  let assemblyFormat = [{
    $queue `from` $source `[` $row `,` $column `]` attr-dict
    `:` qualified(type($queue)) `,` type($source)
  }];
  let hasVerifier = 1;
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
