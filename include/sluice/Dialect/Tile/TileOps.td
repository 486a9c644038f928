//===- TileOps.td - The sluice_tile dialect's ops -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_TILE_TILEOPS_TD
#define SLUICE_DIALECT_TILE_TILEOPS_TD

include "sluice/Dialect/Tile/KernelOps.td"
include "sluice/Dialect/Tile/RingOps.td"
include "sluice/Dialect/Tile/TileOpBase.td"

//===----------------------------------------------------------------------===//
// Copies and products
//===----------------------------------------------------------------------===//

def Tile_CopyOp : Tile_CopyLikeOp<"copy"> {
  let summary = "Starts copying a tile to shared memory";
  let description = [{
    The source is one of the kernel's inputs, or a choice among them by
    `arith.select` and `memref.cast`. The result's only use is a `wait` in the
    same block.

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
    chips, the L2 cache then evicts it first.

    `multicast` promises that workgroups 2*i* and 2*i* + 1 copy the same blocks
    here, in the same order. In Hopper's schedule each such pair is then a
    cluster, which loads the block once, and a launch fails if it has an odd
    number of workgroups. A broken promise gives wrong tiles, or hangs. The
    portable schedule ignores it.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$source,
                       Tile_Indices:$indices, Tile_WholeDims:$whole_dims,
                       UnitAttr:$nontemporal, UnitAttr:$multicast);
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

def Tile_PreloadOp : Tile_Op<"preload", [Tile_ChangesShared]> {
  let summary = "Hints that the L2 cache should fetch something";
  let description = [{
    Changes no result, even if another kernel is writing the source. With a
    position and a `box`, it fetches the block that a `copy` of that shape would
    read. Without, the launch's lanes fetch 128 bytes each of the whole source.
    On AMD's chips it does nothing.

    ```mlir
    sluice_tile.preload %weights[%n, %k] box [64, 128] : memref<256x512xi8>
    sluice_tile.preload %scales : memref<2x4xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$source, Variadic<Index>:$indices,
      OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [
          DenseArrayCount<2>, DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>>:$box);
  let assemblyFormat = [{
    $source (`` `[` $indices^ `]`)? (`box` $box^)? attr-dict `:` type($source)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The type of the block. Null without a box.
    VectorType getTile();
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

def Tile_WaitTilesOp : Tile_Op<"wait", [InferTypeOpAdaptor, Tile_ChangesShared]> {
  let summary = "Waits for tiles to arrive in shared memory";
  let description = [{
    Takes pending copies, or all the queues of one ring in order. From a ring it
    gives the oldest slot's tiles, which stay valid until their `release`. Only
    `mma`, `read` and `store` use the tiles.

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
    static constexpr int64_t kAlignment = 16, kMaxRows = 256;
  }];
}

#endif // SLUICE_DIALECT_TILE_TILEOPS_TD
