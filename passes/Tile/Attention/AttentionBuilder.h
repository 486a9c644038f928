//===- AttentionBuilder.h - What attention's kernels share ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_ATTENTION_ATTENTIONBUILDER_H
#define SLUICE_PASSES_TILE_ATTENTION_ATTENTIONBUILDER_H

#include "Tile/Attention/Attention.h"

namespace mlir::sluice::tile {

/// Builds the body of one of attention's kernels. Counts and positions are
/// `i32`s, scalars or lists alike. Scores are in units of log 2.
class AttentionBuilder {
public:
  /// Creates a kernel that takes the op's inputs, then `inputs`, and writes
  /// `outputs`. The builder stands in its body while this object lives.
  AttentionBuilder(KernelBuilder &b, const Attention &attention, StringRef name,
                   TypeRange inputs, TypeRange outputs, int64_t warps,
                   ArrayAttr layouts);

  KernelOp getKernel() const { return kernel; }

protected:
  /// Weights are `exp2(score - reference)`, so that they cannot overflow.
  struct Softmax {
    Value reference, total, sum;
  };

  /// The list 0, 1, ... `count` - 1.
  Int iota(int64_t count);
  Value asColumn(Value list);
  Value asRow(Value list);
  Int narrow(Value index) { return b.wrap(index).to(b.getI32Type()); }
  Int widen(Int number) { return number.to(b.getIndexType()); }
  /// `array[leading..., index]`. In a list, an element that is not `wanted` is
  /// not read, and gives -1.
  Value load(Value array, ValueRange leading, Int index, Value wanted = {});
  /// Where the tokens of `sequence` start.
  Int loadStart(Int sequence, Value wanted = {});
  /// A descale, or 1 if the op has none.
  Real loadDescale(unsigned which);
  /// An array's element for each of `heads`, in units of log 2.
  Value loadPerHead(Value array, Int heads);
  Real exp2(Value exponent);
  Softmax startSoftmax(Type statistics, Type sum);
  /// The result's elements for query heads `heads`: a scalar, or a list of the
  /// rows of `softmax`.
  Value finishSoftmax(const Softmax &softmax, Int heads);

  /// Writes a tile of the result's elements. `tokens` and `heads` are scalars,
  /// or lists with an entry for each row.
  void write(Value tile, Value tokens, Value heads, Value firstColumn = {});

  KernelBuilder &b;
  OpBuilder::InsertionGuard guard;
  const Attention &attention;
  KernelOp kernel;
  SmallVector<Value> arguments;
  PagedAttentionOp::Adaptor operands;
  /// The inputs after the op's.
  ValueRange extraInputs;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_ATTENTION_ATTENTIONBUILDER_H
