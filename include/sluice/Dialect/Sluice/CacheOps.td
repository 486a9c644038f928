//===- CacheOps.td - The ops that write and read paged KV caches ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_CACHEOPS_TD
#define SLUICE_DIALECT_SLUICE_CACHEOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/ViewLikeInterface.td"
include "sluice/Dialect/Sluice/SluiceBase.td"

defvar Sluice_CacheTypes = Sluice_NarrowTypes # Sluice_WideTypes # [F8E8M0FNU];

def Sluice_CacheUpdateOp
    : Sluice_Op<"cache_update", [AttrSizedOperandSegments,
                                 DestinationStyleOpInterface]> {
  let summary = "Writes one row per token to each of several paged caches";
  let description = [{
    A cache holds `P` pages of `page_size` slots, and in each slot a row of
    `heads` by `width` elements. Each result is its cache with the tokens' rows
    written to it. Token `t` goes to

    ```
    page = slots[t] / page_size                   with slots
    page = table[s, positions[t] / page_size]     with table
    slot = (slots[t] or positions[t]) % page_size
    ```

    where `s` is `t`, or with `starts` the sequence that has
    `starts[s] <= t < starts[s + 1]`.

    | value                | shape                       | elements        |
    |----------------------|-----------------------------|-----------------|
    | each of `caches`     | by its layout               | FP8, `f8E8M0FNU`, `i8`, `bf16`, `f16`, `f32` |
    | each of `rows`       | `[T, heads, width]`         | its cache's     |
    | `slots`, `positions` | `[T]`                       | `i32`, `i64`    |
    | `table`              | `[T, W]`, or `[S, W]` with `starts` | `i32`, `i64` |
    | `starts`             | `[S + 1]`                   | `i32`, `i64`    |

    `layouts` names each cache's layout. `x` is the number of elements in 16
    bytes.

    | layout          | shape                                 |
    |-----------------|---------------------------------------|
    | `nhd` (default) | `[P, page_size, heads, width]`        |
    | `hnd`           | `[P, heads, page_size, width]`        |
    | `shuffled_k`    | `[P, heads, width / x, page_size, x]` |
    | `shuffled_v`    | `[P, heads, page_size / x, width, x]` |

    The caches may differ in every size and in type. `P`, `T`, `S` and `W` may
    be dynamic.

    A negative or out-of-range slot, position or page writes nothing, and so
    does a token of no sequence. Of two tokens with one slot the later wins.
    `unique` promises that there are no such two.

    On memrefs, the op writes its caches and has no results.

    The op is undefined if dynamic sizes disagree with the table at run time.
    Code that Sluice compiles checks them and returns an error.

    Example:

    ```mlir
    %k1, %v1 = sluice.cache_update caches(%kc, %vc) rows(%k, %v) slots(%slots)
      : (tensor<64x16x8x128xbf16>, tensor<64x16x8x128xbf16>,
         tensor<?x8x128xbf16>, tensor<?x8x128xbf16>, tensor<?xi64>)
      -> (tensor<64x16x8x128xbf16>, tensor<64x16x8x128xbf16>)
    ```
  }];
  let arguments = (ins
    Variadic<Sluice_ArrayOf<Sluice_CacheTypes>>:$caches,
    Variadic<Sluice_ArrayOf<Sluice_CacheTypes>>:$rows,
    Optional<Sluice_ArrayOf<Sluice_IndexTypes>>:$slots,
    Optional<Sluice_ArrayOf<Sluice_IndexTypes>>:$table,
    Optional<Sluice_ArrayOf<Sluice_IndexTypes>>:$positions,
    Optional<Sluice_ArrayOf<Sluice_IndexTypes>>:$starts,
    OptionalAttr<StrArrayAttr>:$layouts,
    UnitAttr:$unique);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    `caches` `(` $caches `)` `rows` `(` $rows `)`
    (`slots` `(` $slots^ `)`)? (`table` `(` $table^ `)`)?
    (`positions` `(` $positions^ `)`)? (`starts` `(` $starts^ `)`)?
    attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 0;
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getCachesMutable(); }

    /// The layout and the sizes of one of the caches.
    CacheShape getCacheShape(size_t index);

    /// `slots` or `positions`, whichever the op has: one entry per token.
    Value getPlaces() { return getSlots() ? getSlots() : getPositions(); }
  }];
}

def Sluice_RebaseOp
    : Op<Sluice_Dialect, "rebase", [Pure, ViewLikeOpInterface]> {
  let summary = "Views a contiguous slice as a buffer of its own";
  let description = [{
    The result has the source's elements, and the identity layout: the offset
    moves into the address. Bufferization makes this op, so that kernels can use
    a slice, such as one layer's part of a cache, without a copy.

    It is undefined if the source is not aligned to 16 bytes.

    Example:

    ```mlir
    %layer = sluice.rebase %slice
      : memref<64x128xf32, strided<[128, 1], offset: ?>> to memref<64x128xf32>
    ```
  }];
  let arguments = (ins AnyStridedMemRef:$source);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Value getViewSource() { return getSource(); }
  }];
}

def Sluice_PagedAttentionOp
    : Sluice_Op<"paged_attention", [AttrSizedOperandSegments]> {
  let summary = "Causal attention over paged caches, for a batch of sequences";
  let description = [{
    One op for prefill, decode and batches that mix them. Sequence `s` owns the
    `n` tokens `starts[s] .. starts[s + 1]` and `lengths[s]` keys, of which key
    `j` lies in page `table[s, j / page_size]`. Its query `i` stands at
    `p = lengths[s] - n + i`. It sees the keys `j <= p`, and with `window` only
    those with `p - j < window`. Head `h` reads the caches' head
    `h / (H / heads)`.

    ```
    score[j] = scale * dq * dk * sum over d of query[d] * key[j, d]
    score[j] = softcap * tanh(score[j] / softcap)          with softcap
    score[j] = score[j] + slopes[h] * (j - p)              with alibi
    result   = dv * sum over j of exp(score[j]) * value[j]
               / (sum over j of exp(score[j]) + exp(sinks[h]))
    ```

    | value             | shape                     | elements                  |
    |-------------------|---------------------------|---------------------------|
    | `query`           | `[T, H, width]`           | FP8, `bf16`, `f16`, `f32` |
    | `keys`, `values`  | caches, as `cache_update` has them | FP8, `i8`, `bf16`, `f16`, `f32` |
    | `table`           | `[S, W]`                  | `i32`, `i64`              |
    | `starts`          | `[S + 1]`                 | `i32`, `i64`              |
    | `lengths`         | `[S]`                     | `i32`, `i64`              |
    | `descales`        | `dq`, `dk`, `dv`, of rank 0 | `f32`                   |
    | `scales`          | two caches with a column per block | `f32`, `f8E8M0FNU` |
    | `sinks`, `slopes` | `[H]`                     | `bf16`, `f16`, `f32`      |
    | `result`          | `[T, H, width]`           | `bf16`, `f16`, `f32`      |

    `T`, `S`, `W` and the number of pages may be dynamic. Sums are taken in
    `f32`, in an unspecified order, and a kernel may round the probabilities to
    the query's type.

    `scales` multiply the blocks of an 8-bit cache's rows, as `quantize` makes
    them. A block is `width / blocks` wide, or `scale_block` if that is given,
    in which case the last may be partial.

    `layouts` names the layouts of the keys and the values, and may go on with
    those of their scales. If it does not, scales are `nhd` beside an `nhd`
    cache and `hnd` beside any other.

    Keys beyond the table or in an out-of-range page are not seen. A slot that
    no query of a sequence sees never affects that sequence, even if it holds
    NaN. A query that sees no key gives zeros, and so does a token of no
    sequence. Entries of `starts` are clamped to `0 .. T`. If they decrease, the
    result is undefined, but no access leaves a buffer.

    `tile = array<i64: rows, keys>` overrides the tile sizes that the compiler
    would choose for a GPU. It does not change the op's meaning.

    The op is undefined if dynamic sizes disagree with the table at run time.
    Code that Sluice compiles checks them and returns an error.

    Example:

    ```mlir
    %o = sluice.paged_attention %q, %kc, %vc
      table(%pages) starts(%starts) lengths(%lengths) {scale = 0.088 : f32}
      : (tensor<?x32x128xbf16>, tensor<64x16x8x128xbf16>,
         tensor<64x16x8x128xbf16>, tensor<?x?xi32>, tensor<?xi32>,
         tensor<?xi32>) -> tensor<?x32x128xbf16>
    ```
  }];
  let arguments = (ins
    Sluice_ArrayOf<Sluice_Fp8Types # Sluice_WideTypes>:$query,
    Sluice_ArrayOf<Sluice_NarrowTypes # Sluice_WideTypes>:$keys,
    Sluice_ArrayOf<Sluice_NarrowTypes # Sluice_WideTypes>:$values,
    Sluice_ArrayOf<Sluice_IndexTypes>:$table,
    Sluice_ArrayOf<Sluice_IndexTypes>:$starts,
    Sluice_ArrayOf<Sluice_IndexTypes>:$lengths,
    Variadic<Sluice_ArrayOf<[F32]>>:$descales,
    Variadic<Sluice_ArrayOf<Sluice_ScaleTypes>>:$scales,
    Optional<Sluice_ArrayOf<Sluice_WideTypes>>:$sinks,
    Optional<Sluice_ArrayOf<Sluice_WideTypes>>:$slopes,
    Optional<MemRefOf<Sluice_WideTypes>>:$buffer,
    Sluice_NumberAttr:$scale,
    OptionalAttr<Sluice_CountAttr>:$window,
    OptionalAttr<Sluice_NumberAttr>:$softcap,
    OptionalAttr<Sluice_CountAttr>:$scale_block,
    OptionalAttr<StrArrayAttr>:$layouts,
    OptionalAttr<DenseI64ArrayAttr>:$tile);
  let results = (outs Optional<RankedTensorOf<Sluice_WideTypes>>:$result);
  let assemblyFormat = [{
    $query `,` $keys `,` $values
    `table` `(` $table `)` `starts` `(` $starts `)` `lengths` `(` $lengths `)`
    (`descales` `(` $descales^ `)`)? (`scales` `(` $scales^ `)`)?
    (`sinks` `(` $sinks^ `)`)? (`alibi` `(` $slopes^ `)`)?
    (`into` `(` $buffer^ `)`)? attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 0;
  let extraClassDeclaration = [{
    /// The keys or the values. Without scales, the last three are empty.
    struct Cache {
      StringRef name;
      Value elements;
      CacheShape shape;
      Value scales;
      CacheShape scaleShape;
      /// The number of columns that share a scale.
      int64_t block;
    };

    /// The keys and the values.
    std::array<Cache, 2> getCaches();

    /// The number of query heads.
    int64_t getHeads() {
      return ::llvm::cast<ShapedType>(getQuery().getType()).getDimSize(1);
    }
    /// The number of query heads that share a head of the caches.
    int64_t getGroupSize() { return getHeads() / getCaches()[0].shape.heads; }

    /// The attention: the result, or the buffer that receives it.
    Value getOutput() {
      return getBuffer() ? Value(getBuffer()) : Value(getResult());
    }
  }];
}

#endif // SLUICE_DIALECT_SLUICE_CACHEOPS_TD
