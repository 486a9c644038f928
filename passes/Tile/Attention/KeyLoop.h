//===- KeyLoop.h - Attention of one tile of rows over a range of keys -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_ATTENTION_KEYLOOP_H
#define SLUICE_PASSES_TILE_ATTENTION_KEYLOOP_H

#include "Tile/Attention/AttentionBuilder.h"

namespace mlir::sluice::tile {

/// The part of the long and the short kernel that multiplies.
class KeyLoop : public AttentionBuilder {
public:
  KeyLoop(KernelBuilder &b, const Attention &attention,
          const AttentionTile &tile, bool isShort, TypeRange outputs);

protected:
  struct Sequence {
    Int number, start, tokens, length;
  };

  /// A tile of a sequence's packed rows.
  struct Item {
    Sequence sequence;
    /// The first row, and how many the sequence has from there on.
    Int firstRow, rows;
    /// Where the first and the last query stand, signed.
    Int firstPosition, lastPosition;
    /// The keys that any of them sees.
    Int beginKey, endKey;
  };

  /// Takes a scalar or a list. A sequence that is not `wanted` is empty.
  Sequence loadSequence(Int number, Value wanted = {});
  /// The item of at most `rows` rows from `firstRow` on.
  Item getItem(const Sequence &sequence, Int firstRow, Int::Operand rows);
  /// Attends to the item's keys within the steps from `begin` to `end`.
  Softmax attend(const Item &item, Int begin, Int end);
  void writeResult(const Item &item, const Softmax &softmax);

  AttentionTile tile;
  /// The short kernel reads a key once, so it need not stay in the L2 cache.
  bool isShort;
  /// The workgroup's head of the caches, and its number among those of that
  /// head.
  Int head, workgroup;

private:
  /// What stays the same over an item's steps.
  struct Queries {
    Value tile, positions, slopes;
  };
  struct CacheTiles {
    Value elements, scales;
  };

  /// Lists of the token of each of an item's rows, or -1, and of its head.
  Int getTokens(const Item &item);
  Int getHeads(const Item &item);
  Int loadPages(const Item &item, Int keys, Value wanted);
  Value copyRows(Value array, const CacheShape &shape, Int pages, Int keys,
                 int64_t columns);
  std::array<CacheTiles, 2> copyCaches(const Item &item, Int first, Int pages);
  Real score(const Queries &queries, const CacheTiles &keys, Int first);
  Value hideUnseen(Value scores, const Item &item, const Queries &queries,
                   Int first, Int pages);
  Softmax step(const Item &item, const Queries &queries, Int first,
               const Softmax &before);
  VectorType getTileType(int64_t columns) {
    return VectorType::get({tile.rows, columns}, b.getF32Type());
  }

  std::optional<int64_t> window;
  /// What the product of a query and a key is multiplied by.
  Value factor;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_ATTENTION_KEYLOOP_H
