//===- SluiceOps.td - The sluice dialect's ops ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_SLUICEOPS_TD
#define SLUICE_DIALECT_SLUICE_SLUICEOPS_TD

include "sluice/Dialect/Sluice/CacheOps.td"
include "sluice/Dialect/Sluice/CollectiveOps.td"
include "sluice/Dialect/Sluice/FusionOps.td"
include "sluice/Dialect/Sluice/SluiceBase.td"
include "sluice/Dialect/Sluice/TableOps.td"

def Sluice_QuantizeOp : Sluice_Op<"quantize"> {
  let summary = "Quantises a tensor with one scale per block";
  let description = [{
    Cuts `input` into blocks and gives each a scale that brings its elements
    into the range of an 8-bit type.

    | value   | shape                              | elements                |
    |---------|------------------------------------|-------------------------|
    | `input` | `[D0, D1, ...]`, of any rank       | `bf16`, `f16`, `f32`    |
    | values  | `[D0, D1, ...]`                    | an FP8 type, `i8`       |
    | scales  | `[ceil(D0/b0), ceil(D1/b1), ...]`  | `f32`, `f8E8M0FNU`      |

    `block` is `[b0, b1, ...]`. The last block of a dimension may be partial,
    and `-1` makes the whole dimension one block. With `L` the largest finite
    value of the 8-bit type (127 for `i8`), each block is computed in `f32` as

    ```
    amax  = max(max |x|, min_amax)
    scale = max(amax / L, 2^-126)                                 f32
    scale = max(2^(floor(log2 amax) - floor(log2 L)), 2^-126)     f8E8M0FNU
    value = clamp(x / scale, -L, L), rounded to nearest even
    ```

    A block that holds a NaN or an infinity gets a NaN scale. Its values are NaN
    in FP8, and 0 in `i8`.

    The op is undefined if dynamic sizes disagree with the table at run time.
    Code that Sluice compiles checks them and returns an error.

    Example:

    ```mlir
    %q, %s = sluice.quantize %x block [1, 128] {min_amax = 1.0e-4}
      : (tensor<?x512xbf16>) -> (tensor<?x512xf8E4M3FN>, tensor<?x4xf32>)
    ```
  }];
  let arguments = (ins
    Sluice_ArrayOf<Sluice_WideTypes>:$input,
    Variadic<AnyMemRef>:$buffers,
    DenseI64ArrayAttr:$block,
    OptionalAttr<Sluice_NumberAttr>:$min_amax);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $input `block` $block (`into` `(` $buffers^ `)`)? attr-dict
    `:` functional-type(operands, results)
  }];
  let hasFolder = 1;
  let extraClassDeclaration = [{
    /// No scale is smaller, so none is zero or subnormal.
    static constexpr float kSmallestScale = 0x1p-126F;

    /// The shape of the scales for an array of the given shape.
    static SmallVector<int64_t> getScaleShape(ArrayRef<int64_t> shape,
                                              ArrayRef<int64_t> block);

    /// The quantised values: a result, or the buffer that receives them.
    Value getValues() { return getOutput(0); }
    /// The scales: a result, or the buffer that receives them.
    Value getScales() { return getOutput(1); }
    /// The magnitude at which the quantised values saturate.
    float getLargestValue();
    /// `min_amax`, or zero without it.
    float getAmaxFloor();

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
  let description = [{
    ```
    result[m, n] = sum over k of  lhs[m, k] * lhs_scale[m / bm, k / bk]
                                * rhs[n, k] * rhs_scale[n / bn, k / bk']
    ```

    | value       | shape                       | elements                     |
    |-------------|-----------------------------|------------------------------|
    | `lhs`       | `[M, K]`                    | FP8, `i8`, `bf16`, `f16`, `f32` |
    | `lhs_scale` | `[ceil(M/bm), ceil(K/bk)]`  | `f32`, `f8E8M0FNU`           |
    | `rhs`       | `[N, K]`                    | FP8, `i8`, `bf16`, `f16`, `f32` |
    | `rhs_scale` | `[ceil(N/bn), ceil(K/bk')]` | `f32`, `f8E8M0FNU`           |
    | `result`    | `[M, N]`                    | `bf16`, `f16`, `f32`         |

    `lhs_block` is `[bm, bk]` and `rhs_block` is `[bn, bk']`. The last block of
    a dimension may be partial, and `-1` makes the whole dimension one block. A
    side without scales has scales of 1. `i8` is signed. The sum is taken in
    `f32`, in an unspecified order, and rounded once to the result's type.

    With `groups`, for a mixture of experts, `rhs` and its scales have a first
    dimension of G, and `groups` holds G sizes. The first `groups[0]` rows of
    `lhs` are multiplied by `rhs[0]`, the next `groups[1]` by `rhs[1]`, and so
    on. Rows beyond them all give zeros. A size may be zero, a negative one
    counts as zero, and sizes that go beyond M are cut there. `bm` is 1 or -1.

    `tile = array<i64: m, n, k>` overrides the tile sizes that the compiler
    would choose for a GPU. A fourth number splits K among that many workgroups.
    A fifth and a sixth are the tiles, down and across, whose workgroups form a
    cluster and share their copies. None changes the op's meaning.

    The op is undefined if dynamic sizes disagree with the table at run time.
    Code that Sluice compiles checks them and returns an error.

    Example:

    ```mlir
    %c = sluice.scaled_matmul %a scale(%sa) block [1, 128],
                              %b scale(%sb) block [128, 128]
      : (tensor<?x512xf8E4M3FN>, tensor<?x4xf32>,
         tensor<256x512xf8E4M3FN>, tensor<2x4xf32>) -> tensor<?x256xbf16>
    %d = sluice.scaled_matmul %x, %experts groups(%sizes)
      : (tensor<?x512xbf16>, tensor<8x256x512xbf16>, tensor<8xi32>)
        -> tensor<?x256xbf16>
    ```
  }];
  let arguments = (ins
    Sluice_ArrayOf<Sluice_NarrowTypes # Sluice_WideTypes>:$lhs,
    Optional<Sluice_ArrayOf<Sluice_ScaleTypes>>:$lhs_scale,
    Sluice_ArrayOf<Sluice_NarrowTypes # Sluice_WideTypes>:$rhs,
    Optional<Sluice_ArrayOf<Sluice_ScaleTypes>>:$rhs_scale,
    Optional<Sluice_ArrayOf<Sluice_IndexTypes>>:$groups,
    Optional<MemRefOf<Sluice_WideTypes>>:$buffer,
    OptionalAttr<DenseI64ArrayAttr>:$lhs_block,
    OptionalAttr<DenseI64ArrayAttr>:$rhs_block,
    OptionalAttr<DenseI64ArrayAttr>:$tile);
  let results = (outs Optional<RankedTensorOf<Sluice_WideTypes>>:$result);
  let assemblyFormat = [{
    $lhs (`scale` `(` $lhs_scale^ `)` `block` $lhs_block)? `,`
    $rhs (`scale` `(` $rhs_scale^ `)` `block` $rhs_block)?
    (`groups` `(` $groups^ `)`)?
    (`into` `(` $buffer^ `)`)? attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    /// One matrix of the product. Without scales, `block` is empty.
    struct Factor {
      StringRef name;
      Value values;
      Value scales;
      ArrayRef<int64_t> block;
      /// Where its rows are: after the dimension of the groups, if it has that.
      int64_t rowDim = 0;
    };

    /// The left and the right matrix.
    std::array<Factor, 2> getFactors();

    /// The product: the result, or the buffer that receives it.
    Value getOutput() {
      return getBuffer() ? Value(getBuffer()) : Value(getResult());
    }
  }];
}

#endif // SLUICE_DIALECT_SLUICE_SLUICEOPS_TD
