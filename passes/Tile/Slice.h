//===- Slice.h - The part of a program that some values need --------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_SLICE_H
#define SLUICE_PASSES_TILE_SLICE_H

#include "Tile/MemoryAnalysis.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::sluice::tile {

/// A backward slice that follows control flow as well as data: it holds the
/// loops and branches around its ops, with only the carried values that those
/// need. Its clone runs the same steps on other warps, or at another time.
class Slice {
public:
  /// Values defined outside `scope`, its arguments and rings are taken as
  /// given.
  Slice(Region &scope, const MemoryAnalysis &memory)
      : scope(&scope), memory(&memory) {}

  /// Adds what `value` needs. Fails if that holds an op that is not repeatable;
  /// the slice is then of no further use.
  LogicalResult addValue(Value value);
  LogicalResult addValues(ValueRange all);
  /// Adds `op`, whatever its effects, and what its operands need.
  LogicalResult addRoot(Operation *op);
  /// Adds the loops and branches that decide whether `op` runs.
  LogicalResult addControlOf(Operation *op);

  /// After a failure, the op that caused it.
  Operation *getObstacle() const { return obstacle; }
  bool contains(Value value) const { return values.contains(value); }
  /// Whether it has a tile, for which other warps would need a layout.
  bool holdsTile() const;
  const DenseSet<Value> &getValues() const { return values; }
  const DenseSet<Operation *> &getOps() const { return ops; }

  /// Clones the slice at `builder`. `atOp` is called where each op of the
  /// original stands, in the slice or not, so that callers can add to the
  /// clone.
  void clone(OpBuilder &builder, IRMapping &mapping,
             function_ref<void(Operation *)> atOp = nullptr) const;

private:
  LogicalResult complete();
  LogicalResult visit(Value value);
  LogicalResult include(Operation *op);
  void cloneBlock(Block &block, OpBuilder &builder, IRMapping &mapping,
                  function_ref<void(Operation *)> atOp) const;
  void cloneControl(Operation *op, OpBuilder &builder, IRMapping &mapping,
                    function_ref<void(Operation *)> atOp) const;

  Region *scope;
  const MemoryAnalysis *memory;
  DenseSet<Value> values;
  DenseSet<Operation *> ops;
  SmallVector<Value> worklist;
  Operation *obstacle = nullptr;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_SLICE_H
