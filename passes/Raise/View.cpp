//===- View.cpp - Turn a traced element back into a tensor ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/View.h"

#include "Raise/Variables.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// The order, outermost first, in which the variables enumerate the whole of a
/// tensor; nothing if they don't.
static std::optional<SmallVector<int64_t>>
getVariableOrder(ArrayRef<Index> position, ArrayRef<Size> tensorShape,
                 ArrayRef<Size> shape) {
  std::optional<Index> offset = linearize(position, tensorShape);
  if (!offset || getProduct(tensorShape) != getProduct(shape))
    return std::nullopt;
  SmallVector<Digit> digits(offset->getDigits());
  llvm::sort(digits, [](const Digit &a, const Digit &b) {
    return b.weight.precedes(a.weight);
  });
  // A variable with a single value has no digit, and stays where it is.
  SmallVector<int64_t> order;
  ArrayRef<Digit> remaining = digits;
  for (auto [variable, extent] : llvm::enumerate(shape)) {
    if (extent != 1 && remaining.empty())
      return std::nullopt;
    order.push_back(extent == 1 ? static_cast<int64_t>(variable)
                                : remaining.consume_front().variable);
  }
  if (!isPermutationVector(order) ||
      offset != linearize(applyPermutation(getIdentity(shape), order),
                          applyPermutation(shape, order)))
    return std::nullopt;
  return order;
}

/// The position within the box that `element` ranges over, and that box's
/// shape; nothing if it is not a box with static offsets.
static std::optional<std::pair<Position, Shape>> getBox(ShapeFacts &facts,
                                                        const Term &element) {
  Position position;
  Shape box;
  for (auto [index, size] :
       llvm::zip_equal(element.position, facts.getShape(element.value))) {
    ArrayRef<Digit> digits = index.getDigits();
    if (!index.getOffset().isStatic() || digits.size() > 1)
      return std::nullopt;
    if (!digits.empty() &&
        (!digits[0].isWholeVariable() || digits[0].weight != 1))
      return std::nullopt;
    box.push_back(digits.empty() ? 1 : digits[0].extent);
    position.emplace_back(0, digits);
    // An access out of bounds is merely undefined, but such a slice is invalid.
    Size reach = box.back().isStatic() ? box.back() : 1;
    if (size.isStatic() &&
        !index.getOffset().plus(reach).value_or(-1).isAtMost(size))
      return std::nullopt;
  }
  return std::pair(position, box);
}

ViewKind raising::classifyView(ShapeFacts &facts, const Term &element,
                               ArrayRef<Size> shape) {
  if (auto order = getVariableOrder(element.position,
                                    facts.getShape(element.value), shape))
    return isIdentityPermutation(*order) ? ViewKind::Reshape
                                         : ViewKind::Transpose;
  auto box = getBox(facts, element);
  return box && getVariableOrder(box->first, box->second, shape)
             ? ViewKind::Slice
             : ViewKind::Gather;
}

/// Splits the variables so that each indexes one dimension, where it can.
static std::pair<Term, Shape> splitAlongDimensions(const Term &element,
                                                   ArrayRef<Size> shape) {
  Substitution split = splitVariables(shape, element.getDigits());
  Term finer = element;
  if (failed(split.apply(finer.position)))
    return {element, Shape(shape)};
  return {finer, split.extents};
}

ViewKind raising::classifyRegrouped(ShapeFacts &facts, const Term &element,
                                    ArrayRef<Size> shape) {
  auto [finer, extents] = splitAlongDimensions(element, shape);
  return std::min(classifyView(facts, element, shape),
                  classifyView(facts, finer, extents));
}

const Term &raising::chooseCheapest(ShapeFacts &facts, ArrayRef<Term> elements,
                                    ArrayRef<Size> shape) {
  const Term *best = &elements.back();
  ViewKind bestKind = ViewKind::Gather;
  for (const Term &element : llvm::reverse(elements)) {
    if (ViewKind kind = classifyView(facts, element, shape); kind < bestKind)
      std::tie(best, bestKind) = std::pair(&element, kind);
    if (bestKind == ViewKind::Reshape)
      break;
  }
  return *best;
}

RankedTensorType raising::getTensorType(ArrayRef<Size> shape,
                                        Type elementType) {
  return RankedTensorType::get(
      llvm::map_to_vector(shape,
                          [](const Size &size) {
                            return size.isStatic() ? size.getFactor()
                                                   : ShapedType::kDynamic;
                          }),
      elementType);
}

/// Groups the dimensions of `fine` so that each group has a size of `coarse`.
static std::optional<SmallVector<ReassociationIndices>>
groupDimensions(ArrayRef<Size> fine, ArrayRef<Size> coarse) {
  SmallVector<ReassociationIndices> groups(coarse.size());
  size_t dim = 0;
  for (auto [group, size] : llvm::zip_equal(groups, coarse)) {
    bool isLast = &group == &groups.back();
    Size product = 1;
    while (dim < fine.size() && (group.empty() || isLast || product != size)) {
      product = product * fine[dim];
      group.push_back(static_cast<int64_t>(dim++));
    }
    if (group.empty() || product != size)
      return std::nullopt;
  }
  return groups;
}

SmallVector<OpFoldResult> ViewBuilder::materialize(ArrayRef<Size> shape) {
  return llvm::map_to_vector(
      shape, [&](const Size &size) { return facts.materialize(*this, size); });
}

Value ViewBuilder::castTo(Value tensor, Type type) {
  return createOrFold<tensor::CastOp>(type, tensor);
}

Value ViewBuilder::reshape(Value tensor, ArrayRef<Size> from, ArrayRef<Size> to,
                           ArrayRef<OpFoldResult> sizes) {
  Type elementType = getElementTypeOrSelf(tensor);
  tensor = castTo(tensor, getTensorType(from, elementType));
  if (from == to)
    return tensor;
  if (auto groups = groupDimensions(from, to))
    return tensor::CollapseShapeOp::create(
        *this, getTensorType(to, elementType), tensor, *groups);
  if (auto groups = groupDimensions(to, from))
    return tensor::ExpandShapeOp::create(*this, getTensorType(to, elementType),
                                         tensor, *groups, sizes);
  Size flat = getProduct(from);
  return reshape(reshape(tensor, from, flat, {}), flat, to, sizes);
}

Value ViewBuilder::reshape(Value tensor, ArrayRef<Size> from,
                           ArrayRef<Size> to) {
  return reshape(tensor, from, to, materialize(to));
}

Value ViewBuilder::slice(const Term &element, ArrayRef<OpFoldResult> sizes) {
  SmallVector<OpFoldResult> offsets, boxSizes;
  for (const Index &index : element.position) {
    ArrayRef<Digit> digits = index.getDigits();
    offsets.push_back(getIndexAttr(index.getOffset().getFactor()));
    boxSizes.push_back(digits.empty() ? getIndexAttr(1)
                                      : sizes[digits[0].variable]);
  }
  SmallVector<OpFoldResult> strides(offsets.size(), getIndexAttr(1));
  return tensor::ExtractSliceOp::create(*this, element.value, offsets, boxSizes,
                                        strides);
}

Value ViewBuilder::compute(const Index &index) {
  auto number = [&](const Size &size) {
    return getValueOrCreateConstantIndexOp(*this, getLoc(),
                                           facts.materialize(*this, size));
  };
  Value sum = number(index.getOffset());
  for (const Digit &digit : index.getDigits()) {
    Value term = linalg::IndexOp::create(*this, digit.variable);
    term = createOrFold<arith::DivUIOp>(term, number(digit.stride));
    if (digit.radix)
      term = createOrFold<arith::RemUIOp>(term, number(*digit.radix));
    term = createOrFold<arith::MulIOp>(term, number(digit.weight));
    sum = createOrFold<arith::AddIOp>(term, sum);
  }
  return sum;
}

Value ViewBuilder::extract(const Term &term) {
  if (!term.isElement())
    return term.value;
  SmallVector<Value> indices = llvm::map_to_vector(
      term.position, [&](const Index &index) { return compute(index); });
  return tensor::ExtractOp::create(*this, term.value, indices);
}

Value ViewBuilder::generate(ValueRange inputs, ArrayRef<OpFoldResult> sizes,
                            Type elementType,
                            function_ref<Value(ValueRange)> body) {
  Value init = tensor::EmptyOp::create(*this, sizes, elementType);
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              getMultiDimIdentityMap(sizes.size()));
  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::parallel);
  auto generic = linalg::GenericOp::create(*this, init.getType(), inputs, init,
                                           maps, iterators);
  SmallVector<Type> types = llvm::map_to_vector(
      generic->getOperands(), [](Value v) { return getElementTypeOrSelf(v); });
  InsertionGuard guard(*this);
  Block *block = createBlock(&generic.getRegion(), {}, types,
                             SmallVector<Location>(types.size(), getLoc()));
  linalg::YieldOp::create(*this, body(block->getArguments().drop_back()));
  return generic.getResult(0);
}

Value ViewBuilder::map(ValueRange inputs, Type elementType,
                       function_ref<Value(ValueRange)> body) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(*this, getLoc(), inputs.front());
  return generate(inputs, sizes, elementType, body);
}

Value ViewBuilder::view(const Term &element, ArrayRef<Size> shape,
                        ArrayRef<OpFoldResult> sizes) {
  Value tensor = element.value;
  Shape tensorShape = facts.getShape(tensor);
  auto order = getVariableOrder(element.position, tensorShape, shape);
  if (auto box = order ? std::nullopt : getBox(facts, element)) {
    order = getVariableOrder(box->first, box->second, shape);
    if (order)
      std::tie(tensor, tensorShape) =
          std::pair(slice(element, sizes), box->second);
  }
  if (!order)
    return generate({}, sizes, element.getType(),
                    [&](ValueRange) { return extract(element); });

  tensor = reshape(tensor, tensorShape, applyPermutation(shape, *order),
                   applyPermutation(sizes, *order));
  if (isIdentityPermutation(*order))
    return tensor;
  Value init = tensor::EmptyOp::create(*this, sizes, element.getType());
  return linalg::TransposeOp::create(*this, tensor, init,
                                     invertPermutationVector(*order))
      ->getResult(0);
}

Value ViewBuilder::view(const Term &element, ArrayRef<Size> shape) {
  return view(element, shape, materialize(shape));
}

Value ViewBuilder::regroup(const Term &element, ArrayRef<Size> shape) {
  auto [finer, extents] = splitAlongDimensions(element, shape);
  if (classifyView(facts, element, shape) <=
      classifyView(facts, finer, extents))
    return view(element, shape);
  return reshape(view(finer, extents), extents, shape);
}

Value ViewBuilder::viewLike(const Term &element, Value like) {
  // The tensor's own sizes are at hand wherever it is, unlike the symbols.
  Shape shape = facts.getShape(like);
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, size] : llvm::enumerate(shape))
    sizes.push_back(size.isStatic()
                        ? facts.materialize(*this, size)
                        : tensor::DimOp::create(*this, like, dim).getResult());
  return castTo(view(element, shape, sizes),
                cast<TensorType>(like.getType()).clone(element.getType()));
}

Value ViewBuilder::fill(ArrayRef<Size> shape, Value scalar) {
  Value init =
      tensor::EmptyOp::create(*this, materialize(shape), scalar.getType());
  return linalg::FillOp::create(*this, scalar, init).getResult(0);
}
