//===- Check.cpp - Compare results with the unoptimised program's ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Check.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sluice;

static Bound looser(const Bound &a, const Bound &b) {
  return b.value > a.value ? b : a;
}

/// Some six times the typical error of one rounding to a 16-bit type. The wide
/// types leave room for long sums in another order.
static Bound boundOf(APFloat::Semantics semantics) {
  switch (semantics) {
  case APFloat::S_IEEEdouble:
    return {1e-10, "f64"};
  case APFloat::S_IEEEsingle:
    return {1e-4, "f32"};
  case APFloat::S_IEEEhalf:
    return {2e-3, "f16"};
  case APFloat::S_BFloat:
    return {1e-2, "bf16"};
  default:
    // The rare value at a tie may land on the other side of it.
    return {1e-2, "rounding to 8 bits"};
  }
}

static Bound boundOf(FloatType type) {
  return boundOf(APFloat::SemanticsToEnum(type.getFloatSemantics()));
}

/// Without an earlier rounding to 16 bits, a few values in a hundred land on
/// the next 8-bit value.
static Bound boundOfQuantizing(bool followsRoundingTo16Bits) {
  return followsRoundingTo16Bits ? Bound{5e-2, "rounding to 16, then 8 bits"}
                                 : boundOf(APFloat::S_Float8E4M3FN);
}

/// Whether the op computes its results, and does not merely move them.
static bool mayRound(Operation *op) {
  return llvm::is_contained({"arith", "math", "sluice"},
                            op->getName().getDialectNamespace()) &&
         !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op);
}

/// A sum that is rounded to 16 bits at each of n steps is off by about the root
/// of n roundings.
static Bound boundOfSum(linalg::LinalgOp op) {
  if (op.getNumDpsInits() == 0 || op.getNumReductionLoops() == 0)
    return {};
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(op.getDpsInits()[0]));
  auto adds = op.getBlock()->getOps<arith::AddFOp>();
  if (!type || type.getWidth() != 16 || adds.empty())
    return {};
  double terms = 1;
  for (auto [size, iterator] :
       llvm::zip_equal(op.getStaticLoopRanges(), op.getIteratorTypesArray()))
    if (linalg::isReductionIterator(iterator) && ShapedType::isStatic(size))
      terms *= static_cast<double>(size);
  Bound one = boundOf(type);
  // An answer of all zeros, whose error is 1, must never pass.
  return {std::min(one.value * std::sqrt(terms) / 4, 0.5),
          llvm::formatv("a sum of {0:F0} terms in {1}", terms, one.reason)};
}

/// A kernel may round the probabilities to the query's type.
static Bound boundOfProbabilities(PagedAttentionOp op) {
  auto type = cast<FloatType>(getElementTypeOrSelf(op.getQuery()));
  return type.getWidth() == 8 ? Bound{5e-2, "attention with FP8 queries"}
                              : boundOf(type);
}

Bound mlir::sluice::findProgramBound(ModuleOp module, bool isOnGpu) {
  Bound bound;
  bool hasRoundedTo16Bits = false, readsFp8 = false;
  module.walk([&](Operation *op) {
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
      bound = looser(bound, boundOfSum(linalgOp));
    if (auto attention = dyn_cast<PagedAttentionOp>(op))
      bound = looser(bound, boundOfProbabilities(attention));
    if (!mayRound(op))
      return;
    bool readsFloat = false;
    for (Value operand : op->getOperands()) {
      auto type = dyn_cast<FloatType>(getElementTypeOrSelf(operand));
      readsFloat |= type != nullptr;
      readsFp8 |= type && type.getWidth() == 8;
    }
    for (Value result : op->getResults()) {
      Type type = getElementTypeOrSelf(result);
      if (!readsFloat || !type.isIntOrFloat())
        continue;
      if (type.getIntOrFloatBitWidth() == 8)
        bound = looser(bound, boundOfQuantizing(hasRoundedTo16Bits));
      if (auto floatType = dyn_cast<FloatType>(type)) {
        hasRoundedTo16Bits |= floatType.getWidth() == 16;
        bound = looser(bound, boundOf(floatType));
      }
    }
  });

  if (readsFp8 && isOnGpu)
    bound = looser(bound, {2e-3, "FP8 tensor cores"});
  return bound;
}

Bound mlir::sluice::findResultBound(const ElementType &type,
                                    const Bound &program) {
  if (type.semantics)
    return looser(boundOf(*type.semantics), program);
  return type.id == SLUICE_I8 ? program : Bound();
}

static std::string formatIndex(size_t offset, ArrayRef<int64_t> shape) {
  Shape index(shape.size());
  for (size_t dim = shape.size(); dim-- > 0; offset /= shape[dim])
    index[dim] = static_cast<int64_t>(offset % shape[dim]);
  return llvm::formatv("[{0}]", llvm::iterator_range(index));
}

Comparison mlir::sluice::compare(const Tensor &actual, const Tensor &expected,
                                 const Bound &bound) {
  if (actual.type != expected.type || actual.shape != expected.shape)
    return {false, llvm::formatv("expected {0}, found {1}",
                                 expected.formatType(), actual.formatType())};
  ElementReader ours(actual), theirs(expected);
  auto describe = [&](size_t i) -> std::string {
    return llvm::formatv(
        "at {0} expected {1}, found {2}", formatIndex(i, actual.shape),
        llvm::format("%.9g", theirs[i]), llvm::format("%.9g", ours[i]));
  };

  // A double does not hold every 64-bit integer.
  if (bound.value == 0 && !actual.type->semantics) {
    const char *at = llvm::mismatch(actual.bytes, expected.bytes).first;
    if (at == actual.bytes.end())
      return {true, "equal"};
    return {false, describe((at - actual.bytes.begin()) / actual.type->bytes)};
  }

  long double errorSquared = 0, normSquared = 0, worstError = 0;
  size_t worst = 0, skipped = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    long double our = ours[i], their = theirs[i];
    if (std::isnan(their)) {
      ++skipped;
    } else if (!std::isfinite(our) || !std::isfinite(their)) {
      if (our != their)
        return {false, describe(i)};
    } else {
      long double error = (our - their) * (our - their);
      errorSquared += error;
      normSquared += their * their;
      if (error > worstError)
        std::tie(worstError, worst) = std::pair(error, i);
    }
  }

  auto error = static_cast<double>(
      errorSquared == 0 ? 0 : std::sqrt(errorSquared / normSquared));
  Comparison result = {error <= bound.value,
                       llvm::formatv("relative L2 error {0}, bound {1} for {2}",
                                     llvm::format("%.2e", error),
                                     llvm::format("%.2g", bound.value),
                                     bound.reason)};
  if (skipped)
    result.detail += llvm::formatv(
        "; {0} of {1} elements not compared: the unoptimised program gives NaN",
        skipped, actual.size());
  if (!result.matches)
    result.detail += "; " + describe(worst);
  return result;
}
