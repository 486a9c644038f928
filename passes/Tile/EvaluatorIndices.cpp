//===- EvaluatorIndices.cpp - Following indices through views -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/Evaluator.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

static ArrayRef<int64_t> shapeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getShape();
}

Value Evaluator::getSize(Value tensor, int64_t dim) {
  int64_t size = shapeOf(tensor)[dim];
  return ShapedType::isStatic(size) ? math.index(size)
                                    : inputs.getSize(tensor, dim);
}

Value Evaluator::getIndex(OpFoldResult index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return math.index(*number);
  return getScalar(cast<Value>(index));
}

SmallVector<Value> Evaluator::clamp(Value tensor, ArrayRef<Value> indices) {
  SmallVector<Value> clamped;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    Value size = getSize(tensor, static_cast<int64_t>(dim));
    // Wrapping around keeps runs of neighbours together, for wide loads.
    clamped.push_back(ShapedType::isStatic(shapeOf(tensor)[dim])
                          ? math.remainder(index, size)
                          : math.min(index, b.wrap(size) - 1));
  }
  return clamped;
}

Value Evaluator::join(Value tensor, int64_t first, ArrayRef<Value> indices) {
  Value joined;
  for (auto [dim, index] : llvm::zip(llvm::seq(first, INT64_MAX), indices))
    if (shapeOf(tensor)[dim] != 1)
      joined =
          joined ? math.add(math.multiply(joined, getSize(tensor, dim)), index)
                 : index;
  return joined ? joined : math.index(0);
}

void Evaluator::split(Value index, Value tensor, int64_t first,
                      MutableArrayRef<Value> indices) {
  ArrayRef<int64_t> shape = shapeOf(tensor).slice(first, indices.size());
  for (int64_t i : llvm::reverse(llvm::seq<int64_t>(std::ssize(shape)))) {
    if (shape[i] == 1) {
      indices[i] = math.index(0);
    } else if (llvm::count(shape.take_front(i), 1) == i) {
      indices[i] = index;
    } else {
      indices[i] = math.remainder(index, getSize(tensor, first + i));
      index = math.divide(index, getSize(tensor, first + i));
    }
  }
}

/// How many of the last dimensions of each shape, at the least, hold equally
/// many elements whatever the dynamic sizes are. Zeros if there are none.
static std::pair<size_t, size_t> matchTails(ArrayRef<int64_t> from,
                                            ArrayRef<int64_t> to) {
  auto countElements = [](ArrayRef<int64_t> tail) {
    return ShapedType::isStaticShape(tail) ? ShapedType::getNumElements(tail)
                                           : 0;
  };
  for (size_t i = 1; i <= from.size(); ++i)
    for (size_t j = 1; j <= to.size(); ++j)
      if (int64_t elements = countElements(from.take_back(i));
          elements > 1 && elements == countElements(to.take_back(j)))
        return {i, j};
  return {0, 0};
}

// Rows and columns stay apart where the shapes allow it.
Evaluator::Place Evaluator::reshape(Value from, const Place &place, Value to) {
  Place result{SmallVector<Value>(shapeOf(to).size()), place.offset};
  ArrayRef<Value> source = place.indices;
  MutableArrayRef<Value> target = result.indices;
  while (true) {
    auto [i, j] = matchTails(shapeOf(from).take_front(source.size()),
                             shapeOf(to).take_front(target.size()));
    if (i == 0)
      break;
    ArrayRef<Value> tail = source.take_back(i);
    source = source.drop_back(i);
    split(join(from, std::ssize(source), tail), to,
          static_cast<int64_t>(target.size() - j), target.take_back(j));
    target = target.drop_back(j);
  }
  split(join(from, 0, source), to, 0, target);
  return result;
}

Evaluator::Place Evaluator::getSourceOfReshape(Operation *op,
                                               const Place &place) {
  Value source = op->getOperand(0), result = op->getResult(0);
  if (isa<tensor::CastOp>(op))
    return place;
  if (isa<tensor::ReshapeOp>(op))
    return reshape(result, place, source);
  Place before{SmallVector<Value>(shapeOf(source).size(), math.index(0)),
               place.offset};
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    for (auto [index, group] :
         llvm::zip_equal(before.indices, expand.getReassociationIndices()))
      index = join(result, group[0],
                   ArrayRef(place.indices).slice(group[0], group.size()));
    return before;
  }
  for (auto [index, group] : llvm::zip_equal(
           place.indices,
           cast<tensor::CollapseShapeOp>(op).getReassociationIndices()))
    split(index, source, group[0],
          MutableArrayRef(before.indices).slice(group[0], group.size()));
  return before;
}

Evaluator::Place Evaluator::getSourceOfSlice(tensor::ExtractSliceOp op,
                                             const Place &place) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  ArrayRef<Value> indices = place.indices;
  Place before;
  for (auto [dim, offset, stride] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
    Value index = dropped[dim] ? math.index(0) : indices.consume_front();
    before.indices.push_back(
        math.add(math.multiply(index, getIndex(stride)), getIndex(offset)));
  }
  return before;
}
