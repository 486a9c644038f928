//===- View.h - Turn a traced element back into a tensor ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The view of a term over a shape is the tensor whose element (i, j, ...) is
// that term, with variables 0, 1, ... set to i, j, ....
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_VIEW_H
#define SLUICE_PASSES_RAISE_VIEW_H

#include "Raise/Tracer.h"
#include "Support/KernelBuilder.h"

namespace mlir::sluice::raising {

/// What it takes to make a view, cheapest first.
enum class ViewKind : uint8_t { Reshape, Transpose, Slice, Gather };

ViewKind classifyView(ShapeFacts &facts, const Term &element,
                      ArrayRef<Size> shape);

/// The same for `ViewBuilder::regroup`.
ViewKind classifyRegrouped(ShapeFacts &facts, const Term &element,
                           ArrayRef<Size> shape);

/// The cheapest to view of some equal elements; of equally cheap ones, the
/// last.
const Term &chooseCheapest(ShapeFacts &facts, ArrayRef<Term> elements,
                           ArrayRef<Size> shape);

/// The tensor type that has the static ones of the sizes in `shape`.
RankedTensorType getTensorType(ArrayRef<Size> shape, Type elementType);

/// Builds the tensors that raised ops take and give.
class ViewBuilder : public KernelBuilder {
public:
  ViewBuilder(Location loc, const OpBuilder &builder, ShapeFacts &facts)
      : KernelBuilder(loc, builder), facts(facts) {}

  /// The view of `element` over `shape`.
  Value view(const Term &element, ArrayRef<Size> shape);
  /// The same, with the shape and the static sizes of an existing tensor.
  Value viewLike(const Term &element, Value like);

  /// The same as `view`, but a variable that runs over several dimensions costs
  /// no gather.
  Value regroup(const Term &element, ArrayRef<Size> shape);

  /// `tensor` in another shape with as many elements.
  Value reshape(Value tensor, ArrayRef<Size> from, ArrayRef<Size> to);

  Value fill(ArrayRef<Size> shape, Value scalar);
  /// Applies `body` to the elements of tensors that have one shape.
  Value map(ValueRange inputs, Type elementType,
            function_ref<Value(ValueRange)> body);
  Value castTo(Value tensor, Type type);

  ShapeFacts &getFacts() { return facts; }
  SmallVector<OpFoldResult> materialize(ArrayRef<Size> shape);

  /// An elementwise op. In its body, variable `i` is the index of loop `i`.
  Value generate(ValueRange inputs, ArrayRef<OpFoldResult> sizes,
                 Type elementType, function_ref<Value(ValueRange)> body);
  /// An index or a term, as a scalar in such a body.
  Value compute(const Index &index);
  Value extract(const Term &term);

private:
  Value view(const Term &element, ArrayRef<Size> shape,
             ArrayRef<OpFoldResult> sizes);
  Value reshape(Value tensor, ArrayRef<Size> from, ArrayRef<Size> to,
                ArrayRef<OpFoldResult> sizes);
  Value slice(const Term &element, ArrayRef<OpFoldResult> sizes);

  ShapeFacts &facts;
};

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_VIEW_H
