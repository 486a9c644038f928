//===- Quantization.cpp - Recognise block quantisation --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Raise/Quantization.h"

#include "Raise/Raiser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

namespace {

class QuantizationMatcher {
public:
  QuantizationMatcher(ShapeFacts &facts, Value tensor)
      : facts(facts), tracer(facts), tensor(tensor),
        type(getElementTypeOrSelf(tensor)), shape(facts.getShape(tensor)),
        decline(tensor.getLoc(), QuantizeOp::getOperationName()) {}

  std::optional<Quantization> match();

private:
  void peelRounding(const Origin &cast);
  SmallVector<Factor, 0>
  factorizeQuotient(const Origin &cast,
                    function_ref<bool(const Origin &)> shouldSplit);
  std::optional<ScaleFormula> findScale(ArrayRef<Factor> factors);
  LogicalResult checkRounding(const Origin &cast);
  LogicalResult checkClamp(bool isPowerOfTwo);
  std::optional<Quantization> findInput(const Factor &dividend,
                                        const ScaleFormula &scale);

  ShapeFacts &facts;
  Tracer tracer;
  Value tensor;
  Type type;
  Shape shape;
  NearMissReporter decline;
  /// What is cast, without its clamps and its rounding to an integer.
  Clamp quotient;
  Operation *integerRounding = nullptr;
};

} // namespace

static double getLargestValue(Type type) {
  if (auto floatType = dyn_cast<FloatType>(type))
    return APFloat::getLargest(floatType.getFloatSemantics()).convertToDouble();
  return std::numeric_limits<int8_t>::max();
}

static auto toText(double number) { return llvm::format("%.7g", number); }

Value raising::getUnpadded(Tracer &tracer, Value tensor) {
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  Value padding = pad ? pad.getConstantPaddingValue() : nullptr;
  if (!padding || !pad.hasZeroLowPad() ||
      matchConstant(tracer, Term{padding, {}}) != 0.0)
    return nullptr;
  return pad.getSource();
}

void QuantizationMatcher::peelRounding(const Origin &cast) {
  quotient.operand = tracer.follow(cast.term.getOperand(0));
  // This cast divides by itself, after any clamp.
  if (cast.is<arith::ScalingTruncFOp>())
    return;
  quotient.absorbBounds(tracer);
  if (!quotient.operand.is<math::RoundEvenOp, math::RoundOp, math::FloorOp,
                           math::CeilOp, math::TruncOp>())
    return;
  integerRounding = quotient.operand.term.getOp();
  quotient.operand = tracer.follow(quotient.operand.term.getOperand(0));
  quotient.absorbBounds(tracer);
}

SmallVector<Factor, 0> QuantizationMatcher::factorizeQuotient(
    const Origin &cast, function_ref<bool(const Origin &)> shouldSplit) {
  // Starting at the first element keeps all of them among the factor's.
  const Origin &origin = quotient.operand;
  SmallVector<Factor, 0> factors = factorize(
      tracer, origin.elements.empty() ? origin.term : origin.elements.front(),
      shouldSplit);
  if (cast.is<arith::ScalingTruncFOp>())
    factors.push_back({tracer.follow(cast.term.getOperand(1)), true});
  return factors;
}

std::optional<ScaleFormula>
QuantizationMatcher::findScale(ArrayRef<Factor> factors) {
  for (const Factor &factor : factors)
    if (std::optional<ScaleFormula> scale = matchScale(tracer, factor, shape);
        scale && scale->isReciprocal &&
        scale->floor <= std::numeric_limits<float>::max())
      return scale;
  return std::nullopt;
}

LogicalResult QuantizationMatcher::checkRounding(const Origin &cast) {
  if (cast.is<arith::FPToUIOp>())
    return decline("Q1", "it gives unsigned integers");
  if (!isSupportedNarrow(type))
    return decline("Q1", "it gives {0}", type);
  std::optional<arith::RoundingMode> mode;
  if (auto plain = cast.getOp<arith::TruncFOp>())
    mode = plain.getRoundingmode();
  if (auto scaling = cast.getOp<arith::ScalingTruncFOp>()) {
    mode = scaling.getRoundingmode();
    if (!isa<Float8E8M0FNUType>(getElementTypeOrSelf(scaling.getScale())))
      return decline("Q2", "the cast rounds its scale to a power of two");
  }
  bool isNearestEven =
      type.isInteger()
          ? isa_and_present<math::RoundEvenOp>(integerRounding)
          : !integerRounding &&
                (!mode || mode == arith::RoundingMode::to_nearest_even);
  if (!isNearestEven)
    return decline("Q1", "it does not round to the nearest even value of {0}",
                   type);
  return success();
}

LogicalResult QuantizationMatcher::checkClamp(bool isPowerOfTwo) {
  double largest = getLargestValue(type);
  double lower = quotient.lower, upper = quotient.upper;
  if (lower > -largest || upper < largest)
    return decline("Q4",
                   "it clamps to [{0}, {1}], which cuts off values of {2}",
                   toText(lower), toText(upper), type);
  // Only a power-of-two scale lets the quotient pass the largest value. Without
  // a clamp it then becomes NaN or undefined, unless the type has a number for
  // it: an infinity, or -128.
  bool saturates = lower == -largest && upper == largest;
  if (type.isInteger())
    saturates = lower == -largest;
  else if (!APFloat::semanticsHasInf(cast<FloatType>(type).getFloatSemantics()))
    saturates = true;
  if (isPowerOfTwo && !saturates)
    return decline("Q4", "it does not saturate at {0}", toText(largest));
  return success();
}

/// Finds the tensor whose blocks give the scale, and that holds the dividend in
/// the very block of its scale.
std::optional<Quantization>
QuantizationMatcher::findInput(const Factor &dividend,
                               const ScaleFormula &scale) {
  std::optional<Quantization> best;
  auto getCost = [&](const Term &input) {
    return std::pair(input.getType().getIntOrFloatBitWidth(),
                     classifyView(facts, input, shape));
  };
  for (const Term &source : llvm::reverse(scale.source.elements)) {
    Value unpadded = getUnpadded(tracer, source.value);
    const Term *element = llvm::find_if(dividend.elements, [&](const Term &t) {
      return t.value == source.value || t.value == unpadded;
    });
    if (element == dividend.elements.end() || !isWide(source.getType()) ||
        !isPlainTensor(facts, source.value))
      continue;
    Term input{source.value, element->position};
    std::optional<GridCell> cell = findCell(facts, scale, source);
    auto isInCell = [](const Index &index, int64_t block, const Index &cell) {
      auto parts = index.divide(block);
      return block == kWholeDimension || (parts && parts->first == cell);
    };
    if (!cell ||
        !llvm::all_of(
            llvm::zip_equal(input.position, cell->block, cell->position),
            [&](auto dim) { return std::apply(isInCell, dim); }))
      continue;
    if (!best || getCost(input) < getCost(best->input))
      best = Quantization{input, cell->block, scale};
  }
  return best;
}

std::optional<Quantization> QuantizationMatcher::match() {
  Origin cast = tracer.follow(tracer.getElement(tensor));
  // A later copy of the values is not the cast.
  if (cast.elements.size() != 1 ||
      !cast.is<arith::TruncFOp, arith::ScalingTruncFOp, arith::FPToSIOp,
               arith::FPToUIOp>())
    return std::nullopt;
  peelRounding(cast);

  // The dividend may be a product itself. So find the scale first, and then
  // split only as far as the tensor that the scale is computed from.
  SmallVector<Factor, 0> factors =
      factorizeQuotient(cast, [](const Origin &) { return true; });
  if (factors.size() == 1)
    return std::nullopt;
  tracer.refill();
  std::optional<ScaleFormula> scale = findScale(factors);
  if (!scale)
    return decline("Q2", "its scale is not computed from a block's largest "
                         "magnitude as the op's is");
  if (failed(checkRounding(cast)) || failed(checkClamp(scale->isPowerOfTwo)))
    return std::nullopt;

  DenseSet<Value> sources;
  for (const Term &source : scale->source.elements)
    sources.insert_range(
        std::array{source.value, getUnpadded(tracer, source.value)});
  auto isSource = [&](const Origin &origin) {
    return llvm::any_of(origin.elements, [&](const Term &element) {
      return sources.contains(element.value);
    });
  };
  factors = factorizeQuotient(cast, std::not_fn(isSource));
  double multiplier = extractCoefficient(factors);
  const Factor *dividend = llvm::find_if(factors, isSource);
  if (dividend == factors.end() || dividend->isDivisor)
    return decline("Q5", "the maximum is not that of the tensor it divides");
  if (factors.size() != 2)
    return decline("Q2", "there are further factors beside the scale");

  double largest = getLargestValue(type);
  double expected =
      scale->isPowerOfTwo ? std::exp2(std::ilogb(largest)) : largest;
  double actual = multiplier / scale->coefficient;
  // A constant such as 1/448 has been rounded to f32.
  if (!(std::abs(actual / expected - 1) <=
        std::numeric_limits<float>::epsilon()))
    return decline("Q3", "it scales the largest magnitude{0} to {1}, not {2}",
                   scale->isPowerOfTwo ? "'s binade" : "", toText(actual),
                   toText(expected));

  std::optional<Quantization> quantization = findInput(*dividend, *scale);
  if (!quantization)
    return decline("Q5", "the maximum is not taken over the aligned block of "
                         "each element");
  quantization->coefficient = 1 / expected;
  return quantization;
}

std::optional<Quantization> raising::matchQuantization(ShapeFacts &facts,
                                                       Value tensor) {
  if (!isNarrow(getElementTypeOrSelf(tensor)) || !isPlainTensor(facts, tensor))
    return std::nullopt;
  return QuantizationMatcher(facts, tensor).match();
}
