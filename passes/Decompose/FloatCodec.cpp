//===- FloatCodec.cpp - Float conversions in integer arithmetic -----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decompose/FloatCodec.h"

#include "Decompose/Clamps.h"
#include "Decompose/Formulas.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;
using arith::RoundingMode;
using formulas::withElements;

namespace {

/// The bit layout of a floating-point type.
struct Format {
  explicit Format(Type type)
      : semantics(cast<FloatType>(type).getFloatSemantics()),
        width(type.getIntOrFloatBitWidth()),
        mantissa(APFloat::semanticsPrecision(semantics) - 1),
        minExponent(APFloat::semanticsMinExponent(semantics)) {}

  static int64_t getCode(const APFloat &value) {
    return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
  }
  int64_t getCode(double number) const {
    APFloat value(number);
    bool losesInfo = false;
    value.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
    return getCode(value);
  }
  int64_t getMagnitudeMask() const { return llvm::maxIntN(width); }
  int64_t getLargest() const { return getCode(APFloat::getLargest(semantics)); }
  int64_t getNan() const { return getCode(APFloat::getNaN(semantics)); }
  bool hasInfinity() const { return APFloat::semanticsHasInf(semantics); }
  /// The FNUZ types use the code of -0 for their only NaN.
  bool hasNegativeZero() const { return getNan() != getMagnitudeMask() + 1; }

  const llvm::fltSemantics &semantics;
  int64_t width;
  int64_t mantissa;
  /// The exponent of the smallest normal number.
  int64_t minExponent;
};

} // namespace

static Int getBits(KernelBuilder &b, Value value) {
  Type bits =
      b.getIntegerType(getElementTypeOrSelf(value).getIntOrFloatBitWidth());
  return b.wrap(
      arith::BitcastOp::create(b, withElements(value.getType(), bits), value));
}

static Value fromBits(KernelBuilder &b, Value bits, Type elements) {
  return arith::BitcastOp::create(b, withElements(bits.getType(), elements),
                                  bits);
}

/// Zero-extends or truncates a scalar or vector of integers.
static Int resize(KernelBuilder &b, Value bits, int64_t width) {
  Type type = withElements(bits.getType(), b.getIntegerType(width));
  if (width > getElementTypeOrSelf(bits).getIntOrFloatBitWidth())
    return b.wrap(arith::ExtUIOp::create(b, type, bits));
  return b.wrap(arith::TruncIOp::create(b, type, bits));
}

/// A constant of the type of `like`.
static Int number(KernelBuilder &b, Value like, int64_t value) {
  return b.constant(like.getType(), value);
}

template <typename OpT>
static Int apply(KernelBuilder &b, Value lhs, Int::Operand rhs) {
  return b.wrap(b.createOrFold<OpT>(
      lhs, rhs.value ? rhs.value : Value(number(b, lhs, rhs.number))));
}

static Int shiftLeft(KernelBuilder &b, Value bits, Int::Operand amount) {
  return apply<arith::ShLIOp>(b, bits, amount);
}

static Int shiftRight(KernelBuilder &b, Value bits, Int::Operand amount) {
  return apply<arith::ShRUIOp>(b, bits, amount);
}

/// `condition ? code : otherwise`.
static Int replaceIf(KernelBuilder &b, Value condition, int64_t code,
                     Value otherwise) {
  return b.wrap(arith::SelectOp::create(b, condition,
                                        number(b, otherwise, code), otherwise));
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

Value mlir::sluice::decodeFloat(KernelBuilder &b, Value value) {
  Type elements = getElementTypeOrSelf(value);
  Type f32 = b.getF32Type();
  Format narrow(elements);
  Format wide(f32);
  int64_t shift = wide.mantissa - narrow.mantissa;
  Int bits = resize(b, getBits(b, value), wide.width);
  if (elements.isBF16())
    return fromBits(b, shiftLeft(b, bits, shift), f32);
  if (isa<Float8E8M0FNUType>(elements)) {
    // The smallest code is 2^-127, which is subnormal in f32.
    Int power = apply<arith::MaxUIOp>(b, shiftLeft(b, bits, shift),
                                      wide.getCode(0x1p-127));
    return fromBits(
        b, replaceIf(b, bits.equals(narrow.getNan()), wide.getNan(), power),
        f32);
  }

  Int magnitude = bits & narrow.getMagnitudeMask();
  int64_t rebias = (narrow.minExponent - wide.minExponent) << wide.mantissa;
  Value normal = fromBits(b, shiftLeft(b, magnitude, shift) + rebias, f32);
  // Read as a normal number, the subnormal t * 0.m gives v = t/2 * 1.m, where t
  // is the smallest normal. So it is 2v - t, which is below v only if v < t.
  double smallest = std::ldexp(1.0, static_cast<int>(narrow.minExponent));
  Value twice = arith::AddFOp::create(b, normal, normal);
  Value subnormal =
      arith::SubFOp::create(b, twice, b.real(normal.getType(), smallest));
  Int result =
      apply<arith::MinSIOp>(b, getBits(b, normal), getBits(b, subnormal));

  Int isSpecial = narrow.hasNegativeZero()
                      ? magnitude >= narrow.getLargest() + 1
                      : bits.equals(narrow.getNan());
  int64_t special =
      narrow.hasInfinity() ? wide.getLargest() + 1 : wide.getNan();
  result = result | replaceIf(b, isSpecial, special, number(b, result, 0));
  Int sign = shiftLeft(b, bits ^ magnitude, wide.width - narrow.width);
  return fromBits(b, result | sign, f32);
}

//===----------------------------------------------------------------------===//
// Encoding
//===----------------------------------------------------------------------===//

/// For a directed rounding mode, whether it rounds the magnitude up.
static Value roundsUp(KernelBuilder &b, RoundingMode mode, Int isNegative) {
  if (mode == RoundingMode::toward_zero)
    return number(b, isNegative, 0);
  return mode == RoundingMode::downward ? isNegative : isNegative ^ 1;
}

static bool isDirected(RoundingMode mode) {
  return mode != RoundingMode::to_nearest_even &&
         mode != RoundingMode::to_nearest_away;
}

/// `magnitude / 2^shift`, rounded.
static Int shiftAndRound(KernelBuilder &b, Int magnitude, Int shift,
                         RoundingMode mode, Int isNegative) {
  Int unit = shiftLeft(b, number(b, shift, 1), shift);
  Int increment = shiftRight(b, unit, 1);
  if (mode == RoundingMode::to_nearest_even)
    increment = increment - 1 + (shiftRight(b, magnitude, shift) & 1);
  else if (isDirected(mode))
    increment = b.wrap(arith::SelectOp::create(b, roundsUp(b, mode, isNegative),
                                               unit - 1, number(b, unit, 0)));
  return shiftRight(b, magnitude + increment, shift);
}

static Int encodePowerOfTwo(KernelBuilder &b, Int magnitude, const Format &wide,
                            RoundingMode mode, Int isNegative) {
  // With only the implicit bit to be even or odd, a tie always goes up.
  if (mode == RoundingMode::to_nearest_even)
    mode = RoundingMode::to_nearest_away;
  int64_t rebias = -126 - wide.minExponent;
  Int code = shiftAndRound(b, magnitude, number(b, magnitude, wide.mantissa),
                           mode, isNegative);
  // Nothing lies below 2^-127, which is subnormal in f32.
  int64_t firstAbove =
      isDirected(mode) ? wide.getCode(0x1p-127) + 1 : wide.getCode(0x1.8p-127);
  return replaceIf(b, magnitude < firstAbove, 0, code - rebias);
}

/// The code of a magnitude, as if the exponent had no upper limit.
static Int encodeMagnitude(KernelBuilder &b, Int magnitude, const Format &wide,
                           const Format &narrow, RoundingMode mode,
                           Int isNegative) {
  Int shift = number(b, magnitude, wide.mantissa - narrow.mantissa);
  // The wide type's exponent field for the narrow type's smallest normal.
  int64_t normal = narrow.minExponent - wide.minExponent + 1;
  if (normal > 1) {
    // This rebiases a normal number. Of a smaller one it leaves the mantissa
    // and implicit bit, which lose one more place for each missing power of 2.
    Int exponent = apply<arith::MaxUIOp>(
        b, shiftRight(b, magnitude, wide.mantissa).min(normal), 1);
    magnitude = magnitude - shiftLeft(b, exponent - 1, wide.mantissa);
    shift = (shift + normal - exponent).min(wide.mantissa + 2);
  }
  return shiftAndRound(b, magnitude, shift, mode, isNegative);
}

Value mlir::sluice::encodeFloat(KernelBuilder &b, Value value,
                                FloatType elements, RoundingMode mode) {
  Format wide(getElementTypeOrSelf(value));
  Format narrow(elements);
  bool isPowerOfTwo = isa<Float8E8M0FNUType>(elements);
  Int bits = getBits(b, value);
  Int magnitude = bits & wide.getMagnitudeMask();
  Int isNegative = magnitude < (isPowerOfTwo ? magnitude : bits);
  Int code =
      isPowerOfTwo
          ? encodePowerOfTwo(b, magnitude, wide, mode, isNegative)
          : encodeMagnitude(b, magnitude, wide, narrow, mode, isNegative);

  // In every format, the code after the largest is infinity or NaN.
  int64_t infinity = wide.getLargest() + 1;
  Int limit = number(b, code, narrow.getLargest() + 1);
  if (isDirected(mode)) {
    Int saturates =
        (magnitude < infinity) & (b.wrap(roundsUp(b, mode, isNegative)) ^ 1);
    limit = replaceIf(b, saturates, narrow.getLargest(), limit);
  }
  code = code.min(limit);
  if (narrow.hasInfinity())
    code = replaceIf(b, magnitude >= infinity + 1, narrow.getNan(), code);

  if (!isPowerOfTwo) {
    Int sign = shiftRight(b, bits ^ magnitude, wide.width - narrow.width);
    if (!narrow.hasNegativeZero())
      sign = replaceIf(b, code.equals(0), 0, sign);
    code = code | sign;
  }
  return fromBits(b, resize(b, code, narrow.width), elements);
}

//===----------------------------------------------------------------------===//
// NVIDIA's instructions
//===----------------------------------------------------------------------===//

bool mlir::sluice::hasNvidiaConvert(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (!isa<ShapedType>(type) ||
          (vector && vector.getRank() == 1 && !vector.isScalable())) &&
         isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(type));
}

/// Converts a scalar or vector two elements at a time. `convert` gives a vector
/// of two.
static Value convertPairs(KernelBuilder &b, Value value,
                          function_ref<Value(Value, Value)> convert) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return vector::ExtractOp::create(b, convert(value, value), 0);
  ValueRange inputs = vector::ToElementsOp::create(b, value).getResults();
  SmallVector<Value> outputs;
  for (size_t i = 0; i < inputs.size(); i += 2) {
    Value pair = convert(inputs[i], inputs[std::min(i + 1, inputs.size() - 1)]);
    llvm::append_range(outputs,
                       vector::ToElementsOp::create(b, pair).getResults());
  }
  outputs.truncate(inputs.size());
  return vector::FromElementsOp::create(b, type.clone(outputs[0].getType()),
                                        outputs);
}

Value mlir::sluice::decodeFloatOnNvidia(KernelBuilder &b, Value value) {
  Value halves =
      convertPairs(b, getBits(b, value), [&](Value low, Value high) -> Value {
        Value pair = vector::FromElementsOp::create(
            b, VectorType::get(2, b.getI8Type()), ValueRange{low, high});
        return NVVM::ConvertF8x2ToF16x2Op::create(
            b, VectorType::get(2, b.getF16Type()), pair, /*relu=*/false,
            getElementTypeOrSelf(value));
      });
  return b.convertFloat(halves, b.getF32Type());
}

Value mlir::sluice::encodeFloatOnNvidia(KernelBuilder &b, Value value,
                                        FloatType elements) {
  double largest =
      APFloat::getLargest(elements.getFloatSemantics()).convertToDouble();
  Value input = skipSaturation(value, largest);
  Int code = b.wrap(convertPairs(b, input, [&](Value low, Value high) -> Value {
    return NVVM::ConvertF32x2ToF8x2Op::create(
        b, VectorType::get(2, b.getI8Type()), high, low,
        NVVM::FPRoundingMode::RN, NVVM::SaturationMode::SATFINITE,
        /*relu=*/false, elements);
  }));

  if (findLargestMagnitude(value) <= largest)
    return fromBits(b, code, elements);

  // The instruction always saturates, so step to the next code where `truncf`
  // overflows: from halfway between the two on, with the tie going to even.
  Format wide(b.getF32Type());
  Format narrow(elements);
  int64_t shift = wide.mantissa - narrow.mantissa;
  int64_t rebias = (narrow.minExponent - wide.minExponent) << wide.mantissa;
  int64_t halfway = ((2 * narrow.getLargest() + 1) << (shift - 1)) + rebias;
  int64_t first = halfway + (narrow.getLargest() % 2 == 0 ? 1 : 0);
  Int magnitude = getBits(b, value) & wide.getMagnitudeMask();
  Int overflows = (magnitude - first) < wide.getLargest() + 2 - first;
  return fromBits(b, code + resize(b, overflows, narrow.width), elements);
}
