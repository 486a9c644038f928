//===- Evaluator.h - The values of a fusion's tensors, on a tile ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A kernel asks for a tensor at some indices, each of which is a scalar or a
// tile. The evaluator follows the indices back through the fusion's ops until
// it meets tensors that are in memory, gathers from those, and applies the ops'
// arithmetic on the way forward. For rotary embedding, with t a column of
// tokens and d a row:
//
//   rotated[t, d]            = k[t, d] * cos[t, d] + concat[t, d] * sin[t, d]
//   concat[t, d]             = d < 64 ? negated[t, d % 64] : low[t, d % 64]
//   negated[t, d % 64]       = -k[t, d % 64 + 64]
//
// Every index is in bounds, so no read needs a mask. Distribution finds which
// reads are contiguous.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_TILE_EVALUATOR_H
#define SLUICE_PASSES_TILE_EVALUATOR_H

#include "Fuse/Fusable.h"
#include "Fuse/Rows.h"
#include "Tile/KernelInputs.h"
#include "Tile/TileMath.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

#include <map>

namespace mlir::sluice::tile {

/// Builds into one block of a kernel and the loops in it. Each element is
/// computed outside the loops that its indices do not depend on.
class Evaluator {
public:
  /// A reduction takes up to `reducedColumns` of a row at a time.
  Evaluator(KernelBuilder &b, const fusion::OpSet &members,
            KernelInputs &inputs, int64_t reducedColumns = 128,
            bool isExact = false);

  TileMath &getMath() { return math; }

  /// Has it compute `op` though that asserts, which takes a kernel of one warp.
  void allowAssertions(Operation *op) { asserting = op; }

  /// The elements of `tensor` at `indices`, which are moved into its bounds.
  /// The result broadcasts to the shape that they have together.
  Value read(Value tensor, ArrayRef<Value> indices);

  /// The same for `tensor` as a matrix of its rows, of which `rows` exist.
  /// Without `columns`, each element is a row.
  Value readMatrix(Value tensor, Value rows, Value columns);

  /// Combines what `getTerms` gives for the columns below `length`, of the rows
  /// that the indices `rows` stand for.
  Value reduce(vector::CombiningKind kind, TypedAttr neutral, int64_t length,
               ArrayRef<Value> rows,
               function_ref<Value(Value columns)> getTerms);

  /// The elements of `tensor` that come from `tile`, the part of `matrix` from
  /// `row` and `column` on, or its transpose. All ops between the two follow
  /// rule F2.
  Value follow(Value tensor, Value matrix, Value tile, Value row, Value column,
               bool isTransposed);

private:
  /// Ops that read one tensor at several places can multiply the work without
  /// bound. Beyond these limits, a tensor is computed outside and read.
  static constexpr size_t kMaxValues = 1024;
  static constexpr unsigned kMaxNesting = 128;

  struct Place {
    SmallVector<Value> indices;
    /// The position in row-major order, if that is known without arithmetic.
    Value offset = nullptr;
  };

  // Tensors and scalars: Evaluator.cpp.
  Value evaluate(Value tensor, const Place &place);
  Value compute(OpResult tensor, const Place &place);
  /// `wanted`, a scalar of the body, where the loops stand at `loops`.
  Value computeBody(linalg::LinalgOp op, ArrayRef<Value> loops, Value offset,
                    Value wanted);
  Value computeConcat(tensor::ConcatOp op, const Place &place);
  Value computeList(tensor::FromElementsOp op, const Place &place);
  Value load(Value tensor, const Place &place);
  Value getScalar(Value scalar, IRMapping &body);
  Value getScalar(Value scalar) { return getScalar(scalar, hostScalars); }
  void computeScalar(Operation *op, IRMapping &body);

  // EvaluatorReductions.cpp.
  /// Null if the indices change along the tile's rows.
  Value computeReduction(const fusion::RowReduction &reduction,
                         const Place &place);
  void require(Value condition, StringAttr message);

  // Block quantisation: EvaluatorScales.cpp.
  /// Null if the blocks do not lie along the tile's rows.
  Value computeQuantized(QuantizeOp op, Value tensor, const Place &place);
  Value computeScales(QuantizeOp op, ArrayRef<Value> rows, Value blocks);
  Value computeBlockScale(QuantizeOp op, ArrayRef<Value> rows, Value block);

  // Indices: EvaluatorIndices.cpp.
  Value getSize(Value tensor, int64_t dim);
  Value getIndex(OpFoldResult index);
  SmallVector<Value> clamp(Value tensor, ArrayRef<Value> indices);
  /// Joins `indices`, which begin at dimension `first`, into one.
  Value join(Value tensor, int64_t first, ArrayRef<Value> indices);
  /// Splits `index` into `indices`, which begin at dimension `first`.
  void split(Value index, Value tensor, int64_t first,
             MutableArrayRef<Value> indices);
  /// The place in `to` that is as far from its start as `place` is in `from`.
  Place reshape(Value from, const Place &place, Value to);
  Place getSourceOfReshape(Operation *op, const Place &place);
  Place getSourceOfSlice(tensor::ExtractSliceOp op, const Place &place);

  KernelBuilder &b;
  TileMath math;
  const fusion::OpSet &members;
  KernelInputs &inputs;
  int64_t reducedColumns;
  Operation *asserting = nullptr;
  IRMapping hostScalars;
  /// The anchor's result, and the part of it that is in registers.
  Value product, productTile;
  /// By the tensor and its indices.
  std::map<SmallVector<const void *>, Value> known;
  unsigned depth = 0;
};

} // namespace mlir::sluice::tile

#endif // SLUICE_PASSES_TILE_EVALUATOR_H
