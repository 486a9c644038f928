//===- Plan.h - Arranges attention in sequences and heads -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each variable of the result gets one of five roles. The values choose the
// column, the caches the head, and the mask the query. Of the others, those on
// which none of them depends count the heads of a group, and the rest count
// sequences.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_ATTENTION_PLAN_H
#define SLUICE_PASSES_RAISE_ATTENTION_PLAN_H

#include "Raise/Attention/Attention.h"
#include "sluice/Dialect/Sluice/CacheLayout.h"

namespace mlir::sluice::raising {

/// The keys that each query sees, in the op's terms.
struct Visibility {
  /// The variable that counts a sequence's queries, if they stand at
  /// consecutive positions. Otherwise each query is a sequence of its own.
  std::optional<unsigned> query;
  /// A sequence's length is the least of the slacks, of those that apply.
  SmallVector<Condition, 0> lengths;
  std::optional<int64_t> window;
};

/// How to read a tensor as a paged cache without moving it.
struct Paging {
  CacheLayout layout = CacheLayout::Nhd;
  Size pages;
  int64_t pageSize = 1;
  /// The variable that counts the cache's heads, if it has several.
  std::optional<unsigned> head;
  /// Depends on the key only through `key / pageSize`.
  Expression page;
};

/// `column` is the variable that runs along a row.
std::optional<Paging> findPaging(const Attention &attention,
                                 ArrayRef<Expression> coordinates,
                                 ArrayRef<Size> shape, unsigned column);

/// Checks A5. `capacity` is the number of keys in the table's pages.
std::optional<Visibility> findVisibility(const Attention &attention,
                                         const Paging &paging,
                                         const Size &capacity,
                                         const NearMissReporter &decline);

/// The keys or the values.
struct PagedCache {
  Access access;
  /// If not empty, the access is first copied to a tensor that has a dimension
  /// for each of these variables.
  Variables copied;
  Paging paging;
};

/// All that is needed to build the op.
struct AttentionPlan {
  PagedCache keys, values;
  Visibility visibility;
  /// The sequences, and the pages of each.
  Shape tableShape;
  Size queriesPerSequence;
  /// Over the tokens, the heads and the width.
  Term query;
  Shape queryShape;
  /// Where in the op's result each element of the source's result is.
  Position resultPosition;
};

/// Splits the variables of `attention`. Emits a remark for a near miss.
std::optional<AttentionPlan> planAttention(ShapeFacts &facts,
                                           Attention &attention,
                                           const NearMissReporter &decline);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_ATTENTION_PLAN_H
