//===- RaiseQuantize.cpp - Rewrite block quantisation to sluice.quantize --===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Quantization.h"
#include "Raise/Raiser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

namespace {

/// A tensor of the source that holds the scales, or `factor` over them.
struct ScaleCopy {
  Value tensor;
  /// The block of each of its elements.
  Position position;
  bool isReciprocal;
  double factor;
};

} // namespace

static Shape getGrid(ShapeFacts &facts, Value tensor, ArrayRef<int64_t> block) {
  Shape grid;
  for (auto [size, blockSize] : llvm::zip_equal(facts.getShape(tensor), block))
    grid.push_back(facts.countBlocks(size, blockSize));
  return grid;
}

static bool isNearlyOne(double number) {
  return std::abs(number - 1) <= std::numeric_limits<float>::epsilon();
}

static std::optional<ScaleCopy>
matchScaleCopy(ShapeFacts &facts, const Quantization &match, Value tensor) {
  Tracer tracer(facts);
  std::optional<ScaleFormula> formula =
      matchScale(tracer, tracer.getElement(tensor), facts.getShape(tensor));
  if (!formula || formula->isPowerOfTwo != match.scale.isPowerOfTwo ||
      formula->floor != match.scale.floor)
    return std::nullopt;
  double ratio = formula->coefficient / match.coefficient;
  Type type = getElementTypeOrSelf(tensor);
  if ((!formula->isReciprocal && !isNearlyOne(ratio)) ||
      !(isWide(type) || isa<Float8E8M0FNUType>(type)))
    return std::nullopt;
  for (const Term &source : formula->source.elements) {
    if (source.value != match.input.value)
      continue;
    std::optional<GridCell> cell = findCell(facts, *formula, source);
    if (cell && cell->block == match.block)
      return ScaleCopy{tensor, cell->position, formula->isReciprocal,
                       isNearlyOne(ratio) ? 1 : 1 / ratio};
  }
  return std::nullopt;
}

/// The maximum, and the tensors with an element per block that derive from it.
static SetVector<Value> findPerBlockTensors(ShapeFacts &facts,
                                            const Quantization &match) {
  constexpr size_t kMaxTensors = 64;
  Size numBlocks = getProduct(getGrid(facts, match.input.value, match.block));
  SetVector<Value> tensors;
  tensors.insert(match.scale.reductions.front());
  for (size_t i = 0; i < std::min(tensors.size(), kMaxTensors); ++i)
    for (Operation *user : tensors[i].getUsers())
      for (Value result : user->getResults())
        if (isPlainTensor(facts, result) &&
            getProduct(facts.getShape(result)) == numBlocks)
          tensors.insert(result);
  return tensors;
}

/// Q6: whether a logarithm of the maximum has a use beyond `replaced`. It
/// rounds up just below a power of two, where the op's exact exponent does not,
/// so such a use would be out by a factor of two against the op's values.
static bool keepsLogarithm(ArrayRef<Value> perBlock,
                           const DenseSet<Value> &replaced) {
  SetVector<Operation *> reached;
  for (Value tensor : perBlock)
    for (Operation *user : tensor.getUsers())
      user->walk([&](math::Log2Op) { reached.insert(user); });
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i];
    // A gather uses its tensor from inside a linalg op.
    if (auto around = op->getParentOfType<linalg::LinalgOp>())
      reached.insert(around);
    else if (op->getNumResults() == 0)
      return true;
    else
      for (Value result : op->getResults())
        for (OpOperand &use : result.getUses())
          if (!replaced.contains(result) && !usesOnlyShape(use))
            reached.insert(use.getOwner());
  }
  return false;
}

static void replaceScaleCopy(Raiser &raiser, const ScaleCopy &copy,
                             Value scales) {
  // The source's f32 scales differ from the op's by a rounding at most, so they
  // are not worth a gather.
  Term element{scales, copy.position};
  ShapeFacts &facts = raiser.getFacts();
  if (element.getType().isF32() &&
      classifyView(facts, element, facts.getShape(copy.tensor)) >
          ViewKind::Transpose)
    return;
  ViewBuilder b = raiser.after(copy.tensor.getDefiningOp());
  Value view = b.viewLike(element, copy.tensor);
  Type type = getElementTypeOrSelf(copy.tensor);
  if (copy.isReciprocal || type != element.getType())
    view = b.map(view, type, [&](ValueRange scale) {
      Value number = b.convertFloat(scale[0], b.getF32Type());
      if (copy.isReciprocal) {
        Value factor = arith::ConstantOp::create(
            b, b.getF32FloatAttr(static_cast<float>(copy.factor)));
        number = arith::DivFOp::create(b, factor, number);
      }
      return b.convertFloat(number, type);
    });
  raiser.replace(copy.tensor, b.castTo(view, copy.tensor.getType()));
}

/// The op handles partial blocks, so it can do without padding that only
/// completes them, and without the widening that came before the padding.
static Value stripPadding(ShapeFacts &facts, const Quantization &match) {
  Tracer tracer(facts);
  Value padded = match.input.value, input = getUnpadded(tracer, padded);
  if (!input || !isPlainTensor(facts, input) ||
      getGrid(facts, input, match.block) != getGrid(facts, padded, match.block))
    return padded;
  Term identity = tracer.getElement(input);
  for (const Term &element : tracer.follow(identity).elements)
    if (isWide(element.getType()) && !element.getType().isF32() &&
        element.position == identity.position &&
        isPlainTensor(facts, element.value) &&
        facts.getShape(element.value) == facts.getShape(input))
      return element.value;
  return input;
}

/// Pads quantised values as the source padded their input.
static Value padLike(ViewBuilder &b, Value values, Value padded) {
  auto pad = padded.getDefiningOp<tensor::PadOp>();
  Type type = getElementTypeOrSelf(values);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  values = b.castTo(values, pad.getSourceType().clone(type));
  return tensor::PadOp::create(b, pad.getResultType().clone(type), values,
                               pad.getMixedLowPad(), pad.getMixedHighPad(),
                               zero);
}

void raising::raiseQuantize(Raiser &raiser, Operation *op) {
  if (op->getNumResults() == 0 ||
      !(isa<linalg::LinalgOp>(op) || op->hasTrait<OpTrait::Elementwise>()))
    return;
  ShapeFacts &facts = raiser.getFacts();
  Value result = op->getResult(0);
  std::optional<Quantization> match = matchQuantization(facts, result);
  if (!match)
    return;
  SetVector<Value> perBlock = findPerBlockTensors(facts, *match);
  SmallVector<ScaleCopy, 0> copies;
  DenseSet<Value> replaced = {result};
  for (Value tensor : perBlock) {
    if (std::optional<ScaleCopy> copy = matchScaleCopy(facts, *match, tensor)) {
      copies.push_back(*copy);
      replaced.insert(tensor);
    }
  }
  if (match->scale.isPowerOfTwo &&
      keepsLogarithm(perBlock.getArrayRef(), replaced)) {
    NearMissReporter(result.getLoc(), QuantizeOp::getOperationName())(
        "Q6", "its exponent has a use other than as the scale");
    return;
  }
  Value input = stripPadding(facts, *match);

  // The first reduction has the input at hand, and precedes all that changes.
  ViewBuilder b = raiser.after(op);
  b.setInsertionPoint(match->scale.reductions.back().getDefiningOp());
  Shape shape = facts.getShape(input);
  Type scaleType = match->scale.isPowerOfTwo
                       ? Type(b.getType<Float8E8M0FNUType>())
                       : Type(b.getF32Type());
  std::array<Type, 2> types = {
      getTensorType(shape, getElementTypeOrSelf(result)),
      getTensorType(getGrid(facts, input, match->block), scaleType)};
  auto floor = static_cast<float>(match->scale.floor);
  auto quantize = QuantizeOp::create(
      b, TypeRange(types),
      b.castTo(input, getTensorType(shape, getElementTypeOrSelf(input))),
      /*buffers=*/ValueRange(), b.getDenseI64ArrayAttr(match->block),
      floor > 0 ? b.getF32FloatAttr(floor) : FloatAttr());

  b.setInsertionPointAfter(op);
  Term values{quantize.getValues(), match->input.position};
  if (input != match->input.value) {
    values.value = padLike(b, values.value, match->input.value);
    values = chooseCheapest(facts, Tracer(facts).follow(values).elements,
                            facts.getShape(result));
  }
  raiser.replace(result, b.viewLike(values, result));
  for (const ScaleCopy &copy : copies)
    replaceScaleCopy(raiser, copy, quantize.getScales());
}
