//===- AttentionRow.h - What attention computes for one query -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The decomposition and the plain kernels agree on which keys a query sees, on
// their scores and on the final division. They differ in how they sum.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_DECOMPOSE_ATTENTIONROW_H
#define SLUICE_PASSES_DECOMPOSE_ATTENTIONROW_H

#include "Decompose/Formulas.h"

namespace mlir::sluice::formulas {

/// A key that the query sees: its number in the sequence, and its place.
struct Key {
  Int index;
  Int page;
  Int slot;
};

/// `exp(score - greatest)`.
Real getWeight(KernelBuilder &b, Value score, Value greatest);

/// The greatest score so far, and the sum of the weights.
struct Softmax {
  /// Before the first key. `type` is `f32` or a vector of them.
  static Softmax start(KernelBuilder &b, Type type);

  /// What one more score does to a weighted sum: `sum * decay + weight * x`.
  struct Step {
    Real decay;
    Real weight;
  };
  Step add(KernelBuilder &b, Value score);

  Value greatest;
  Value sum;
};

/// One token's query, of one head or of consecutive heads that share a head of
/// the caches. The op may be on tensors or on memrefs.
class AttentionRow {
public:
  using Cache = PagedAttentionOp::Cache;
  using Values = SmallVector<Value>;

  /// Emits the search for the token's sequence.
  AttentionRow(KernelBuilder &b, PagedAttentionOp op, Int token, Int head);

  /// `body` of key number `index` if the query sees it, or else `otherwise`.
  Values ifSeen(Int index, ValueRange otherwise,
                function_ref<Values(const Key &)> body);
  /// Passes `initial` through `body` for each key that the query sees.
  Values forEachKey(ValueRange initial,
                    function_ref<Values(const Key &, ValueRange)> body);

  /// The indices of one column of a key's row, in a cache or in its scales.
  Values locate(const CacheShape &shape, const Key &key, Int column);
  /// One column of a key's row times its scale, as `f32`.
  Real readCache(const Cache &cache, const Key &key, Int column);

  /// The score for `dot`, the product of query and key. A vector holds one
  /// element for each head, here and below.
  Value getScore(const Key &key, Value dot);
  /// What turns the weighted sum of the values into the result.
  Real getNormalizer(Softmax softmax);

private:
  Value readHeads(Value array, Type type);

  KernelBuilder &b;
  PagedAttentionOp op;
  Int head;
  Int sequence;
  /// One more than the query's position, or 0 if it has none.
  Int horizon;
  /// The keys that causality, the window and the table's width leave.
  Span keys;
  /// `scale * dq * dk`.
  Real scale;
};

} // namespace mlir::sluice::formulas

#endif // SLUICE_PASSES_DECOMPOSE_ATTENTIONROW_H
