//===- CacheUpdate.h - The tile kernel of a cache update ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_CACHEUPDATE_H
#define SLUICE_PASSES_TILE_CACHEUPDATE_H

#include "Decompose/CacheUpdate.h"
#include "sluice/Dialect/Tile/TileOps.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::tile {

/// Where the kernel of an update gets all that it reads. This one reads the
/// op's operands, and one that overrides it may compute them instead. The
/// `Value`s that name an array are the op's operands.
class UpdateSource : public formulas::IndexReader {
public:
  Int getSize(KernelBuilder &b, Value array, int64_t dimension) override;

  /// The indices and the mask are lists.
  Int lookUp(KernelBuilder &b, Value array, ArrayRef<Int> indices,
             Int mask) override;

  /// `tile[i, j] = rows[token + i, head, column + j]`. What lies beyond the
  /// tokens or the width may be anything. A row of the tile is within one warp.
  virtual Value getRows(KernelBuilder &b, Value rows, VectorType tile,
                        Int token, Int head, Int column);

  /// The widest tiles of `rows` to ask for, as powers of two from 8 to 256.
  /// With few tokens, the time is that of one lane's work, so rows that take
  /// long to compute should be cut finely. With many, wide tiles keep more
  /// loads going.
  struct Widths {
    int64_t ofFewTokens, ofManyTokens;
  };
  virtual Widths getWidths(Value rows) { return {kMostColumns, kMostColumns}; }
  static constexpr int64_t kMostColumns = 256;

  /// The kernel's argument for a scalar, tensor or memref of the host's. It is
  /// added when it is first asked for.
  Value getInput(Value outside);

  ArrayRef<Value> getInputs() const { return inputs; }
  Region &getRegion() { return region; }

private:
  SmallVector<Value> inputs;
  /// The kernel's body, while it is built.
  Region region;
};

/// Launches a kernel that does what `op` does, and adds it to `symbols` unless
/// they have an equal one. `caches` are tensors or memrefs, and they and
/// `tokens` are known at the insertion point, where the op's operands need not
/// be. `source` is used up. The kernel also copies each of `others`, which are
/// like its rows, to an output that follows the caches in `caches`.
LaunchOp launchCacheUpdate(KernelBuilder &b, CacheUpdateOp op,
                           ValueRange caches, Int tokens, UpdateSource &source,
                           const Target &target, SymbolTable &symbols,
                           ValueRange others = {});

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_CACHEUPDATE_H
