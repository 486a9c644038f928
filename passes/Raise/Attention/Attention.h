//===- Attention.h - Attention, whatever ops spell it ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A product of a softmax with values is a `sluice.paged_attention` if:
//
//  A1. Both products and the softmax sum over one whole dimension, in bf16, f16
//      or f32, and the second product has no accumulator.
//  A2. A score is a product of a query and a key. It may be scaled, capped by
//      `c * tanh(. / c)` and then masked, but nothing else is added to it.
//  A3. Query, keys and values have types that the op takes, and one static
//      width.
//  A4. The mask hides keys with minus infinity or with its type's lowest value,
//      and is a conjunction of comparisons of integers.
//  A5. Those bound the key's number from above. One may bound it from below, at
//      a constant distance from the only upper bound.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_ATTENTION_ATTENTION_H
#define SLUICE_PASSES_RAISE_ATTENTION_ATTENTION_H

#include "Raise/Expression.h"
#include "Raise/Formula.h"
#include "Raise/Raiser.h"

namespace mlir::sluice::raising {

/// An element at coordinates that may depend on data.
struct Access {
  Value tensor;
  SmallVector<Expression, 0> coordinates;

  SmallVector<Digit> getDigits() const;
};

/// A key is seen only if `slack >= 0`, or if `limit` is present and negative.
struct Condition {
  Expression slack;
  /// The greater side of an unsigned comparison.
  std::optional<Expression> limit = std::nullopt;
};

/// What the conditions depend on.
SmallVector<Digit> getMaskDigits(ArrayRef<Condition> conditions);

/// A constant times numbers that are known only at run time.
struct Multiplier {
  double constant = 1;
  SmallVector<Factor, 0> factors;
};

/// `valueScale * sum over key of softmax(score) * values`, where the score is
/// `scoreScale * sum over depth of query * keys`, capped and masked. The
/// variables before `key` run over the result, and `column` is among them.
struct Attention {
  Shape extents;
  unsigned column = 0, key = 0, depth = 0;
  /// Each is a list of equal numbers, latest first.
  SmallVector<Term, 0> query;
  SmallVector<Access, 0> keys, values;
  Multiplier scoreScale, valueScale;
  std::optional<double> softcap;
  SmallVector<Condition, 0> mask;
};

/// Checks A1 to A4, and emits a remark for a near miss.
std::optional<Attention> matchAttention(ShapeFacts &facts, linalg::LinalgOp op,
                                        const NearMissReporter &decline);

/// Whether a term is a softmax of something, to judge by its last two ops.
bool resemblesSoftmax(Tracer &tracer, const Term &term);

/// The score whose softmax over the last of the variables is `weight`.
std::optional<Term> matchSoftmax(Tracer &tracer, ShapeFacts &facts,
                                 const Term &weight, ArrayRef<Size> extents,
                                 const NearMissReporter &decline);

/// What a reduction that `OpT` performs adds at each step.
template <typename OpT>
std::optional<Term> matchSummand(Tracer &tracer, const Reduction &reduction) {
  Origin step = tracer.follow(reduction.combined);
  if (step.is<OpT>())
    for (unsigned i : {0, 1})
      if (tracer.follow(step.term.getOperand(i)).term.value ==
          reduction.accumulator)
        return step.term.getOperand(1 - i);
  return std::nullopt;
}

/// Whether a score counts as minus infinity.
bool hidesKey(Tracer &tracer, const Term &score);

/// Appends the conditions under which a term is `truth`, where any number but
/// zero is true. Fails unless they are a conjunction of comparisons.
LogicalResult matchConditions(Tracer &tracer, const Term &term, bool truth,
                              SmallVectorImpl<Condition> &conditions);

/// The same for the conditions under which a term is zero; it must otherwise
/// hide the key.
LogicalResult matchAdditiveMask(Tracer &tracer, const Term &term,
                                SmallVectorImpl<Condition> &conditions);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_ATTENTION_ATTENTION_H
